"""Names for the walls and regions of a shape, and what they pick on each of its meshes."""
