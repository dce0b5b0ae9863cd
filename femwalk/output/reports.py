"""The pictures and the report of a result folder."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import show
from femwalk.errors import progress
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.fields.pictures import field_scene, panels_of
from femwalk.files import PathLike, write_bytes
from femwalk.output.books import Books
from femwalk.output.scenes import followed, panels_in_time, picture, scene_of
from femwalk.results.transition import TransitionResult
from femwalk.view.defaults import with_defaults
from femwalk.view.draw import draw, encoded
from femwalk.view.report import LineChart, write_report
from femwalk.view.scene import Dots, Scene, evenly_spaced
from femwalk.view.studio import order
from femwalk.view.style import Style

# By a file's name, what draws it, given its path and the folder's summary.
Pictures = dict[str, Callable[[Path, dict[str, Any]], None]]
REPORT, PICTURE = "report.html", "walk.png"
# The most fields in a report.
STEPS = 24


class Destination(NamedTuple):
    """A result's `folder`, and what is to be in it; see `Transition.save`."""

    folder: PathLike
    format: str = "vtu"
    picture: bool = True
    resolution: float | None = None


class Survival(NamedTuple):
    """For each of the followed sources, the `shares` of walkers that are left at `times`."""

    times: np.ndarray
    shares: np.ndarray
    label: str = "share still inside"


@dataclass(frozen=True)
class Extras:
    """More for a result's folder, and how its picture is to look.

    `paths` run to a transition's last time, and `files` has writers by name. With no `survival`,
    the report shows the result's own masses. `begun` fetches a picture that was ordered early.
    """

    fields: list[str] = field(default_factory=lambda: ["psi"])
    style: Style = field(default_factory=Style)
    paths: np.ndarray | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Callable[[Path], None]] = field(default_factory=dict)
    pictures: dict[str, Scene] = field(default_factory=dict)
    films: Pictures = field(default_factory=dict)
    survival: Survival | None = None
    begun: Callable[[], bytes] | None = None


def begin_picture(result: TransitionResult, extras: Extras) -> Callable[[], bytes]:
    """What fetches the main picture of a transition."""
    scene = picture(result, extras.fields, extras.paths, extras.style)
    return order(encoded, with_defaults(scene), "png")


def stills(name: str, scene: Scene | Dots) -> Pictures:
    """A picture, and a report that steps through its panels."""
    series = {"": scene} if isinstance(scene, Scene) else {}
    return {
        name: lambda path, _: draw(scene, path),
        REPORT: lambda path, summary: write_report(path, summary, series, [name], None),
    }


def transition_pictures(result: TransitionResult, extras: Extras) -> Pictures:
    def report(path: Path, summary: dict[str, Any]) -> None:
        sources, times, style = followed(result), result.times.reshape(-1), extras.style
        ranks, points = np.argsort(times), result.points if len(result.phi) > 1 else None
        moving = [name for name in extras.fields if name != "density"]
        steps, series, origins = ranks[evenly_spaced(len(times), STEPS // len(sources))], {}, []
        for row in sources:
            origins.append("" if points is None else f"source {row}: {show(points[row], 7)}")
            for name in moving:
                rows = panels_in_time(result, [name], row, steps, extras.paths, style.log)
                called = ", ".join(filter(None, [name * (len(extras.fields) > 1), origins[-1]]))
                series[called] = scene_of(result, [each[0] for each in rows], style=style)
        if "density" in extras.fields:
            series["density"] = picture(result, ["density"], extras.paths, style)
        shares = np.c_[np.ones(len(sources)), result.mass[sources][:, ranks]]
        left = extras.survival or Survival(np.r_[0, times[ranks]], shares)
        curves = dict(zip(origins, left.shares, strict=True))
        unit = result.discrete.problem.time_unit
        chart = LineChart("Survival", left.times, curves, unit, left.label)
        write_report(path, summary, series, [PICTURE, *extras.pictures], chart)

    def main(path: Path, _: dict[str, Any]) -> None:
        progress("Drawing")
        write_bytes(path, (extras.begun or begin_picture(result, extras))())

    others = dict.fromkeys(extras.pictures, lambda path, _: draw(extras.pictures[path.name], path))
    return {PICTURE: main, **others, **extras.films, REPORT: report}


def evolution_pictures(function: GridFunction, books: Books, extras: Extras) -> Pictures:
    whole = partial(field_scene, function, None, extras.style)

    def report(path: Path, summary: dict[str, Any]) -> None:
        times, scene = np.ravel(np.asarray(function.times)), whole()
        if function.axes:
            steps = [(step,) for step in np.argsort(times)[evenly_spaced(len(times), STEPS)]]
            scene = replace(scene, panels=panels_of(function, steps, extras.style.log))
        write_report(path, summary, {"": scene}, [PICTURE], None, books.grids(), books.charts())

    return {PICTURE: lambda path, _: draw(whole(), path), **extras.films, REPORT: report}
