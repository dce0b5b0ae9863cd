"""GeoPandas' frames and shapely's geometries, in and out. Reading them needs no import."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from femwalk.errors import InputError
from femwalk.files import PathLike, replacing
from femwalk.formats.crs import describe_crs
from femwalk.formats.extras import require

GEOPACKAGE = ".gpkg"


def is_frame(given: Any) -> bool:
    """Whether it is a GeoDataFrame or a GeoSeries."""
    return all(hasattr(type(given), name) for name in ("geometry", "crs", "index"))


def is_geo(given: Any) -> bool:
    """Whether it is such a frame, a geometry, or a list of geometries."""
    listed = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 1)
    return is_frame(given) or isinstance(
        given[0] if listed and len(given) else given, shapely.Geometry
    )


def geometries(given: Any) -> np.ndarray:
    """One for each row. A lone geometry has a row for each of its parts."""
    if isinstance(given, shapely.Geometry):
        return shapely.get_parts(given)
    return np.array(given.geometry if is_frame(given) else given, object)


def crs_of(given: Any) -> str | None:
    return describe_crs(given.crs).name if is_frame(given) and given.crs else None


def are_polygons(given: Any) -> bool:
    return is_geo(given) and bool((shapely.get_dimensions(geometries(given)) == 2).any())


def coordinates(given: Any, name: str, width: int | None) -> np.ndarray:
    """A row for each point, with NaN where there is none. Heights are kept for a `width` of 3."""
    shapes = geometries(given)
    there = ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
    if (other := there & (shapely.get_num_coordinates(shapes) != 1)).any():
        raise InputError(
            f"{name} must be points, but row {other.argmax()} is a "
            f"{shapes[other.argmax()].geom_type}. Use .explode() or .centroid."
        )
    solid = width == 3 and bool(shapely.has_z(shapes).any())
    found = np.full((len(shapes), 2 + solid), np.nan)
    found[there] = shapely.get_coordinates(shapes[there], include_z=solid)
    return found


def column_of(frame: Any, given: Any) -> Any:
    """The column of a `frame` that is `given` by its name; anything else stays as it is."""
    if not (isinstance(given, str) and hasattr(frame, "columns") and is_frame(frame)):
        return given
    if given not in frame.columns:
        known = ", ".join(map(str, frame.columns.drop(frame.geometry.name))) or "none"
        raise InputError(f"there is no column {given!r}. The columns are: {known}.")
    return frame[given]


def with_columns(given: Any, columns: Mapping[str, Any]) -> Any:
    """A GeoDataFrame of what is `given`, with more `columns`."""
    if not hasattr(given, "columns"):
        given = given.to_frame("geometry") if is_frame(given) else frame_of(geometries(given), None)
    if taken := [name for name in columns if name in given.columns]:
        raise InputError(f"the table has a column {taken[0]!r} already. Rename it, or the field.")
    return given.assign(**columns)


def frame_of(shapes: Any, crs: str | None, rows: Sequence[Mapping[str, Any]] | None = None) -> Any:
    """A GeoDataFrame with a row for each of `shapes`."""
    geopandas = require("geopandas", "geo", "A GeoDataFrame")
    return geopandas.GeoDataFrame(rows, geometry=list(shapes), crs=crs)


def write_geopackage(path: PathLike, frame: Any) -> None:
    require("pyogrio", "geo", "A GeoPackage")
    with replacing(path) as draft:
        draft.unlink(missing_ok=True)
        frame.to_file(draft, driver="GPKG", layer=Path(path).stem)
