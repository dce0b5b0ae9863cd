"""Domains, their meshes, and finding points in them."""
