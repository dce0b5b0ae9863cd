"""A field as the panels of a picture."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from femwalk.fem.fields.closeup import Closeup
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.space import Weighted
from femwalk.geometry.mesh.pictures import scene_on, shown_paths
from femwalk.view.scale import ABOVE_DIPS
from femwalk.view.scene import Panel, Scene, evenly_spaced
from femwalk.view.style import Style

# A log scale leaves out the φ below this many times `tol` × its peak.
NOISE = 10
# No direction is drawn more than this many times as steep as it is, which a pole would ask for.
STEEPEST = 1e3


def field_scene(field: GridFunction, paths: Any, style: Style, every: bool = False) -> Scene:
    """A panel for each leading index; of very many only some, unless `every` one is wanted."""
    if field.space.elements.size == field.space.size:  # each cell's rim would be drawn as a wall
        field = field.shown()
    vector, field = field, _coloured(field)
    indices, mesh, overlay = field.indices, field.space.mesh, field.display.overlay
    shown = indices if every else [indices[i] for i in evenly_spaced(len(indices))]
    if every and field.axes == ("time",) and field.times is not None:
        shown = [indices[i] for i in np.argsort(field.times, kind="stable")]
    lines, on_cells = shown_paths(mesh, paths), field.space.location == "cell"
    panels = [panel._replace(paths=lines) for panel in panels_of(field, shown, style.log)]
    if len(vector.components) > 1:
        panels = [
            panel._replace(vectors=_as_drawn(vector, index), label=f"|{vector.label}|", finer=None)
            for panel, index in zip(panels, shown, strict=True)
        ]
    scene = scene_on(mesh, panels=panels, fields=len(indices), on_cells=on_cells, style=style)
    return scene if overlay is None else overlay.added_to(scene)


def panels_of(field: GridFunction, indices: Iterable[tuple[int, ...]], log: bool) -> list[Panel]:
    """The panels at some `indices` of the leading axes."""
    levels, sources = None, field.display.sources
    if field.display.levelled and (finite := field.values[np.isfinite(field.values)]).size:
        levels = (float(finite.min()), float(finite.max()))
    panels = []
    for index in indices:
        source = None if sources is None else field.space.mesh.wrapped(sources[index][None])
        values, finer = _drawn(field, field.values[index], log)
        panel = Panel(values, field.caption(index), source, levels=levels, label=field.label)
        singular = bool(field.display.component) or field.display.wells is not None
        panels.append(panel._replace(singular=singular, finer=finer))
    return panels


def _coloured(field: GridFunction) -> GridFunction:
    """What the colours stand for: a scalar itself, or a vector's length; on a line, its value."""
    if not field.components:
        return field
    first = field[(slice(None),) * (len(field.axes) - 1) + (0,)]
    if len(field.components) == 1:
        return replace(first, display=first.display._replace(component=""))
    return replace(first, values=np.hypot.reduce(field.values, axis=-2))


def _as_drawn(field: GridFunction, index: tuple[int, ...]) -> np.ndarray:
    """One vector field at the nodes, `(nodes, D)`, with its true lengths.

    A map is true to shape only at its middle, so elsewhere directions are stretched as it is.
    """
    mesh, parts = field.space.mesh, field.values[index]
    parts = np.where(np.isfinite(parts).all(axis=0), parts, 0)
    vectors = np.transpose(
        [*map(mesh.at_nodes, parts)] if field.space.location == "cell" else parts
    )
    stretch = mesh.frame.scales(mesh.chart.origin) / mesh.frame.scales(mesh.points)
    drawn = vectors * np.minimum(np.abs(stretch), STEEPEST)
    true, stretched = (np.hypot.reduce(each, axis=1, keepdims=True) for each in (vectors, drawn))
    return drawn * (true / np.where(stretched > 0, stretched, 1))


def _drawn(field: GridFunction, values: np.ndarray, log: bool) -> tuple[np.ndarray, Closeup | None]:
    """The values to draw, and any finer ones. Where the density jumps, each cell has its own."""
    space, tol, overlay = field.space, field.display.tol, field.display.overlay
    shown, floor, jumps = values, -np.inf, isinstance(space, Weighted) and overlay and overlay.jumps
    if log and tol is not None:
        phi = values / space.node_weight if isinstance(space, Weighted) else values
        floor = min(max(NOISE * tol * phi.max(), -ABOVE_DIPS * phi.min()), phi.max() / 10)
        shown = np.where(phi > floor, values, 0)
    if space.mesh.dim < 3:
        return space.at_corners(shown) if jumps else shown, None
    if isinstance(space, LagrangeSpace) and not jumps and np.isfinite(values).all():
        return shown, Closeup(space, values, floor)
    return shown, None
