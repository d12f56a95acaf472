"""Each kind of policy as routines over a block."""
