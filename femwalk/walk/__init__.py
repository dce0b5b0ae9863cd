"""The public fronts: walks and their results."""
