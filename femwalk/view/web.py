"""Panels as plain data, which static/stage.js draws in a browser."""

import base64
import hashlib
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import LogLocator, MaxNLocator

from femwalk.view.colours import NO_VALUE, PATH_COLOUR, colour_map, shell_key
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.camera import aim, reaches
from femwalk.view.spatial.contents import CURVE_HEIGHT, body, markers
from femwalk.view.spatial.layers import Layer

STATIC = Path(__file__).with_name("static")
# Vue and vtk.js, as trame's packages ship them.
LIBRARIES = {
    "trame_client": "module/vue3-www/vue.global.js",
    "trame_vtk": "modules/common/serve/trame-vtk.js",
}
# A tone is sent as a whole number up to this. One more stands for "no value".
TONES = 60_000
STOPS = 33
# Paths let the field under them show.
PATH_LOOK: dict[str, Any] = {"opacity": 0.45, "width": 1}


def libraries() -> list[Path] | None:
    """The scripts that the stage needs, or None without the `web` extra."""
    found = []
    for package, name in LIBRARIES.items():
        spec = find_spec(package)
        if spec is None or spec.origin is None:
            return None
        found.append(Path(spec.origin).parent / name)
    return found if all(path.is_file() for path in found) else None


def staged(scene: Scene) -> Scene:
    """`scene` in a mode that a browser can draw."""
    cloud = scene.style.mode == "volume"
    return replace(scene, style=replace(scene.style, mode="shells")) if cloud else scene


def frame(
    scene: Scene, panel: Panel, arrays: dict[str, Any], eye: np.ndarray | None = None
) -> dict[str, Any]:
    """A panel. Its arrays go into `arrays` by their hash, so that frames share them.

    A solid is opened towards any `eye` that the view has been turned to.
    """
    panel = panel._replace(finer=None)  # which would make each frame ten times as large
    turned = scene if eye is None else replace(scene, style=replace(scene.style, camera=eye))
    layers = [
        layer._replace(**PATH_LOOK) if layer.colour is PATH_COLOUR else layer
        for layer in (*body(turned, panel), *markers(scene, panel))
        if len(layer.cells)
    ]
    camera, colours = aim(scene, panel, np.inf), colour_map(scene, panel)
    if len(scene.extents) == 1:
        camera = camera._replace(middle=np.r_[0, CURVE_HEIGHT / 2, 0], reach=CURVE_HEIGHT * 0.6)
    shells = scene.style.mode == "shells"
    return {
        "layers": [_packed(layer, arrays) for layer in layers],
        "flat": len(scene.extents) < 3,
        "axes": camera.axes.tolist(),
        "middle": camera.middle.tolist(),
        "reach": [float(reaches(scene, panel)[0]), float(camera.reach)],
        "sources": [] if panel.sources is None else scene.placed(panel.sources).tolist(),
        "title": panel.title,
        "label": panel.label,
        "colours": colours(np.linspace(0, 1, STOPS))[:, :3].tolist(),
        "blank": to_rgb(NO_VALUE),
        "tones": TONES,
        "ticks": [] if shells or panel.values is None else _ticks(panel),
        "key": [
            (to_hex((*to_rgb(colour), opacity), keep_alpha=True), words)
            for colour, opacity, words in shell_key(scene, panel) * shells
        ],
    }


def _ticks(panel: Panel) -> list[tuple[float, str]]:
    scale = panel.scale
    even = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    locator = LogLocator(subs=scale.log_steps, numticks=9) if scale.log else even
    values = np.array(locator.tick_values(scale.low, scale.high))
    values = values[(values >= scale.low) & (values <= scale.high)]
    return list(zip(scale.tones(values).tolist(), [scale.text % v for v in values], strict=True))


def _packed(layer: Layer, arrays: dict[str, Any]) -> dict[str, Any]:
    def put(values: np.ndarray, kind: str) -> str:
        # By columns, and the first byte of every number before the second: that packs better.
        data = np.ascontiguousarray(values.T, kind).reshape(-1, 1).view(np.uint8).T.tobytes()
        form = f"{kind}{values.shape}".encode()
        key = hashlib.sha1(data + form, usedforsecurity=False).hexdigest()[:16]
        if key not in arrays:
            arrays[key] = (kind, values[0].size, base64.b64encode(data).decode())
        return key

    tones = None
    if layer.tones is not None:
        tones = put(np.nan_to_num(layer.tones * TONES, nan=TONES + 1).round(), "<u2")
    cells = put(layer.cells, "<u2" if len(layer.points) <= 1 << 16 else "<u4")
    shape = {"points": put(layer.points, "<f4"), "cells": cells, "corners": layer.cells.shape[1]}
    look = {key: getattr(layer, key) for key in ("opacity", "width", "ambient", "edges")}
    return {**shape, "tones": tones, "colour": to_rgb(layer.colour), **look}
