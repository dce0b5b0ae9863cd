"""Values on a space: `Field`, and its contours, files and pictures."""
