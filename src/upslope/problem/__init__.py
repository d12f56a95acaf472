"""The contract that users write to, and the routines made from it."""
