"""The pictures and the report of a result folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from femwalk.checks import show
from femwalk.errors import muted
from femwalk.fem.pictures import field_scene, panels_of
from femwalk.view.draw import draw
from femwalk.view.report import Chart, write_report
from femwalk.view.scene import Dots, Scene, evenly_spaced
from femwalk.view.style import Style
from femwalk.walk.pictures import FOLLOWED, panels_in_time, picture, scene_of

if TYPE_CHECKING:
    from femwalk.walk.evolution import Evolution
    from femwalk.walk.transition import Transition

# By a file's name, what draws it, given its path and the folder's summary.
Pictures = dict[str, Callable[[Path, dict[str, Any]], None]]
REPORT, PICTURE = "report.html", "walk.png"
# The most fields in a report, and the times and tolerance of its survival curve.
STEPS, CURVE_TIMES, CURVE_TOL = 24, 40, 1e-3


@dataclass
class Extras:
    """More for a transition's folder, and how its picture is to look.

    `paths` run to its last time, `files` has writers by name, and `arrival` has times and, for each
    source, the share that has not met a target.
    """

    paths: np.ndarray | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Callable[[Path], None]] = field(default_factory=dict)
    pictures: dict[str, Scene] = field(default_factory=dict)
    films: Pictures = field(default_factory=dict)
    arrival: tuple[np.ndarray, np.ndarray] | None = None
    fields: list[str] = field(default_factory=lambda: ["psi"])
    style: Style = field(default_factory=Style)


def stills(name: str, scene: Scene | Dots) -> Pictures:
    """A picture, and a report that steps through its panels."""
    series = {"": scene} if isinstance(scene, Scene) else {}
    return {
        name: lambda path, _: draw(scene, path),
        REPORT: lambda path, summary: write_report(path, summary, series, [name], None),
    }


def transition_pictures(result: "Transition", extras: Extras) -> Pictures:
    """What is drawn for a transition."""

    def report(path: Path, summary: dict[str, Any]) -> None:
        sources, times = evenly_spaced(len(result._phi), FOLLOWED), result._times.reshape(-1)
        steps = np.argsort(times)[evenly_spaced(len(times), STEPS // len(sources))]
        name, style = extras.fields[-1:], extras.style
        series = {}
        for source, origin in zip(sources, _origins(result, sources), strict=True):
            rows = panels_in_time(result, name, source, steps, extras.paths, style.log)
            series[origin] = scene_of(result, [row[0] for row in rows], style=style)
        chart = _survival(result, sources, extras.arrival)
        write_report(path, summary, series, [PICTURE, *extras.pictures], chart)

    def main(path: Path, _: dict[str, Any]) -> None:
        draw(picture(result, extras.fields, extras.paths, extras.style), path)

    others: Pictures = {
        name: lambda path, _: draw(extras.pictures[path.name], path) for name in extras.pictures
    }
    return {PICTURE: main, **others, **extras.films, REPORT: report}


def evolution_pictures(result: "Evolution") -> Pictures:
    """What is drawn for a simulation."""

    def report(path: Path, summary: dict[str, Any]) -> None:
        times, scene, chart = np.reshape(result.times, -1), field_scene(result, None, Style()), None
        order = np.argsort(times)
        if result.axes:
            steps = [(step,) for step in order[evenly_spaced(len(times), STEPS)]]
            scene = replace(scene, panels=panels_of(result, steps, False))
        finite = order[np.isfinite(times[order])]
        if summary["books"] is not None and len(finite) > 1:
            totals = {"": result.total[finite]}
            chart = Chart("Total", times[finite], totals, result.time_unit, "∫ w φ")
        write_report(path, summary, {"": scene}, [PICTURE], chart)

    return {PICTURE: lambda path, _: result.plot(path), REPORT: report}


def _origins(result: "Transition", sources: np.ndarray) -> Iterator[str]:
    for source in sources:
        many = result.sources is not None and len(result._phi) > 1
        yield f"source {source}: {show(np.asarray(result.sources)[source], 7)}" if many else ""


def _survival(
    result: "Transition", sources: np.ndarray, arrival: tuple[np.ndarray, np.ndarray] | None
) -> Chart:
    walk, given, words = result.walk, result._times.reshape(-1), "share still inside"
    if arrival is not None:
        times, shares, words = arrival[0], arrival[1][sources], "share still on the way"
    elif result.sources is None or walk._operator.system.closed.all():
        order = np.argsort(given)
        times = np.r_[0, given[order]]
        shares = np.c_[np.ones(len(sources)), result._mass[sources][:, order]]
    else:
        times = np.linspace(0, given.max(), CURVE_TIMES + 1)
        with muted():  # the curve's first times are the program's choice, and may be too short
            shares = walk.survival(np.atleast_2d(result.sources)[sources], times, tol=CURVE_TOL)
    curves = dict(zip(_origins(result, sources), shares, strict=True))
    return Chart("Survival", times, curves, walk.time_unit, words)
