"""The error that the cells leave in an answer, and finer cells where it is too large."""
