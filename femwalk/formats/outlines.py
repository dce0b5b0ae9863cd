"""Outlines from files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import shapely
import shapely.geometry

from femwalk.errors import InputError
from femwalk.formats.files import read_text

SUFFIXES = (".geojson", ".json")


class Outlines(NamedTuple):
    """`degrees_by_default`: with no CRS, the format means longitude and latitude."""

    geometries: list[shapely.Geometry]
    crs: str | None
    degrees_by_default: bool


def read_outlines(path: Path) -> Outlines:
    """Every geometry in a file."""
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from None
    return Outlines(geometries_in(document, str(path)), _crs_member(document, path), True)


def geometries_in(document: Any, name: str) -> list[shapely.Geometry]:
    """The geometries of a GeoJSON feature collection, feature or geometry."""
    try:
        if document["type"] == "FeatureCollection":
            return [each for item in document["features"] for each in geometries_in(item, name)]
        if document["type"] == "Feature":
            return geometries_in(document["geometry"], name) if document["geometry"] else []
        return [shapely.geometry.shape(document)]
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{name} is not GeoJSON: the member {error} is missing.") from None
    except (
        TypeError,
        ValueError,
        IndexError,
        AttributeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{name} is not usable GeoJSON: {error}") from None


def _crs_member(document: Mapping[str, Any], path: Path) -> str | None:
    member = document.get("crs")
    if member is None or isinstance(member, str):
        return member
    try:
        properties = member["properties"]
        return properties["name"] if "name" in properties else f"EPSG:{properties['code']}"
    except (KeyError, TypeError):
        raise InputError(f"{path}: its 'crs' member names no CRS. Mend or remove it.") from None
