"""What a coordinate reference system says of its coordinates, by its definition in PROJ."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from femwalk.errors import InputError

METRES = {
    "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3,
    "in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937, "mi": 1609.344, "nmi": 1852.0,
}  # fmt: skip
WGS84 = "EPSG:4326"
EARTH_RADIUS = 6_371_008.8  # metres: the mean radius of the WGS 84 ellipsoid
# The ellipsoids of all Earth's datums have that radius to within this share.
EARTHLY = 2e-4
# A projection's stretch is measured over so many metres.
STEP = 10.0


class Crs(NamedTuple):
    """Unless `geographic`, it has a `unit` of so many `metres`.

    Its body's `radius` and the unit of `height` are in metres.
    """

    name: str
    geographic: bool
    unit: str
    metres: float
    radius: float
    height: float


def unit_of(metres: float) -> str | None:
    """Our name for a length, if we have one."""
    return next((unit for unit, size in METRES.items() if abs(metres / size - 1) < 1e-8), None)


def describe_crs(crs: object) -> Crs:
    """Identify an EPSG code, an OGC name, WKT, or an object that prints as one of them."""
    return _described(str(crs).strip())


def _system(text: str) -> Any:
    import pyproj  # which is slow to import

    try:
        return pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"unknown CRS {text[:80]!r}. Give a code such as 'EPSG:32632'.") from error


@lru_cache(64)
def _described(text: str) -> Crs:
    system = _system(WGS84 if re.fullmatch(r"(?i)(.*[:/])?CRS:?84", text) else text)
    name = f"EPSG:{code}" if (code := system.to_epsg()) else text
    body, radius = system.ellipsoid, EARTH_RADIUS
    mean = (2 * body.semi_major_metre + body.semi_minor_metre) / 3 if body else radius
    radius = radius if abs(mean / radius - 1) < EARTHLY else mean
    axis, *others = system.axis_info
    height = others[1].unit_conversion_factor if others[1:] else None
    if system.is_geographic:
        if abs(np.degrees(axis.unit_conversion_factor) - 1) > 1e-8:
            raise InputError(f"{name[:80]} counts in {axis.unit_name}. Reproject it to degrees.")
        return Crs(name, True, "m", 1.0, radius, height or 1.0)
    unit = unit_of(axis.unit_conversion_factor) or axis.unit_name
    metres = METRES.get(unit, axis.unit_conversion_factor)
    return Crs(name, False, unit, metres, radius, height or metres)


def crs_of_mapping(attributes: dict[str, Any]) -> str:
    """The CRS that a grid mapping of the CF conventions defines."""
    import pyproj

    try:
        return str(pyproj.CRS.from_cf(attributes).to_wkt())
    except (pyproj.exceptions.CRSError, KeyError) as error:
        raise InputError(f"the array's grid mapping defines no CRS ({error}).") from None


def stretches(crs: Crs, points: np.ndarray) -> np.ndarray:
    """Lengths on a map over those on the ground, in four directions at each of `points`."""
    import pyproj

    system = _system(crs.name)
    if not system.is_projected or points.shape[1] < 2:
        return np.ones(1)
    try:
        projection = pyproj.Proj(system)
    except pyproj.exceptions.ProjError:  # a few have a definition, but no formulas in PROJ
        return np.ones(1)
    starts = (points[:, 0] + 1j * points[:, 1]).repeat(4)
    ends = starts + STEP / crs.metres * np.exp(0.25j * np.pi * np.arange(len(starts)))
    places = (projection(each.real, each.imag, inverse=True) for each in (starts, ends))
    ground = system.get_geod().inv(*next(places), *next(places))[2]
    return STEP / ground[ground > 0]


@lru_cache(64)
def reprojection(source: str, target: str) -> Callable[[np.ndarray], np.ndarray]:
    """The function that takes rows, x first, from one CRS to another. Heights stay as they are."""
    import pyproj

    systems = _system(source), _system(target)
    if systems[0].equals(systems[1]) or (
        all(each.is_engineering for each in systems)  # a site's grid, whose name files do not keep
        and _described(source).metres == _described(target).metres
    ):
        return np.array
    try:
        if any(each.is_geocentric for each in systems):
            raise pyproj.exceptions.ProjError("one counts from the Earth's centre")
        move = pyproj.Transformer.from_crs(*systems, always_xy=True).transform
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"cannot go from {source[:80]} to {target[:80]}: {error}") from None
    return lambda points: np.c_[(*move(*points.T[:2]), points[:, 2:])]
