"""Users' Python to machine code, and its errors back to their lines."""
