"""The script that reads a file with PyVista, whose readers crash on some damaged files.

It takes a path on standard input and gives arrays, or None for a format that it does not know.
This file imports nothing of femwalk.
"""

import os
import pickle
import sys
from typing import Any

import numpy as np
import pyvista as pv


def contents(path: str) -> dict[str, Any] | None:
    """The file's nodes and cells, with the values on them."""
    try:
        reader = pv.get_reader(path)
    except ValueError:
        return None
    with pv.VtkErrorCatcher(send_to_logging=False) as catcher:
        data = reader.read()
    for event in catcher.events:  # VTK carries on with whatever it got
        sys.exit(" ".join(event.alert.split()))
    if isinstance(data, pv.MultiBlock):
        data = data.combine(merge_points=True)
    if path.lower().endswith(".obj"):  # its reader gives each face its own corners
        data = data.clean(tolerance=0)
        data.clear_data()
    grid = data.cast_to_unstructured_grid()
    if np.isin(grid.celltypes, (pv.CellType.POLY_LINE, pv.CellType.TRIANGLE_STRIP)).any():
        grid = grid.triangulate()
    return {
        "points": np.array(grid.points, float),
        "types": np.array(grid.celltypes),
        "offsets": np.array(grid.cell_offsets),
        "nodes": np.array(grid.cell_connectivity),
        "node_data": {name: np.array(grid.point_data[name]) for name in grid.point_data},
        "cell_data": {name: np.array(grid.cell_data[name]) for name in grid.cell_data},
    }


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # some readers print
        pickle.dump(contents(pickle.load(sys.stdin.buffer)), answers)
