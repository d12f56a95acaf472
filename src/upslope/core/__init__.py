"""Errors, random streams, compile options and the memory that kernels share."""
