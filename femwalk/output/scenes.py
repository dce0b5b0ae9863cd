"""A transition as the panels of a picture, or the frames of a film."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import time_caption
from femwalk.fem.fields.pictures import panels_of
from femwalk.geometry.mesh.pictures import scene_on, shown_paths
from femwalk.geometry.polylines import as_paths
from femwalk.results.transition import TransitionResult
from femwalk.view.scene import MOST_PANELS, Panel, Scene, evenly_spaced
from femwalk.view.style import Style

FIELDS = ("psi", "probability", "phi", "density")
# A film, or a report, follows at most so many sources.
FOLLOWED = 4


def as_fields(given: str | Sequence[str]) -> list[str]:
    """The names of the fields to draw side by side."""
    names = list(given) if isinstance(given, list | tuple) and given else [given]
    for name in names:
        if not (isinstance(name, str) and name in FIELDS):
            raise InputError(f"unknown field {name!r}. Use one or more of: {', '.join(FIELDS)}.")
    return [str(name) for name in names]


def followed(result: TransitionResult) -> np.ndarray:
    """The numbers of the sources that a film or a report shows."""
    return evenly_spaced(len(result.phi), FOLLOWED)


def picture(result: TransitionResult, names: list[str], paths: Any, style: Style) -> Scene:
    """Each source, time and field; of very many, some."""
    mesh, points = result.discrete.mesh, result.points
    if names == ["density"]:
        starts = None if points is None else mesh.wrapped(points)
        panel = _density(result.discrete)._replace(sources=starts, paths=shown_paths(mesh, paths))
        return scene_of(result, [panel], style=style)
    count, length = result.phi.shape[:2]
    room = max(1, MOST_PANELS // len(names))
    sources = evenly_spaced(count, max(1, room // min(length, 3)))
    steps = evenly_spaced(length, min(room // len(sources), 4 if len(sources) > 1 else room))
    rows = [r for s in sources for r in panels_in_time(result, names, s, steps, paths, style.log)]
    columns = len(steps) if len(sources) > 1 and len(steps) > 1 else None
    columns, fields = len(names) if len(names) > 1 else columns, count * length * len(names)
    panels = [panel for row in rows for panel in row]
    return scene_of(result, panels, columns=columns, fields=fields, style=style)


def film(result: TransitionResult, names: list[str], paths: Any, style: Style) -> Scene:
    """The panels of each time in turn."""
    steps = np.argsort(result.times.reshape(-1))
    rows = [panels_in_time(result, names, s, steps, paths, style.log) for s in followed(result)]
    panels = [panel for frame in zip(*rows, strict=True) for row in frame for panel in row]
    return scene_of(result, panels, columns=len(names) if len(names) > 1 else None, style=style)


def scene_of(result: TransitionResult, panels: list[Panel], **content: Any) -> Scene:
    """The scene of some of the result's panels."""
    discrete = result.discrete
    return discrete.overlay.added_to(scene_on(discrete.mesh, panels=panels, **content))


def panels_in_time(
    result: TransitionResult, names: list[str], row: int, steps: np.ndarray, paths: Any, log: bool
) -> list[list[Panel]]:
    """For the source in `row` and each of `steps`, a panel for each field."""
    discrete, times, many = result.discrete, result.times.reshape(-1), len(result.phi) > 1
    point = None if result.points is None else result.points[row]
    origin = f"from {show(point, 7)}, " if point is not None and many else ""
    starts = None if point is None else discrete.mesh.wrapped(point[None])
    lines = shown_paths(discrete.mesh, _from(result, row, paths) if many else paths)
    rows = []
    for step in steps:
        title, panels = origin + time_caption(times[step], discrete.problem.time_unit), []
        for name in names:
            if name == "density":
                panels.append(_density(discrete)._replace(sources=starts))
                continue
            (panel,) = panels_of(result.function(name, result.phi[row, step]), [()], log)
            if lines is not None:
                reached = round((lines.shape[1] - 1) * times[step] / times.max())
                panel = panel._replace(paths=lines[:, : reached + 1])
            panels.append(panel._replace(title=title, sources=starts))
        rows.append(panels)
    return rows


def _density(discrete: DiscreteProblem) -> Panel:
    density, sharp = discrete.density_function, discrete.overlay.jumps and discrete.mesh.dim < 3
    values = density.space.at_corners(density.values) if sharp else discrete.data.node_weight
    return Panel(values, label=density.label)


def _from(result: TransitionResult, source: int, paths: Any) -> np.ndarray | None:
    """Those of `paths` that start nearer to this source than to any other."""
    if paths is None or result.points is None:
        return None
    lines = as_paths(paths, result.points.shape[1])
    gaps = result.discrete.mesh.frame.distance(lines[:, :1], result.points)
    return lines[gaps[:, source] <= gaps.min(axis=1)]
