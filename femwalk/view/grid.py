"""Simplices as PyVista's data."""

import numpy as np
import pyvista as pv

CELL_TYPES = {2: pv.CellType.LINE, 3: pv.CellType.TRIANGLE, 4: pv.CellType.TETRA}


def to_grid(points: np.ndarray, cells: np.ndarray) -> pv.UnstructuredGrid:
    """A grid that shares no memory with its arguments."""
    points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    return pv.UnstructuredGrid({CELL_TYPES[cells.shape[1]]: np.array(cells)}, points)
