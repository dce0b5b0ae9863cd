"""Shapes from the plain data that saved meshes hold."""

import base64
import zlib
from typing import Any

import numpy as np
import shapely

from femwalk.errors import InputError
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.scanned import Scanned
from femwalk.geometry.shapes.shell import Shell
from femwalk.geometry.shapes.solids import Ball, Box, Combined, Prism
from femwalk.geometry.shapes.surface import Surface
from femwalk.geometry.shapes.voxels import Voxels


def restore_shape(state: dict[str, Any]) -> Any:
    """The inverse of `Shape.state`."""
    match state["kind"]:
        case "intervals":
            return Intervals(np.array(state["ends"]))
        case "outline":
            return Outline(shapely.from_wkb(state["wkb"]), state["slack"])
        case "box":
            return Box(np.array(state["corners"]))
        case "ball":
            return Ball(np.array(state["center"]), np.array(state["radii"]))
        case "prism":
            return Prism(restore_shape(state["outline"]), np.array(state["heights"]))
        case "combined":
            return Combined(state["operation"], *map(restore_shape, state["parts"]))
        case "shell":
            triangles = _unpacked(state["triangles"], "<i4").astype(np.int64)
            return Shell(_unpacked(state["points"], "<f8"), triangles, state["slack"])
        case "scan":
            return Scanned(Voxels.restored(state), state["label"])
        case "skin":
            cuts = tuple((operation, restore_shape(solid)) for operation, solid in state["cuts"])
            return Surface(restore_shape(state["body"]), cuts)
    raise InputError(f"the mesh's shape is of an unknown kind, {state['kind']!r}. Upgrade femwalk.")


def _unpacked(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(-1, 3)
