"""Value functions with approximation."""
