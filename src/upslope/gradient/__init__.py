"""Direct gradient ascent on the objective."""
