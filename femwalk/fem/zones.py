"""Parts of a mesh: integrating over one, and finding the one that holds most of a field."""

from typing import Any

import numpy as np
import shapely

from femwalk.checks import call_on_points
from femwalk.errors import InputError
from femwalk.fem.projection import Probe, Projection
from femwalk.geometry.cells.simplices import barycentric
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.shapes.outline import Outline
from femwalk.numerics.quadrature import simplex_rule

# The level of a contour is found among about this many points of the mesh.
LEVEL_POINTS = 1 << 20
# A field that varies by less than this share is even, but for a solver's noise.
EVEN = 1e-5


def corner_weights(mesh: Mesh, zone: Any) -> np.ndarray:
    """∫ N_i over the part of each cell that is in `zone`, `(cells, corners)`."""
    shares = np.zeros(mesh.cells.shape)
    if isinstance(zone, str | int):
        shares[mesh._region(zone)] = 1 / (mesh.dim + 1)
        return shares * mesh._volumes[:, None]
    if isinstance(zone, shapely.Geometry) or hasattr(zone, "__geo_interface__"):
        zone = Domain.polygon(zone)
    doubtful = np.empty(0, np.int64)
    if isinstance(zone, Domain):
        zone = zone._on(mesh, "the zone")
        if isinstance(zone._shape, Outline) and mesh.dim == 2:
            turns = mesh._wrapped(zone.bounds.mean(axis=0)[None])[0] - zone.bounds.mean(axis=0)
            return _clipped(mesh, shapely.transform(zone._shape.polygons, lambda xy: xy + turns))
        doubtful, zone = zone._cells_met(mesh), zone._holds
    elif not callable(zone):
        raise InputError(
            f"a zone is a Domain, a polygon, a region's name or a function; got {zone!r}."
        )

    def inside(probe: Probe) -> np.ndarray:
        return (call_on_points(zone, probe.points, "the zone") != 0).reshape(
            len(probe.cells), -1
        ) * 1.0

    return Projection(mesh, inside, doubtful).corner_loads()


def _clipped(mesh: Mesh, zone: shapely.Geometry) -> np.ndarray:
    """In the plane the parts are polygons, on which a linear function's mean is at the centroid."""
    triangles, shares = shapely.polygons(mesh.points[mesh.cells]), np.zeros(mesh.cells.shape)
    tree = shapely.STRtree(triangles)
    shares[tree.query(zone, "contains")] = 1 / 3
    cut = tree.query(zone.boundary, "intersects")
    parts = shapely.intersection(triangles[cut], zone)
    cut, parts = cut[shapely.area(parts) > 0], parts[shapely.area(parts) > 0]
    weights = barycentric(
        mesh.points[mesh.cells[cut]], shapely.get_coordinates(shapely.centroid(parts))
    )
    shares[cut] = weights * (shapely.area(parts) / shapely.area(triangles[cut]))[:, None]
    return shares * mesh._volumes[:, None]


def level_holding(mesh: Mesh, corners: np.ndarray, amounts: np.ndarray, share: float) -> float:
    """The level of a field above which lies `share` of `amounts`; both are at cells' corners."""
    if corners.min() > (1 - EVEN) * corners.max():
        return float(corners.min() / 2)
    splits = int(np.clip((LEVEL_POINTS / corners.size) ** (1 / mesh.dim), 1, 64))
    rule = simplex_rule(mesh.dim, splits).T
    masses = np.maximum(amounts @ rule, 0) * mesh._volumes[:, None]
    level = np.quantile(corners @ rule, 1 - share, weights=masses, method="inverted_cdf")
    return float(level * (1 - 1e-9))  # a plateau at the level is inside


def intervals_above(x: np.ndarray, corners: np.ndarray, level: float) -> np.ndarray:
    """The stretches `(m, 2)` where a field on cells that end at `x` is above `level`."""
    above = corners > level
    rows = np.flatnonzero(above.any(axis=1))
    x, corners, above = x[rows], corners[rows], above[rows]
    rise = np.where(above.all(axis=1), 1, corners[:, 1] - corners[:, 0])
    crossing = x[:, 0] + (level - corners[:, 0]) / rise * (x[:, 1] - x[:, 0])
    ends = np.sort(np.where(above, x, crossing[:, None]), axis=1)
    ends = ends[np.argsort(ends[:, 0])]
    apart = ends[1:, 0] > ends[:-1, 1]
    return np.c_[ends[np.r_[True, apart], 0], ends[np.r_[apart, True], 1]]


def polygons_above(mesh: Mesh, corners: np.ndarray, level: float) -> shapely.Geometry:
    """The part of a plane mesh where a field is above `level`."""
    above = corners > level
    rows = np.flatnonzero(above.any(axis=1))
    points, values, above = mesh.points[mesh.cells[rows]], corners[rows], above[rows]
    # Each side gives its first corner, if that is above, and then its crossing, if it has one.
    # Crossings are measured from the higher end, so that two neighbours get the very same point.
    following = [1, 2, 0]
    crosses = above != above[:, following]
    high, low = (
        np.where(above[..., None], a, b)
        for a, b in ((points, points[:, following]), (points[:, following], points))
    )
    drop = np.where(crosses, np.abs(values - values[:, following]), 1)
    crossings = high + ((np.maximum(values, values[:, following]) - level) / drop)[..., None] * (
        low - high
    )
    kept = np.stack([above, crosses], axis=2).reshape(-1, 6)
    vertices = np.stack([points, crossings], axis=2).reshape(-1, 6, 2)[kept]
    pieces = shapely.polygons(shapely.linearrings(vertices, indices=kept.nonzero()[0]))
    try:
        region = shapely.coverage_union_all(pieces)
    except shapely.errors.GEOSException:
        region = None
    if region is None or not region.is_valid:  # slivers, where the level all but meets a node
        region = shapely.union_all(
            shapely.make_valid(pieces, method="structure", keep_collapsed=False)
        )
    return shapely.orient_polygons(region)
