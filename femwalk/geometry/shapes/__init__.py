"""The exact shapes behind a `Domain`."""
