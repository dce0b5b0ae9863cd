"""How a problem is cut up: unknowns, quadrature and loads."""
