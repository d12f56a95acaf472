"""Lanes, blocks, workers and intervals."""
