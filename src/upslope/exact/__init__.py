"""Enumeration, chains, exact solvers and flows."""
