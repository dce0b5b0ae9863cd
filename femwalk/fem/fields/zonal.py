"""A field's statistics in each of some zones."""

from typing import Any

import numpy as np
import shapely

from femwalk.errors import InputError, muted, warn
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.zones import corner_weights
from femwalk.formats import geoframes
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain

STATISTICS = ("integral", "mean", "min", "max")
# A cell of which a zone has less than this, beside the most that it has of any, only touches it.
SLIVER = 1e-6


def zonal(field: GridFunction, zones: Any) -> dict[str, np.ndarray]:
    """Columns with a row for each polygon: the `measure` of its part of the mesh, and `STATISTICS`.

    The extremes are among the nodes inside, and where the polygon's border cuts the mesh's cells.
    """
    space, mesh, crs = field.space, field.space.mesh, geoframes.crs_of(zones)
    if (mesh.dim, mesh.width) != (2, 2):
        raise InputError("polygons are zones of a plane or geographic mesh in 2D.")
    shapes, rows = geoframes.geometries(zones), field.values.reshape(-1, space.size)
    measures, found = np.zeros(len(shapes)), np.full((4, len(rows), len(shapes)), np.nan)
    found[0], extremes = 0, []
    for number in np.flatnonzero(shapely.area(shapes) > 0):
        with muted():  # what there is to say of the CRS has been said of the mesh's
            zone = Domain.polygon(shapes[number], crs=crs)
        if not (corners := corner_weights(mesh, zone)).any():
            continue
        measures[number] = measure = space.unweighted.assemble(corners).sum()
        sums, probes = rows @ space.assemble(corners), _probes(field, zone, corners)
        seen = field.at(probes, True).reshape(len(rows), -1)
        for signed in (seen, -seen):
            extremes += list(probes[np.nan_to_num(signed, nan=-np.inf).argmax(axis=1)])
        found[..., number] = sums, sums / measure, np.fmin.reduce(seen, 1), np.fmax.reduce(seen, 1)
    field.check_extremes(np.reshape(extremes, (-1, 2)))
    if missed := int((measures == 0).sum()):
        warn(f"{missed:,} of the {len(shapes):,} zones hold nothing of the mesh, and have no mean.")
    columns = {"measure": measures}
    for row, index in enumerate(field.indices):
        name = f"{field.name} {field.caption(index, '.12g')}".strip()
        columns |= {
            f"{name} {what}": each[row] for what, each in zip(STATISTICS, found, strict=True)
        }
    return columns


def _probes(field: GridFunction, zone: Domain, corners: np.ndarray) -> np.ndarray:
    """The corners of each cell's part of a zone, a hair inside that."""
    mesh = field.space.mesh
    own: Any = unwrap(zone).on(mesh, "the zone")
    shares = corners.sum(axis=1) / mesh.volumes
    cells = np.flatnonzero(shares > SLIVER * shares.max())
    turns = mesh.wrapped(own.bounds.mean(axis=0)[None])[0] - own.bounds.mean(axis=0)
    parts, cut = shapely.polygons(mesh.points[mesh.cells[cells]]), shares[cells] < 1 - 1e-9
    parts[cut] = shapely.intersection(
        parts[cut], shapely.transform(own.shape.polygons, lambda xy: xy + turns)
    )
    points, owners = shapely.get_coordinates(parts, return_index=True)
    return points + 1e-7 * (mesh.centres[cells[owners]] - points)
