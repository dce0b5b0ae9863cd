"""What the solvers found, as frozen records."""
