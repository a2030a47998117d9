"""Finds the highest scores in a catalogue, and in a large one without reading all of it."""
