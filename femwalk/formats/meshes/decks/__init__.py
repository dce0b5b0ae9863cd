"""Solvers' input decks. meshio's readers pass over whatever they do not know, so these are ours."""
