"""Learning finite-state controllers: by gradients, from a simulator or a model, and by growth from beliefs."""
