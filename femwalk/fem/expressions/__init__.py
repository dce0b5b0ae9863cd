"""Whatever has a value at each place, kept as the user gave it until it meets a space."""
