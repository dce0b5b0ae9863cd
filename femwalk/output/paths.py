"""Paths as files."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import as_positive
from femwalk.errors import InputError
from femwalk.files import PathLike
from femwalk.formats.crs import describe_crs
from femwalk.formats.geoframes import GEOPACKAGE, frame_of, write_geopackage
from femwalk.formats.meshes.record import MeshRecord
from femwalk.geometry.polylines import as_paths, segments

if TYPE_CHECKING:
    from femwalk.formats.hints import GeoDataFrame

SUFFIXES = (".vtu", ".vtk", ".xdmf", ".msh", GEOPACKAGE)


def save_paths(file: PathLike, paths: ArrayLike, t: float = 1.0, *, crs: object = None) -> None:
    """Write paths to a file, as lines.

    Parameters
    ----------
    file : str or path
        A .vtu, .vtk, .xdmf or .msh file has each point's `time` and each segment's `path`. A .gpkg
        has the rows of `Walk.to_geopandas`.
    paths : (m, D) or (n, m, D) array
        One path or `n`. An absorbed walker's path ends with its last point that is not NaN.
    t : float
        The paths run from 0 to this time.
    crs : str, int or a CRS object, optional
        The coordinate system of a .gpkg, such as "EPSG:32632". Other files ignore it.

    Examples
    --------
    >>> fw.save_paths("path.vtu", [[0, 0], [3, 0], [3, 4]], t=2.0)
    >>> fw.Mesh.read("path.vtu").cells.shape  # two segments
    (2, 2)
    """
    from femwalk.formats.meshes.writer import write_mesh  # meshio is slow to import

    if Path(file).suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot write paths to {file}. Use one of: {', '.join(SUFFIXES)}.")
    if Path(file).suffix.lower() == GEOPACKAGE:
        write_geopackage(
            file, path_frame(paths, t, None if crs is None else describe_crs(crs).name)
        )
        return
    lines = as_paths(paths, None)
    points, cells, (number, step) = segments(lines)
    if not len(cells) or lines.shape[2] > 3:
        raise InputError("there is no path with two points in 1, 2 or 3 dimensions to save.")
    times = {"time": step * as_positive(t, "t") / (lines.shape[1] - 1)}
    numbers = {"path": number[cells[:, 0]].astype(float)}
    write_mesh(file, MeshRecord(points, cells, node_data=times, cell_data=numbers))


def path_frame(paths: ArrayLike, t: float, crs: str | None) -> "GeoDataFrame":
    """A GeoDataFrame with a line for each path that has two points, its number and its duration."""
    lines = as_paths(paths, None)
    if lines.shape[2] not in (2, 3):
        raise InputError("a GeoDataFrame's lines need 2 or 3 coordinates.")
    counts, step = (
        np.isfinite(lines).all(axis=2).sum(axis=1),
        as_positive(t, "t") / max(lines.shape[1] - 1, 1),
    )
    kept = np.flatnonzero(counts > 1).tolist()
    rows = [{"path": number, "duration": step * (counts[number] - 1)} for number in kept]
    return frame_of([shapely.LineString(lines[n, : counts[n]]) for n in kept], crs, rows)
