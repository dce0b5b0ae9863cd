"""Simplices as PyVista's data."""

import numpy as np
import pyvista as pv

CELL_TYPES = {2: pv.CellType.LINE, 3: pv.CellType.TRIANGLE, 4: pv.CellType.TETRA}


def to_grid(points: np.ndarray, cells: np.ndarray) -> pv.UnstructuredGrid:
    """A grid that shares no memory with its arguments."""
    points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    return pv.UnstructuredGrid({CELL_TYPES[cells.shape[1]]: np.array(cells)}, points)


def surface_above(
    points: np.ndarray, cells: np.ndarray, values: np.ndarray, on_cells: bool
) -> pv.PolyData:
    """The surface of the part of a mesh where `values` exceed 0."""
    part = to_grid(points, cells[values > 0 if on_cells else (values > 0)[cells].any(axis=1)])
    if part.n_cells and not on_cells:
        part.point_data["values"] = values
        part = part.clip_scalar(scalars="values", value=0.0, invert=False)
    part.clear_data()
    return part.extract_surface(algorithm=None, pass_pointid=False, pass_cellid=False).triangulate()
