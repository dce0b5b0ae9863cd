"""Work on all cores, and on clusters."""
