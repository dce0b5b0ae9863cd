"""Panels as dots, lines and triangles in space, and their images by PyVista."""
