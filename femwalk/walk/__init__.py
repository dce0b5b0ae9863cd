"""Walks and their results."""
