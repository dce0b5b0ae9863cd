"""Pictures. Arrays in, images out."""
