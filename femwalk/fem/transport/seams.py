"""Where two walls are one: the pieces in which their facets overlap, whatever their meshes."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.fem.problem.walls import SEAM, Wall
from femwalk.geometry.cells.topology import ragged
from femwalk.geometry.mesh.triangulation import Triangulation

# Two meshes of one curved wall are apart by up to this share of a facet, …
APART = 0.15
# … and may leave this share of it without a partner.
UNMATCHED = 0.02
# A smaller share of a facet is rounding.
SLIVER = 1e-10


class Overlap(NamedTuple):
    """For each of two walls, the `rows` of its facets, and their pieces' barycentric `corners`."""

    rows: np.ndarray
    corners: np.ndarray


def shift_between(mesh: Triangulation, first: Wall, second: Wall) -> np.ndarray:
    """What takes the `first` wall to the `second`."""
    own, other = (mesh.points[wall.nodes] for wall in (first, second))
    shift = (other.min(axis=0) - own.min(axis=0) + other.max(axis=0) - own.max(axis=0)) / 2
    return shift * (np.arange(mesh.width) == 0) if first.name in SEAM else shift


def overlap(mesh: Triangulation, first: Wall, second: Wall) -> Overlap:
    """The common pieces of two walls, of which the `second` is the `first` shifted."""
    own, other = (mesh.chart.forward(mesh.points)[wall.facets] for wall in (first, second))
    other = other - shift_between(mesh, first, second) * mesh.chart.factors
    middles = own.mean(axis=1), other.mean(axis=1)
    radii = [
        np.linalg.norm(each - middle[:, None], axis=2).max(axis=1) + SLIVER
        for each, middle in zip((own, other), middles, strict=True)
    ]
    pairs = []
    for way in (
        1,
        -1,
    ):  # the larger of two facets that meet is within twice its radius of the other
        near = KDTree(middles[::way][1]).query_ball_point(middles[::way][0], 2 * radii[::way][0])
        found = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near)
        pairs.append(np.array(found, int)[::way])
    a, b = np.unique(np.hstack(pairs), axis=1)
    edges, offsets = own[a, 1:] - own[a, :1], other[b] - own[a, :1]
    inside = offsets @ np.linalg.pinv(edges)
    gaps = np.linalg.norm(offsets - inside @ edges, axis=2).min(axis=1)
    seen = np.concatenate([1 - inside.sum(axis=2, keepdims=True), inside], axis=2)
    good = gaps <= 2 * APART * np.maximum(radii[0][a], radii[1][b]) + SLIVER
    good &= (seen.max(axis=1) > SLIVER).all(axis=1) & (np.abs(np.linalg.det(seen)) > SLIVER)
    a, b, seen = a[good], b[good], seen[good]
    rows, pieces = _clipped(seen)
    found = Overlap(
        np.array([a[rows], b[rows]]), np.array([pieces, pieces @ np.linalg.inv(seen[rows])])
    )
    for wall, sizes, facets, corners in zip((first, second), radii, *found, strict=True):
        misses = np.abs(np.bincount(facets, np.abs(np.linalg.det(corners)), len(sizes)) - 1)
        if (
            np.average(misses, weights=sizes ** (mesh.dim - 1)) > UNMATCHED
            and wall.name not in SEAM
        ):
            place = show(mesh.points[wall.facets[misses.argmax()]].mean(axis=0), 6)
            raise InputError(
                f"Periodic needs a shifted copy, but the wall {second.name!r} is none of "
                f"{first.name!r}: nothing matches {wall.name!r} at {place}."
            )
    return found


def _clipped(simplices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts of some `simplices` whose barycentric corners are inside, each with its row."""
    if simplices.shape[1] < 3:
        rows, pieces = np.arange(len(simplices)), simplices.clip(0, 1)
    else:
        parts = shapely.intersection(
            shapely.polygons(simplices[..., 1:]), shapely.Polygon([(0, 0), (1, 0), (0, 1)])
        )
        corners, owners = shapely.get_coordinates(parts, return_index=True)
        counts = np.bincount(owners, minlength=len(parts))
        rows, ranks = ragged(np.maximum(counts - 3, 0))  # a fan in each closed, convex ring
        starts = (np.cumsum(counts) - counts)[rows]
        fans = corners[np.c_[starts, starts + ranks + 1, starts + ranks + 2]]
        pieces = np.concatenate([1 - fans.sum(axis=2, keepdims=True), fans], axis=2)
    real = np.abs(np.linalg.det(pieces)) > SLIVER
    return rows[real], pieces[real]
