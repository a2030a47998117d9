"""The shapes of what users send and get, through every door."""
