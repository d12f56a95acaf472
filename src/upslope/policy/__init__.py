"""Policies and their file. Nothing here needs more than NumPy."""
