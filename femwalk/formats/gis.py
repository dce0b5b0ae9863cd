"""GeoTIFF and GeoJSON out."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
import shapely.geometry

from femwalk.files import PathLike, replacing
from femwalk.formats.extras import require


def geotiff_library() -> Any:
    """rasterio, or the error that names its extra."""
    return require("rasterio", "geo", "writing a GeoTIFF")


def write_geotiff(
    path: PathLike,
    bands: np.ndarray,
    transform: np.ndarray,
    crs: str | None,
    names: Sequence[str],
    tags: dict[str, str],
) -> None:
    """Write `(bands, rows, columns)` values, with NaN for no data."""
    rasterio = geotiff_library()
    count, height, width = bands.shape
    options = {"nodata": np.nan, "compress": "deflate", "predictor": 3, "dtype": "float64"}
    place = {"crs": crs, "transform": rasterio.Affine(*transform.ravel())}
    with (
        replacing(path) as draft,
        rasterio.open(draft, "w", "GTiff", width, height, count, **place, **options) as file,
    ):
        file.write(bands)
        file.descriptions = tuple(names)
        file.update_tags(**tags)


def write_geojson(
    path: PathLike, features: Sequence[tuple[shapely.Geometry, dict[str, Any]]], crs: str | None
) -> None:
    """Write geometries with their properties. A CRS other than GeoJSON's own is named."""
    document: dict[str, Any] = {"type": "FeatureCollection"}
    if crs not in (None, "EPSG:4326"):
        name = str(crs).replace("EPSG:", "urn:ogc:def:crs:EPSG::", str(crs).startswith("EPSG:"))
        document["crs"] = {"type": "name", "properties": {"name": name}}
    document["features"] = [
        {"type": "Feature", "properties": properties, "geometry": geometry.__geo_interface__}
        for geometry, properties in features
    ]
    with replacing(path) as draft:
        draft.write_text(json.dumps(document) + "\n")
