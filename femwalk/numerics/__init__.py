"""Matrices: factors, exponentials, eigenpairs and quadrature. Arrays in, arrays out."""
