"""From a shape and sizes to nodes and cells."""
