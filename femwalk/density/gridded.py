"""Pixels as an expression, which finds its place once it has a mesh or points."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers
from femwalk.density.placed_raster import PlacedRaster
from femwalk.errors import InputError, note, warn
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.expressions.tabulated import held_to
from femwalk.fem.space.space import Space
from femwalk.formats.rasters import Band, Pixels
from femwalk.geometry.frame import Frame


def gridded(
    pixels: Pixels,
    linear: bool = False,
    upper: bool = True,
    whole: Callable[[], np.ndarray] | None = None,
) -> Expression:
    """See `Raster`. Pixels that are still in their file come with a way to read them `whole`."""
    bind, caller = partial(_bind, pixels, linear, upper), partial(_called, pixels, linear, whole)
    return Deferred(bind, grainy=True, caller=caller, pixels=pixels)


def spanning(shape: tuple[int, ...], bounds: ArrayLike, upper: bool) -> np.ndarray:
    """The transform from pixels to coordinates that fills a box."""
    corners, dim = as_numbers(bounds, "bounds"), len(shape)
    valid = corners.size == 2 * dim and np.isfinite(corners).all()
    if not (valid and (np.diff(corners.reshape(2, dim), axis=0) > 0).all()):
        raise InputError(f"bounds must be a lower and upper corner in {dim}D; got {bounds!r}.")
    corners = corners.reshape(2, dim)
    if dim > 1 and upper:
        corners[:, 1] = corners[::-1, 1]
    return np.c_[np.diag((corners[1] - corners[0]) / shape[::-1]), corners[0]]


def _called(
    pixels: Pixels,
    linear: bool,
    whole: Callable[[], np.ndarray] | None,
    points: np.ndarray,
    frame: Frame,
) -> np.ndarray:
    if pixels.transform is None:
        raise InputError(f"{pixels.name} has no place of its own. Give it bounds.")
    if points.shape[1] < pixels.values.ndim:
        raise InputError(f"{pixels.name} has {pixels.values.ndim} axes; got points {points.shape}.")
    pixels = pixels._replace(values=whole()) if whole else pixels
    return PlacedRaster(pixels, linear, frame).called(points, frame)


def _bind(pixels: Pixels, linear: bool, upper: bool, space: Space) -> Expression:
    mesh, (grid, transform, crs, name, height, _) = space.mesh, pixels
    if grid.ndim > mesh.width:
        raise InputError(f"{name} has {grid.ndim} axes, but the mesh has {mesh.width}.")
    if transform is None:
        said = f"{name} has no place of its own, so it is stretched over the domain"
        if mesh.shape is not None and mesh.shape.scans():
            warn(f"{said}, which may be only a part of its scan. Give it spacing=.")
        else:
            note(said)
        transform = spanning(grid.shape, mesh.bounds[:, : grid.ndim], upper)
    if height and mesh.frame.crs:
        transform = transform * [[1], [1], [height / (mesh.frame.height or 1)]]
    placed = PlacedRaster(Pixels(grid, transform, crs, name), linear, mesh.frame)
    if isinstance(grid, Band):
        placed = PlacedRaster(placed.window(mesh), linear, mesh.frame)
    placed.check(mesh)
    return held_to(placed, space, placed.cell_means(mesh))
