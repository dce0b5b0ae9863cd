"""The part of a mesh where a field is above a level, or that holds most of it."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from femwalk.checks import as_positive, frozen
from femwalk.errors import InputError
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import CellSpace
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.quadrature import quantile, simplex_rule
from femwalk.view.scale import SIGNED

# The level of a contour is found among about this many points of the mesh.
LEVEL_POINTS = 1 << 20
# The cells that a level crosses are sampled at about this many.
SHARE_POINTS = 1 << 17
# A field that varies by less than this share is even, but for a solver's noise.
EVEN = 1e-5


def contour(function: GridFunction, share: float) -> Any:
    """See `Field.contour`. `function` has no leading axes."""
    space, mesh, values = function.space, function.space.mesh, function.values
    if not values.max() > max(0, -values.min() / SIGNED):
        raise InputError(f"{function} is zero, negative or not finite, so it has no mass to hold.")
    corners = np.broadcast_to(values[space.unknowns], mesh.cells.shape)
    return outline(function, level_for(mesh, corners, space.at_corners(values), share))


def outline(function: GridFunction, level: float) -> Any:
    """The part where a `function` with no leading axes is above a `level`."""
    space, mesh, values = function.space, function.space.mesh, function.values
    if not np.isfinite(values).all():
        raise InputError(f"{function} is not finite everywhere, so it has no contour.")
    corners = np.broadcast_to(values[space.unknowns], mesh.cells.shape)
    if mesh.width == 1:
        return intervals_above(mesh.points[mesh.cells, 0], corners, level)
    if (mesh.dim, mesh.width) == (2, 2):
        return polygons_above(mesh, corners, level)
    from femwalk.view.spatial.grid import surface_above  # PyVista is slow to import

    return surface_above(mesh.points, mesh.cells, values - level, space.location == "cell")


def shares_above(function: GridFunction, level: float) -> GridFunction:
    """See `Field.above`. Cells at or beside a crossing are sampled, as high orders bend it."""
    space, mesh = function.space, function.space.mesh
    shares = np.empty((*function.values.shape[:-1], len(mesh.cells)))
    for index in function.indices:
        above = function.values[index][space.unknowns] > level
        shares[index] = above.all(axis=1)
        crossed = mesh.cells[above.any(axis=1) & ~above.all(axis=1)]
        if len(near := np.flatnonzero(np.isin(mesh.cells, crossed).any(axis=1))):
            splits = (SHARE_POINTS / mesh.cells[near].size) ** (1 / mesh.dim)
            rule = simplex_rule(mesh.dim, max(1, int(splits)))
            seen = function[index].at(Quadrature(mesh, near, rule).points).reshape(len(near), -1)
            known = np.maximum((~np.isnan(seen)).sum(axis=1), 1)
            shares[index][near] = (seen > level).sum(axis=1) / known
    shares[np.isnan(function.values)[..., space.unknowns].any(axis=-1)] = np.nan
    own: Any = {"limits": None, "error": None, "shown_on": None, "fades": False}
    own |= {"name": f"share above {level:g}", "display": Display(overlay=function.display.overlay)}
    return replace(function, space=CellSpace(space.front), values=frozen(shares), **own)


def level_for(mesh: Triangulation, corners: np.ndarray, amounts: np.ndarray, share: float) -> float:
    """The level of a field above which lies `share` of `amounts`; both are at cells' corners."""
    if corners.min() > (1 - EVEN) * corners.max():
        return float(corners.min() / 2)
    splits = int(np.clip((LEVEL_POINTS / corners.size) ** (1 / mesh.dim), 1, 64))
    rule = simplex_rule(mesh.dim, splits).T
    masses = np.maximum(amounts @ rule, 0) * mesh.volumes[:, None]
    return quantile(corners @ rule, masses, 1 - share) * (1 - 1e-9)  # a plateau there is inside


def intervals_above(x: np.ndarray, corners: np.ndarray, level: float) -> np.ndarray:
    """The stretches `(m, 2)` where a field on cells that end at `x` is above `level`."""
    above = corners > level
    if not len(rows := np.flatnonzero(above.any(axis=1))):
        return np.empty((0, 2))
    x, corners, above = x[rows], corners[rows], above[rows]
    rise = np.where(above.all(axis=1), 1, corners[:, 1] - corners[:, 0])
    crossing = x[:, 0] + (level - corners[:, 0]) / rise * (x[:, 1] - x[:, 0])
    ends = np.sort(np.where(above, x, crossing[:, None]), axis=1)
    ends = ends[np.argsort(ends[:, 0])]
    apart = ends[1:, 0] > ends[:-1, 1]
    return np.c_[ends[np.r_[True, apart], 0], ends[np.r_[apart, True], 1]]


def polygons_above(mesh: Triangulation, corners: np.ndarray, level: float) -> shapely.Geometry:
    """The part of a plane mesh where a field is above `level`."""
    above = corners > level
    if not len(rows := np.flatnonzero(above.any(axis=1))):
        return shapely.Polygon()
    points, values, above = mesh.points[mesh.cells[rows]], corners[rows], above[rows]
    # Each side gives its first corner, if that is above, and then its crossing, if it has one.
    # Crossings are measured from the higher end, so that two neighbours get the very same point.
    following = [1, 2, 0]
    crosses = above != above[:, following]
    higher, ahead = above[..., None], points[:, following]
    high, low = np.where(higher, points, ahead), np.where(higher, ahead, points)
    drop = np.where(crosses, np.abs(values - values[:, following]), 1)
    shares = (np.maximum(values, values[:, following]) - level) / drop
    crossings = high + shares[..., None] * (low - high)
    kept = np.stack([above, crosses], axis=2).reshape(-1, 6)
    vertices = np.stack([points, crossings], axis=2).reshape(-1, 6, 2)[kept]
    pieces = shapely.polygons(shapely.linearrings(vertices, indices=kept.nonzero()[0]))
    try:
        region = shapely.coverage_union_all(pieces)
    except shapely.errors.GEOSException:
        region = None
    if region is None or not region.is_valid:  # slivers, where the level all but meets a node
        valid = shapely.make_valid(pieces, method="structure", keep_collapsed=False)
        region = shapely.union_all(valid)
    return shapely.orient_polygons(region)


def as_share(mass: Any) -> float:
    """The checked share that a contour is to hold."""
    if not 0 < as_positive(mass, "mass") < 1:
        raise InputError(f"mass must be a share between 0 and 1, such as 0.95; got {mass!r}.")
    return float(mass)
