"""Fields that evolve under a supply, a decay and the values of walls, with their books."""
