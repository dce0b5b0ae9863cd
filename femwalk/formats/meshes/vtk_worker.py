"""The script that reads a file with PyVista, whose readers crash on some damaged files.

It takes a path on standard input and gives arrays, or None for a format that it does not know.
This file imports nothing of femwalk.
"""

import os
import pickle
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyvista as pv

# What VTK calls a block that has no name. Exodus has numbers for those.
UNNAMED = r"Block-\d\d+|Unnamed (?:block|set) ID: (\d+).*"
NETCDF = (b"CDF", b"\x89HD")

Named = Iterator[tuple[str, Any]]


def contents(path: str) -> dict[str, Any] | None:
    """The file's `parts`, and the `nodes` that they have in common.

    Those are "all", those in the same "place", or those on the "seams" of two parts.
    """
    suffix = Path(path).suffix.lower()
    with open(path, "rb") as file:
        exodus = suffix in (".g", ".gen") and file.read(3) in NETCDF
    try:
        reader = pv.get_reader(path, ".exo" if exodus else None)
    except ValueError:
        return None
    with pv.VtkErrorCatcher(send_to_logging=False) as catcher:
        if isinstance(reader, pv.ExodusIIReader):
            shared, parts = "all", list(_exodus(reader))
        elif suffix in (".vtu", ".pvtu", ".vtp"):
            shared, parts = (
                "seams",
                list(_pieces(reader, Path(path).read_bytes().count(b"<Piece "))),
            )
        else:
            data = reader.read()
            parts = list(_leaves(data, ""))
            index = Path(path).read_bytes() if suffix in (".pvd", ".vtm") else b""
            # VTK has put the pieces of these together, and which node is of which is lost.
            if suffix == ".pvtk" or b".pvt" in index or (len(parts) > 1 and not index):
                shared = "place"
            else:
                shared = "seams"
    for event in catcher.events:  # VTK carries on with whatever it got
        sys.exit(" ".join(event.alert.split()))
    if suffix == ".obj":  # its reader gives each face its own corners
        parts = [(name, data.clean(tolerance=0)) for name, data in parts]
        parts[0][1].clear_data()
    arrays = [_arrays(name, data) for name, data in parts if data.n_cells]
    for part in arrays if isinstance(reader, pv.ExodusIIReader) else ():
        _trim_names(part["node_data"])
        _trim_names(part["cell_data"])
    return {"nodes": shared, "parts": arrays}


def _exodus(reader: Any) -> Named:
    """The blocks, and the sets of sides and of nodes, where they were before they moved."""
    reader.reader.SetApplyDisplacements(False)
    reader.reader.SetSqueezePoints(False)
    reader.side_sets.enable_all()
    reader.node_sets.enable_all()
    return _leaves(reader.read(), "")


def _trim_names(data: dict[str, np.ndarray]) -> None:
    """VTK joins Exodus's velocity_x, velocity_y and velocity_z as "velocity_"."""
    for name in list(data):
        if data[name].ndim == 2 and name.rstrip("_") not in data:
            data[name.rstrip("_")] = data.pop(name)


def _pieces(reader: Any, count: int) -> Named:
    if count < 2:
        yield "", reader.read()
    for piece in range(count) if count > 1 else ():
        reader.reader.UpdatePiece(piece, count, 0)
        yield "", pv.wrap(reader.reader.GetOutput()).copy()


def _leaves(data: Any, name: str) -> Named:
    if isinstance(data, pv.MultiBlock):
        for own, block in zip(data.keys(), data, strict=True):
            yield from _leaves(block, re.sub(UNNAMED, r"\1", own or "") or name)
    elif isinstance(data, pv.PartitionedDataSet):
        yield from ((name, part) for part in data if part is not None)
    elif data is not None:
        yield name, data


def _arrays(name: str, data: Any) -> dict[str, Any]:
    grid = data.cast_to_unstructured_grid()
    if np.isin(grid.celltypes, (pv.CellType.POLY_LINE, pv.CellType.TRIANGLE_STRIP)).any():
        grid = grid.triangulate()
    return {
        "name": name,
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
