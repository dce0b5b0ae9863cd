"""Shapes in the plane, and their making from a user's polygons."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import shapely

from femwalk.checks import as_points
from femwalk.errors import InputError, warn
from femwalk.formats.outlines import geometries_in
from femwalk.geometry.frame import Frame
from femwalk.geometry.shapes.shape import Operation, Shape, nothing_left

# Such a polygon stays within 1.2e-6 of the radius of its circle.
CIRCLE_VERTICES = 2048
# A repair that changes a ring's area by less than this share leaves its meaning plain.
PLAIN_REPAIR = 0.01
# Parts and holes thinner than this share of the extent are rounding left by boolean operations.
SLIVER = 1e-8
# So are gaps thinner than this.
CRACK = 1e-10


class Outline(Shape):
    """Valid polygons with their holes. Arcs that they stand for lie within `slack` of them."""

    dim = 2

    def __init__(self, polygons: shapely.Geometry, slack: float = 0.0) -> None:
        self.polygons, self.slack = polygons, slack

    @property
    def bounds(self) -> np.ndarray:
        return np.reshape(self.polygons.bounds, (2, 2))

    @property
    def measure(self) -> float:
        return self.polygons.area

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        # A prepared geometry builds its index on first use, which two threads must not share.
        polygons = shapely.from_wkb(self.polygons.wkb)
        shapely.prepare(polygons)
        inside = shapely.intersects_xy(polygons, points)
        if margin:
            shapely.prepare(wall := polygons.boundary)
            rows = np.flatnonzero((inside == (margin < 0)) & np.isfinite(points).all(axis=1))
            slack = max(abs(margin) * self.extents.max(), self.slack)
            inside[rows[shapely.dwithin(wall, shapely.points(points[rows]), slack)]] = margin > 0
        return inside

    def outlines(self) -> list["Outline"]:
        return [self]

    def seeds(self) -> np.ndarray:
        return shapely.get_coordinates(shapely.segmentize(self.polygons, self.extents.max() / 1024))

    def combined(self, other: "Outline", operation: Operation) -> "Outline":
        both = [self.polygons, other.polygons]
        result = _welded(both) if operation == "union" else getattr(shapely, operation)(*both)
        parts = _without_slivers(result)
        if not parts:
            raise nothing_left(operation)
        return Outline(shapely.MultiPolygon(parts), max(self.slack, other.slack))

    def state(self) -> dict[str, Any]:
        return {"kind": "outline", "wkb": self.polygons.wkb_hex, "slack": self.slack}


def disk(center: np.ndarray, radius: float, frame: Frame) -> Outline:
    """The points within `radius` of `center`, measured as `frame` measures."""
    angles = np.linspace(0, 2 * np.pi, CIRCLE_VERTICES, endpoint=False)
    east, north, reach = np.cos(angles), np.sin(angles), radius / frame.scale
    if not frame.geographic:
        return Outline(shapely.Polygon(center + reach * np.c_[east, north]), 1.2e-6 * reach)
    if abs(center[1]) + reach >= 90:
        raise InputError(
            f"a disk of radius {frame.length(radius)} at latitude {center[1]:g} covers a pole. "
            "Use a polar projection, or a box that reaches the pole."
        )
    latitude, arc = np.radians([center[1], reach])
    sine = np.sin(latitude) * np.cos(arc) + np.cos(latitude) * np.sin(arc) * north
    ahead = np.cos(latitude) * np.cos(arc) - np.sin(latitude) * np.sin(arc) * north
    turn, latitudes = np.degrees([np.arctan2(east * np.sin(arc), ahead), np.arcsin(sine)])
    return Outline(shapely.Polygon(np.c_[center[0] + turn, latitudes]))


def polygons_in(given: Any, name: str) -> list[shapely.Polygon]:
    """The polygons in vertices, shapely geometries, or anything with `__geo_interface__`."""
    if not isinstance(given, shapely.Geometry):
        given = getattr(given, "__geo_interface__", given)
    if isinstance(given, Mapping):
        geometries = geometries_in(given, name)
    elif isinstance(given, shapely.Geometry):
        geometries = [given]
    elif isinstance(given, list | tuple) and all(isinstance(g, shapely.Geometry) for g in given):
        geometries = list(given)
    else:
        vertices = as_points(given, name, 2)
        if len(np.unique(vertices, axis=0)) < 3:
            raise InputError(f"{name} needs at least three distinct vertices.")
        geometries = [shapely.Polygon(vertices)]
    parts = _parts(geometries)
    others = sorted({part.geom_type for part in parts} - {"Polygon"})
    polygons = [shapely.force_2d(part) for part in parts if part.geom_type == "Polygon"]
    if not polygons:
        only = f", only {', '.join(others)}" * bool(others)
        raise InputError(f"{name} holds no polygon{only}.")
    if others:
        warn(f"{name}: only polygons make a domain; its {', '.join(others)} features are left out.")
    if not np.isfinite(shapely.get_coordinates(polygons)).all():
        raise InputError(f"{name} has a coordinate that is not finite.")
    return polygons


def united(
    polygons: list[shapely.Polygon], frame: Frame, name: str, standard: bool = False
) -> Outline:
    """The union of `polygons`, each repaired where it is invalid and its meaning is plain.

    In a format with a `standard`, an edge is straight however long, and a ring runs anticlockwise.
    """
    if frame.geographic:
        polygons = _across_the_date_line(polygons, name, standard)
    parts = _without_slivers(_welded([_repaired(each, name) for each in polygons]))
    if not parts:
        raise InputError(f"{name} has no area: its vertices lie on a line.")
    return Outline(shapely.MultiPolygon(parts))


def _welded(polygons: list[shapely.Geometry]) -> shapely.Geometry:
    """The union, with no crack where borders miss each other as 0.1 + 0.2 and 0.3 do."""
    exact = shapely.union_all(polygons)
    if len(polygons) == 1 or exact.is_empty:
        return exact
    bounds = np.reshape(exact.bounds, (2, 2))
    grid = max(CRACK * np.ptp(bounds, axis=0).max(), 1e-13 * np.abs(bounds).max())
    snapped = shapely.union_all(polygons, grid_size=grid)
    closed = exact.length - snapped.length > 10 * grid * shapely.get_num_coordinates(exact)
    return shapely.set_precision(snapped, 0) if closed else exact


def _parts(geometries: Iterable[shapely.Geometry]) -> list[shapely.Geometry]:
    """The simple geometries in nested collections."""
    parts = []
    for geometry in geometries:
        if hasattr(geometry, "geoms"):
            parts += _parts(geometry.geoms)
        elif not geometry.is_empty:
            parts.append(geometry)
    return parts


def _without_slivers(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    polygons = [part for part in _parts([geometry]) if part.geom_type == "Polygon"]
    width = SLIVER * np.ptp(np.reshape(geometry.bounds, (2, 2)), axis=0).max()

    def solid(ring: shapely.LinearRing) -> bool:
        return shapely.Polygon(ring).area > width * ring.length

    return [
        shapely.Polygon(polygon.exterior, [ring for ring in polygon.interiors if solid(ring)])
        for polygon in polygons
        if solid(polygon.exterior)
    ]


def _repaired(polygon: shapely.Polygon, name: str) -> shapely.Geometry:
    if polygon.is_valid:
        return polygon
    fault = shapely.is_valid_reason(polygon).replace("[", " at (").replace("]", ")").lower()
    rings = [shapely.Polygon(ring) for ring in (polygon.exterior, *polygon.interiors)]
    shell, *holes = mended = shapely.make_valid(rings, method="structure", keep_collapsed=False)
    result = shell.difference(shapely.union_all(holes))
    areas = shapely.area(mended)
    # A large loop changes a ring's area; a hole that strays out, or into another, the polygon's.
    looped = np.abs(areas - shapely.area(rings)) > PLAIN_REPAIR * areas
    strayed = result.area - (areas[0] - areas[1:].sum())
    if looped.any() or (holes and strayed > PLAIN_REPAIR * areas[1:].min() + SLIVER * areas[0]):
        raise InputError(
            f"{name} is not a valid polygon, and it is not plain what was meant: {fault}. "
            "Mend the outline there."
        )
    if not result.is_empty:
        warn(f"{name} was not a valid polygon and has been repaired: {fault}.")
    return result


def _across_the_date_line(
    polygons: list[shapely.Polygon], name: str, standard: bool
) -> list[shapely.Polygon]:
    """Move longitudes by whole turns so that the polygons lie together, with no jump in a ring."""

    def unwrapped(ring: shapely.LinearRing, middle: float | None) -> np.ndarray:
        vertices = np.array(ring.coords)
        steps = np.diff(vertices[:, 0])
        # An edge of a whole turn is the side of a map of the world, and not a jump.
        jumps = np.where((np.abs(steps) > 180) & (np.abs(steps) < 360), -np.sign(steps), 0)
        if jumps.any() and jumps.sum() == 0 and np.abs(steps[jumps != 0]).min() > 270:
            vertices[1:, 0] += 360 * np.cumsum(jumps)
            vertices[:, 0] += 360 * (vertices[:, 0].min() < -180)
        if middle is not None:
            vertices[:, 0] += 360 * np.round((middle - vertices[:, 0].mean()) / 360)
        return vertices

    whole = []
    for polygon in polygons:
        shell = unwrapped(polygon.exterior, None)
        plain = (shell == polygon.exterior.coords).all() or (standard and polygon.exterior.is_ccw)
        if plain and polygon.is_valid:
            whole.append(polygon)
            continue
        if polygon.is_valid:  # so it has two readings
            warn(
                f"{name} is taken to cross the date line, and so to be {np.ptp(shell[:, 0]):.4g}° "
                "wide. For that, let its longitudes run on past 180; for a band round the globe, "
                "put a vertex halfway along its long edges."
            )
        middle = (shell[:, 0].min() + shell[:, 0].max()) / 2
        whole.append(shapely.Polygon(shell, [unwrapped(r, middle) for r in polygon.interiors]))
    # The map is cut at the widest stretch of longitude that no polygon covers.
    bounds = shapely.bounds(whole)
    order = np.argsort(bounds[:, 0])
    west, east = bounds[order, 0], np.maximum.accumulate(bounds[order, 2])
    gaps = np.r_[west[0] + 360 - east[-1], west[1:] - east[:-1]]
    for index in order[: gaps.argmax()]:
        whole[index] = shapely.transform(whole[index], lambda xy: xy + np.array([360, 0]))
    return whole
