"""Paths as files."""

from pathlib import Path

from numpy.typing import ArrayLike

from femwalk.checks import as_positive
from femwalk.errors import InputError
from femwalk.files import PathLike
from femwalk.formats.meshes.record import MeshRecord
from femwalk.geometry.polylines import as_paths, segments

SUFFIXES = (".vtu", ".vtk", ".xdmf", ".msh")


def save_paths(file: PathLike, paths: ArrayLike, t: float = 1.0) -> None:
    """Write one path `(m, D)`, or paths `(n, m, D)` that run from 0 to `t`, as lines.

    The file, such as a `.vtu`, has each point's `time` and each segment's `path`.
    An absorbed walker's path ends with its last point.
    """
    from femwalk.formats.meshes.writer import write_mesh  # meshio is slow to import

    if Path(file).suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot write paths to {file}. Use one of: {', '.join(SUFFIXES)}.")
    lines = as_paths(paths, None)
    points, cells, (number, step) = segments(lines)
    if not len(cells) or lines.shape[2] > 3:
        raise InputError("there is no path with two points in 1, 2 or 3 dimensions to save.")
    times = {"time": step * as_positive(t, "t") / (lines.shape[1] - 1)}
    numbers = {"path": number[cells[:, 0]].astype(float)}
    write_mesh(file, MeshRecord(points, cells, node_data=times, cell_data=numbers))
