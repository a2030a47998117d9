"""Models whose score is the product of a user vector and an item vector."""
