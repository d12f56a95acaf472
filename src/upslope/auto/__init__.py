"""The default trainer: natural gradient ascent with a critic, which chooses its own settings."""
