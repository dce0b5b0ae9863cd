"""Files: meshes, outlines, tables and result folders. Arrays in, arrays out."""
