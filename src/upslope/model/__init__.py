"""The sparse table of a finite problem."""
