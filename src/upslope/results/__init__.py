"""What every call returns."""
