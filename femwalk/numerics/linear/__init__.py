"""The system of matrices, its factors, and solves with them."""
