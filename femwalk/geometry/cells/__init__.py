"""Simplices as plain arrays: their shapes, how they connect, and searches among them."""
