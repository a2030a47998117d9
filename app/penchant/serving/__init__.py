"""Keeps the catalogue, the live versions and users' state current, and answers from them."""
