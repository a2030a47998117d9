"""A generated shop and its storefront."""
