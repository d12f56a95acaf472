"""Bridges to optional libraries."""
