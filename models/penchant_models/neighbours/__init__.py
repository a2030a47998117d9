"""Models that look up similar items or users."""
