"""The slowest modes of a system."""
