"""Meshes: how they are taken in, measured and searched."""
