"""A transition as the panels of a picture, or the frames of a film."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.fem.captions import label, time_caption
from femwalk.fem.pictures import panels_of
from femwalk.geometry.polylines import as_paths
from femwalk.numerics.time.integrator import Integrator
from femwalk.view.scene import MOST_PANELS, Panel, Scene, evenly_spaced
from femwalk.view.style import Style
from femwalk.walk.timing import RESOLVED

if TYPE_CHECKING:
    from femwalk.walk.transition import Transition

FIELDS = ("psi", "probability", "phi", "density")
# A film, or a report, follows at most so many sources.
FOLLOWED = 4
# The film of a single time starts at most this many times earlier.
RUN_UP = 100


def as_fields(given: str | Sequence[str]) -> list[str]:
    """The names of the fields to draw side by side."""
    names = list(given) if isinstance(given, list | tuple) and given else [given]
    for name in names:
        if not (isinstance(name, str) and name in FIELDS):
            raise InputError(f"unknown field {name!r}. Use one or more of: {', '.join(FIELDS)}.")
    return [str(name) for name in names]


def picture(result: "Transition", names: list[str], paths: Any, style: Style) -> Scene:
    """Each source, time and field; of very many, some."""
    if names == ["density"]:
        marks = None if result.sources is None else np.atleast_2d(result.sources)
        panel = _density(result)._replace(
            sources=None if marks is None else result.walk.mesh._wrapped(marks),
            paths=result.walk.mesh._shown(paths),
        )
        return scene_of(result, [panel], style=style)
    count, length = result._phi.shape[:2]
    room = max(1, MOST_PANELS // len(names))
    sources = evenly_spaced(count, max(1, room // min(length, 3)))
    steps = evenly_spaced(length, min(room // len(sources), 4 if len(sources) > 1 else room))
    panels = [
        panel
        for source in sources
        for row in panels_in_time(result, names, source, steps, paths, style.log)
        for panel in row
    ]
    columns = len(steps) if len(sources) > 1 and len(steps) > 1 else None
    return scene_of(
        result,
        panels,
        columns=len(names) if len(names) > 1 else columns,
        fields=count * length * len(names),
        style=style,
    )


def film(
    result: "Transition", names: list[str], paths: Any, style: Style, frames: int | None
) -> Scene:
    """The panels of each frame in turn: at the result's own times, or at `frames` between them."""
    sources = evenly_spaced(len(result._phi), FOLLOWED)
    if frames is not None:
        result = _between(result, sources, frames)
        sources = np.arange(len(sources))
    steps = np.argsort(result._times.reshape(-1))
    rows = [panels_in_time(result, names, s, steps, paths, style.log) for s in sources]
    panels = [panel for frame in zip(*rows, strict=True) for row in frame for panel in row]
    return scene_of(result, panels, columns=len(names) if len(names) > 1 else None, style=style)


def scene_of(result: "Transition", panels: list[Panel], **content: Any) -> Scene:
    """The scene of some of the result's panels."""
    return result.walk._marks.added_to(result.walk.mesh._scene(panels=panels, **content))


def panels_in_time(
    result: "Transition", names: list[str], source: int, steps: np.ndarray, paths: Any, log: bool
) -> list[list[Panel]]:
    """For one source and each of `steps`, a panel for each field."""
    walk, times, many = result.walk, result._times.reshape(-1), len(result._phi) > 1
    mesh, point = (
        walk.mesh,
        None if result.sources is None else np.atleast_2d(result.sources)[source],
    )
    origin = f"from {show(point, 7)}, " if point is not None and many else ""
    marks = None if point is None else mesh._wrapped(point[None])
    lines = mesh._shown(_from(result, source, paths) if many else paths)
    rows = []
    for step in steps:
        title, row = origin + time_caption(times[step], walk.time_unit), []
        for name in names:
            if name == "density":
                row.append(_density(result)._replace(sources=marks))
                continue
            (panel,) = panels_of(result._field(name, result._phi[source, step]), [()], log)
            if lines is not None:
                reached = round((lines.shape[1] - 1) * times[step] / times.max())
                panel = panel._replace(paths=lines[:, : reached + 1])
            row.append(panel._replace(title=title, sources=marks))
        rows.append(row)
    return rows


def _density(result: "Transition") -> Panel:
    walk, values = result.walk, result.walk._node_density
    if walk._marks.jumps and walk.mesh.dim < 3:
        values = walk._density[:, None].repeat(walk.mesh.dim + 1, axis=1)
    return Panel(values, label=label("density", walk.mesh))


def _from(result: "Transition", source: int, paths: Any) -> np.ndarray | None:
    """Those of `paths` that start nearer to this source than to any other."""
    if paths is None or result.sources is None:
        return None
    lines = as_paths(paths, result.sources.shape[1])
    gaps = result.walk.mesh._frame.distance(lines[:, :1], result.sources)
    return lines[gaps[:, source] <= gaps.min(axis=1)]


def _between(result: "Transition", sources: np.ndarray, frames: int) -> "Transition":
    """The walks from `sources` at times in equal ratios, over the span of the result's own."""
    operator, given = result.walk._operator, result._times.reshape(-1)
    first, last, integrator = given.min(), given.max(), Integrator(tol=result._tol)
    points = None if result.sources is None else np.atleast_2d(result.sources)[sources]
    if points is not None:
        loads = operator.mesh._locator.locate(points).matrix(len(operator.mass))
        if first == last:
            first = np.clip(
                RESOLVED * (loads @ operator.crossing_times).max(), last / RUN_UP, last / 2
            )
    elif first == last:
        raise InputError("a film from a density needs a result with at least two times.")
    times = np.geomspace(first, last, frames)
    digits = 2 - int(np.floor(np.log10(min(times[1] / times[0] - 1, 1))))
    times[:-1] = np.clip([float(f"{time:.{digits}g}") for time in times[:-1]], first, last)
    if points is not None:
        phi = operator.solve(loads, times, integrator)
    else:  # the start is not kept, but the walk goes on from any of its states
        phi = result._phi[:, [given.argmin()]].repeat(frames, axis=1)
        later, loads = times > first, sp.csr_array(phi[:, 0] * operator.mass)
        phi[:, later] = operator.solve(loads, times[later] - first, integrator)
    return type(result)(result.walk, points, times, phi, integrator.settings, [], None)
