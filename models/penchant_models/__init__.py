"""Recommenders that take arrays and give arrays. They know no database, HTTP, Redis or clock."""
