"""From a problem to the cells that suit it."""
