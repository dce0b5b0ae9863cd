"""Densities: prior knowledge and estimates from data."""
