"""gmsh, in a process of its own."""
