"""Single walkers: the ways that they take, and when they arrive."""
