"""Cassandra's `.pomdp` and `.mdp` files."""
