"""Function approximators: their definitions in NumPy, and their kernels."""
