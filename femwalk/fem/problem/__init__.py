"""What the user said: the medium and the walls. Nothing here knows of unknowns."""
