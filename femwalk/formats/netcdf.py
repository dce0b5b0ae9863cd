"""Arrays for xarray with the names of the CF conventions, and NetCDF files of them."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from femwalk.files import PathLike, replacing
from femwalk.formats.crs import describe_crs
from femwalk.formats.extras import require

MAPPING = "spatial_ref"
ANGLES = (
    ("lon", {"standard_name": "longitude", "units": "degrees_east"}),
    ("lat", {"standard_name": "latitude", "units": "degrees_north"}),
)


class Axes(NamedTuple):
    """The `names` of a grid's axes, with x last, their `coordinates`, and the `order` to show."""

    names: Sequence[Any]
    coordinates: Mapping[Any, Any]
    order: Sequence[Any]


def library() -> ModuleType:
    return require("xarray", "grids", "A labelled array")


def new_space(
    centres: Sequence[np.ndarray], geographic: bool, crs: str | None, unit: str | None
) -> Axes:
    """Axes with these `centres` along x, y and z. A third one, or any with no CRS, is in `unit`."""
    coordinates = {}
    for number, values in enumerate(centres):
        name, about = "xyz"[number], {"units": unit} if unit else {}
        if geographic and number < 2:
            name, about = ANGLES[number]
        elif crs and number < 2:
            about = {
                "standard_name": f"projection_{name}_coordinate",
                "units": describe_crs(crs).unit,
            }
        coordinates[name] = (name, values, about | {"axis": "XYZ"[number]})
    return Axes(names := list(coordinates)[::-1], coordinates, names)


def space_of(array: Any, names: Sequence[Any], usual: Axes) -> Axes:
    """Those of a user's `array`, with any `usual` attribute that they lack: GDAL needs them."""
    coordinates = {
        name: (name, array[name].values, usual.coordinates[own][2] | array[name].attrs)
        for name, own in zip(names, usual.names, strict=True)
    }
    return Axes(names, coordinates, [name for name in array.dims if name in names])


def array_of(
    values: np.ndarray,
    name: str,
    leading: Sequence[str],
    coordinates: dict[str, Any],
    about: dict[str, str],
    axes: Axes,
    crs: str | None,
) -> Any:
    """A DataArray of `values`, which have `leading` axes before those of a grid."""
    import pyproj  # which is slow to import

    if crs:
        coordinates = coordinates | {MAPPING: ((), 0, pyproj.CRS(crs).to_cf())}
    found = library().DataArray(
        values, coordinates | dict(axes.coordinates), (*leading, *axes.names), name, about
    )
    found = found.transpose(*leading, *axes.order)
    if crs:
        found.encoding["grid_mapping"] = MAPPING
    return found


def dataset_of(arrays: Sequence[Any]) -> Any:
    return library().Dataset({each.name: each for each in arrays}, attrs={"Conventions": "CF-1.8"})


def write_netcdf(path: PathLike, *arrays: Any) -> None:
    require("netCDF4", "grids", "A NetCDF file")
    whole = dataset_of(arrays)
    for name in whole.data_vars:
        whole[name].encoding["zlib"] = True
    for name in whole.coords:  # CF allows no gaps in a coordinate
        whole[name].encoding["_FillValue"] = None
    with replacing(path) as draft:
        whole.to_netcdf(draft, engine="netcdf4")
