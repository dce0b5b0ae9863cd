"""A field as the panels of a picture."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.space import Weighted
from femwalk.geometry.mesh.pictures import scene_on, shown_paths
from femwalk.view.scale import ABOVE_DIPS
from femwalk.view.scene import Panel, Scene, evenly_spaced
from femwalk.view.style import Style

# A log scale leaves out the φ below this many times `tol` × its peak.
NOISE = 10


def field_scene(field: GridFunction, paths: Any, style: Style, every: bool = False) -> Scene:
    """A panel for each leading index; of very many only some, unless `every` one is wanted."""
    if field.space.elements.size == field.space.size:  # each cell's rim would be drawn as a wall
        field = field.shown()
    indices, mesh, overlay = field.indices, field.space.mesh, field.display.overlay
    shown = indices if every else [indices[i] for i in evenly_spaced(len(indices))]
    if every and field.axes == ("time",) and field.times is not None:
        shown = [indices[i] for i in np.argsort(field.times, kind="stable")]
    lines, on_cells = shown_paths(mesh, paths), field.space.location == "cell"
    panels = [panel._replace(paths=lines) for panel in panels_of(field, shown, style.log)]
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
        values = _drawn(field, field.values[index], log)
        panels.append(Panel(values, field.caption(index), source, levels=levels, label=field.label))
    return panels


def _drawn(field: GridFunction, values: np.ndarray, log: bool) -> np.ndarray:
    """The values to draw. Where the density jumps, they are at each cell's own corners."""
    space, (_, tol, overlay, _) = field.space, field.display
    if log and tol is not None:
        phi = values / space.node_weight if isinstance(space, Weighted) else values
        noise = max(NOISE * tol * phi.max(), -ABOVE_DIPS * phi.min())
        values = np.where(phi > min(noise, phi.max() / 10), values, 0)
    if isinstance(space, Weighted) and space.mesh.dim < 3 and overlay and overlay.jumps:
        return space.at_corners(values)
    return values
