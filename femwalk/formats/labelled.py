"""A grid from an array with labelled axes, such as xarray's, and the attributes of CF."""

import re
from typing import Any

import numpy as np

from femwalk.checks import as_numbers
from femwalk.errors import InputError, warn
from femwalk.formats.crs import METRES, WGS84, crs_of_mapping, describe_crs
from femwalk.formats.rasters import Pixels
from femwalk.formats.tables.names import ANGLES, HEIGHTS, LENGTHS, is_reversed, stem

# A coordinate may be this share of a pixel from its place, as it is in single precision.
UNEVEN = 0.05
DEGREES = (r"(?i)degrees?_?(e|east|w|west)", r"(?i)degrees?_?(n|north|s|south)")


def is_labelled(given: Any) -> bool:
    return all(hasattr(type(given), name) for name in ("dims", "coords", "dtype"))


def labelled_pixels(array: Any, placed: bool) -> Pixels:
    """The values with their CRS; if they are to be `placed`, by their coordinates, as centres."""
    crs = _crs(array)
    if not placed or not any(each.ndim for each in array.coords.values()):
        return Pixels(_values(array), None, None if placed else crs)
    single = [name for name in array.dims if array.sizes[name] == 1]
    array = array.squeeze([name for name in single if _axis(array[name]) not in (0, 1)])
    axes = [_axis(array[name]) for name in array.dims]
    if set(axes) == {None} and not {"time", "band"} & set(array.dims):
        axes = [*reversed(range(array.ndim))]
        if array.ndim > 1:
            warn(f"the raster's axes {array.dims} have no usual names. The last is taken for x.")
    if set(axes) != set(range(array.ndim)):
        raise InputError(
            f"a raster's axes are x, y and z, or lon and lat; got {tuple(array.dims)}. Select one "
            "value of the others."
        )
    names = [array.dims[axes.index(axis)] for axis in range(array.ndim)]
    units = [str(array[name].attrs.get("units", "")) for name in names]
    if not crs and (stem(str(names[0])) in ANGLES[0] or re.fullmatch(DEGREES[0], units[0])):
        crs = WGS84
    rows = np.array([_spacing(array, name) for name in names])
    for row, unit in zip(rows[:2], units, strict=False):
        row *= -1 if is_reversed("", unit) else 1
        if crs and (metres := _metres(unit)):
            row *= metres / describe_crs(crs).metres
    values, transform = (
        _values(array.transpose(*names[::-1])),
        np.c_[np.diag(rows[:, 0]), rows[:, 1]],
    )
    return Pixels(values, transform, crs, height=_metres("".join(units[2:])))


def spatial_axes(array: Any) -> list[Any]:
    """The names of its axes along x, y and z, in the order of `labelled_pixels`: x is last."""
    known = {_axis(array[name]): name for name in array.dims}
    return [known[axis] for axis in (2, 1, 0) if axis in known] or list(array.dims)


def _metres(unit: str) -> float | None:
    spelled = re.sub(r"met(er|re)s?$", "m", unit.lower()).replace("kilo", "k").replace("centi", "c")
    return METRES.get(re.sub("f(ee|oo)t", "ft", spelled))


def _axis(coordinate: Any) -> int | None:
    """0 for x, 1 for y and 2 for z, by its attributes or else by its name."""
    about = {key: str(coordinate.attrs.get(key, "")) for key in ("axis", "standard_name", "units")}
    for number, pattern in enumerate(DEGREES):
        if re.fullmatch(pattern, about["units"]):
            return number
    standard = re.sub("^(projection|grid)_", "", about["standard_name"])
    usual = (ANGLES[0] + LENGTHS[0], ANGLES[1] + LENGTHS[1], HEIGHTS)
    told = map(stem, (about["axis"], standard, str(coordinate.name)))
    return next((n for word in told for n, stems in enumerate(usual) if word in stems), None)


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
    kind = array.dtype if array.dtype.kind == "f" else float
    for mark in ("_FillValue", "missing_value", "nodata"):
        with np.errstate(over="ignore"):
            marks = as_numbers(about.get(mark), f"the raster's {mark}").astype(kind)
        values[np.isin(values, marks)] = np.nan
    return values * about.get("scale_factor", 1) + about.get("add_offset", 0)


def _crs(array: Any) -> str | None:
    holders = [each.attrs for each in (array, *array.coords.values())]
    stated = (each.get(key) for each in holders for key in ("crs_wkt", "spatial_ref", "crs"))
    defined = (crs_of_mapping(each) for each in holders if "grid_mapping_name" in each)
    crs = next((str(crs) for crs in stated if crs), None) or next(defined, None)
    if not crs and (name := array.attrs.get("grid_mapping")):
        warn(f"the raster has lost its CRS, {name!r}. Open it with decode_coords='all'.")
    return crs
