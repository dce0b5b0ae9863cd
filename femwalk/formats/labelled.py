"""A grid from an array with labelled axes, such as xarray's."""

from typing import Any

import numpy as np

from femwalk.checks import as_numbers
from femwalk.errors import InputError
from femwalk.formats.crs import WGS84
from femwalk.formats.rasters import Pixels
from femwalk.formats.tables.names import ANGLES, HEIGHTS, LENGTHS, stem

# A coordinate may be this share of a pixel from its place, as it is in single precision.
UNEVEN = 0.05


def is_labelled(given: Any) -> bool:
    return hasattr(given, "dims") and hasattr(given, "coords")


def labelled_pixels(array: Any, placed: bool) -> Pixels:
    """The values with their CRS; if they are to be `placed`, by their coordinates, as centres."""
    crs = _crs(array)
    if not placed or not any(each.ndim for each in array.coords.values()):
        return Pixels(_values(array), None, None if placed else crs)
    array = array.squeeze(
        [d for d in array.dims if array.sizes[d] == 1 and _axis(array, d) not in (0, 1)]
    )
    axes = [_axis(array, name) for name in array.dims]
    if set(axes) == {None} and not {"time", "band"} & set(array.dims):
        axes = [*reversed(range(array.ndim))]
    if set(axes) != set(range(array.ndim)):
        raise InputError(
            f"a raster's axes are x, y and z, or lon and lat; got {tuple(array.dims)}. Select one "
            "value of the others."
        )
    names = [array.dims[axes.index(axis)] for axis in range(array.ndim)]
    steps, corner = np.transpose([_spacing(array, name) for name in names])
    angular = stem(str(names[0])) in ANGLES[0] or "degree" in array[names[0]].attrs.get("units", "")
    values = _values(array.transpose(*names[::-1]))
    return Pixels(values, np.c_[np.diag(steps), corner], crs or (WGS84 if angular else None))


def _axis(array: Any, name: Any) -> int | None:
    told = array[name].attrs.get("axis", "").lower()
    usual = (ANGLES[0] + LENGTHS[0], ANGLES[1] + LENGTHS[1], HEIGHTS)
    return next((n for n, stems in enumerate(usual) if {told, stem(str(name))} & {*stems}), None)


def _spacing(array: Any, name: Any) -> tuple[float, float]:
    """The step along an axis, and the edge of its first pixel."""
    centres = as_numbers(dict(array.coords).get(name, []), f"the axis {name}")
    if len(centres) > 1:
        even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
        if np.abs(centres - even).max() < UNEVEN * abs(step):
            return float(step), float(centres[0] - step / 2)
    raise InputError(
        f"a raster needs evenly spaced coordinates along {name}. Resample it with .interp(), or "
        "give bounds=."
    )


def _values(array: Any) -> np.ndarray:
    """The numbers, with any marks of CF that the array's reader has not applied."""
    values, about = as_numbers(array, "a raster's values"), array.attrs
    for mark in ("_FillValue", "missing_value", "nodata"):
        values[np.isin(values, np.array(about.get(mark, []), array.dtype))] = np.nan
    return values * about.get("scale_factor", 1) + about.get("add_offset", 0)


def _crs(array: Any) -> str | None:
    holders = (array, *array.coords.values())
    found = (each.attrs.get(key) for each in holders for key in ("crs_wkt", "spatial_ref", "crs"))
    return next((str(crs) for crs in found if crs), None)
