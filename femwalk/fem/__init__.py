"""Finite elements: from a problem, by way of a space, to a system of matrices."""
