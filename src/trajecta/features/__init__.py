"""A history to arrays."""
