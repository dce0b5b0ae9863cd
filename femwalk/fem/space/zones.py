"""Integrating over a part of a mesh."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import call_on_points
from femwalk.errors import InputError, warn
from femwalk.fem.space.quadrature import Projection, Quadrature
from femwalk.fem.space.space import Space
from femwalk.front import unwrap
from femwalk.geometry.cells.simplices import barycentric
from femwalk.geometry.domain import Domain, GeoInterface
from femwalk.geometry.exact import Geometry
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.shapes.outline import Outline

# A part of a mesh: a shape, a region's name, or a function that picks points.
Zone = (
    Domain
    | shapely.Geometry
    | GeoInterface
    | Mapping[str, Any]
    | str
    | int
    | np.integer
    | Callable[[np.ndarray], ArrayLike]
)


def corner_weights(mesh: Triangulation, zone: Any) -> np.ndarray:
    """∫ N_i over the part of each cell that is in `zone`, `(cells, corners)`."""
    shares = np.zeros(mesh.cells.shape)
    if isinstance(zone, str | int | np.integer):
        shares[mesh.region(str(zone))] = 1 / (mesh.dim + 1)
        return shares * mesh.volumes[:, None]
    if isinstance(zone, shapely.Geometry | Mapping) or hasattr(zone, "__geo_interface__"):
        zone = Domain.polygon(zone)
    doubtful = np.empty(0, np.int64)
    zone = unwrap(zone) if isinstance(zone, Domain) else zone
    if isinstance(zone, Geometry):
        zone = zone.on(mesh, "the zone")
        if isinstance(zone.shape, Outline) and mesh.dim == 2:
            turns = mesh.wrapped(zone.bounds.mean(axis=0)[None])[0] - zone.bounds.mean(axis=0)
            return _clipped(mesh, shapely.transform(zone.shape.polygons, lambda xy: xy + turns))
        doubtful, zone = zone.cells_met(mesh), partial(zone.contains, margin=0)
    elif not callable(zone):
        raise InputError(f"a zone is a Domain, polygon, region's name or function; got {zone!r}.")

    def inside(quadrature: Quadrature) -> np.ndarray:
        passed = call_on_points(zone, quadrature.points, "the zone") != 0
        return 1.0 * passed.reshape(len(quadrature.cells), -1)

    return Projection(mesh, inside, doubtful).corner_loads()


def _clipped(mesh: Triangulation, zone: shapely.Geometry) -> np.ndarray:
    """In the plane the parts are polygons, on which a linear function's mean is at the centroid."""
    triangles, shares = shapely.polygons(mesh.points[mesh.cells]), np.zeros(mesh.cells.shape)
    tree = shapely.STRtree(triangles)
    shares[tree.query(zone, "contains")] = 1 / 3
    cut = tree.query(zone.boundary, "intersects")
    parts = shapely.intersection(triangles[cut], zone)
    cut, parts = cut[shapely.area(parts) > 0], parts[shapely.area(parts) > 0]
    centres = shapely.get_coordinates(shapely.centroid(parts))
    weights = barycentric(mesh.points[mesh.cells[cut]], centres)
    shares[cut] = weights * (shapely.area(parts) / shapely.area(triangles[cut]))[:, None]
    return shares * mesh.volumes[:, None]


def zone_weights(space: Space, zone: Any) -> np.ndarray:
    """∫ N_i over `zone`, or over all if that is None, with a warning if it holds nothing."""
    if zone is None:
        return space.weights
    if not (weights := corner_weights(space.mesh, zone)).any():
        warn("the zone holds nothing of the mesh. Is it in the mesh's coordinates, or tiny?")
    return space.assemble(weights)
