"""Measures models on held-out events, through the same calls that serve them."""
