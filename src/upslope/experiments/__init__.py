"""The classic experiments, recomputed through the public API."""
