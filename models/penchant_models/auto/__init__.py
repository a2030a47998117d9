"""The default model, which blends the others by what a replay of the newest events shows."""
