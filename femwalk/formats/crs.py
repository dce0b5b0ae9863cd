"""What a coordinate reference system says of its coordinates."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError
from femwalk.formats.extras import require

METRES = {
    "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3,
    "in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937, "mi": 1609.344, "nmi": 1852.0,
}  # fmt: skip

# The commonest systems are known without pyproj: WGS 84, NAD83, NAD27, ETRS89, GDA94, GDA2020 …
_IN_DEGREES = {4326, 4269, 4267, 4258, 4283, 7844}
# … and their UTM zones, Web Mercator, and the European, British, French and Swiss grids.
_IN_METRES = {
    *range(32601, 32661), *range(32701, 32761), *range(26901, 26924), *range(25828, 25839),
    3857, 3035, 27700, 2154, 2056,
}  # fmt: skip


class Crs(NamedTuple):
    """`geographic` and `unit` are None where they could not be found out."""

    name: str
    geographic: bool | None
    unit: str | None


def describe_crs(crs: object) -> Crs:
    """Identify an EPSG code, an OGC name, WKT, or an object that prints as one of them."""
    text = str(crs).strip()
    if re.fullmatch(r"(.*[:/])?CRS:?84", text, re.IGNORECASE):
        text = "4326"
    match = re.fullmatch(r"(?:(?:\S*[:/])?EPSG[:/](?:[\d.]*[:/])?)?(\d+)", text, re.IGNORECASE)
    if match:
        code = int(match[1])
        text = f"EPSG:{code}"
        if code in _IN_DEGREES:
            return Crs(text, True, None)
        if code in _IN_METRES:
            return Crs(text, False, "m")
    return _ask_pyproj(text) if find_spec("pyproj") else Crs(text, None, None)


def _ask_pyproj(text: str) -> Crs:
    import pyproj

    try:
        system = pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"unknown CRS {text[:80]!r}. Give a code such as 'EPSG:32632'.") from error
    code = system.to_epsg()
    name = f"EPSG:{code}" if code else text
    axis = system.axis_info[0]
    if system.is_geographic:
        if "degree" not in axis.unit_name.lower():
            raise InputError(f"{name[:80]} counts in {axis.unit_name}. Reproject it to degrees.")
        return Crs(name, True, None)
    units = (u for u, size in METRES.items() if abs(size / axis.unit_conversion_factor - 1) < 1e-8)
    return Crs(name, False, next(units, None))


def reprojection(source: str, target: str) -> Callable[[np.ndarray], np.ndarray]:
    """The function that takes rows of coordinates, x first, from one CRS to another."""
    pyproj = require("pyproj", "geo", f"going from {source[:80]} to {target[:80]}")
    transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    return lambda points: np.c_[(*transformer.transform(points[:, 0], points[:, 1]), points[:, 2:])]
