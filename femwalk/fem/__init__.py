"""Finite elements: models, walls, the mass and stiffness matrices, and fields."""
