"""One HTML file that shows a result, and needs no network."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape
from io import BytesIO
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from femwalk.errors import progress
from femwalk.files import write_bytes
from femwalk.view.defaults import with_defaults
from femwalk.view.draw import encoded
from femwalk.view.scene import Scene
from femwalk.view.spatial.opengl import has_opengl
from femwalk.view.studio import order

# A scene of more triangles would make a file of over 20 MB, so it is shown as frames.
LARGEST_SCENE = 400_000
FRAME_DPI = 110
# A list of more numbers is left to summary.json.
LONGEST_LIST = 24
# A chart spans at least this share of its values, so that rounding does not look like a change.
LEAST_RANGE = 1e-4
# What the page shows in other ways.
SKIPPED = ("warnings", "axes", "kind", "books", "mass")


class LineChart(NamedTuple):
    """Named `curves` over `times`, on a scale that reaches zero if it is `grounded`."""

    title: str
    times: np.ndarray
    curves: dict[str, np.ndarray]
    time_unit: str | None
    label: str
    grounded: bool = True


class Grid(NamedTuple):
    """A table of texts. The first in each of its `rows` is that row's name."""

    title: str
    heads: list[str]
    rows: list[list[str]]


def write_report(
    path: Path,
    summary: dict[str, Any],
    series: dict[str, Scene],
    pictures: list[str],
    chart: LineChart | None,
    grids: Sequence[Grid] = (),
    curves: Sequence[LineChart] = (),
) -> None:
    """Write the page, to step through the panels of each of `series`. `pictures` lie beside it."""
    progress("Writing the report")
    drawn = filter(Path.exists, map(path.with_name, pictures))
    figures = [_figure(file.name, file.read_bytes()) for file in drawn]
    write_bytes(path, order(_page, summary, series, figures, chart, grids, curves)())


def _page(
    summary: dict[str, Any],
    series: dict[str, Scene],
    figures: list[str],
    chart: LineChart | None,
    grids: Sequence[Grid],
    curves: Sequence[LineChart],
) -> bytes:
    from femwalk.view import web  # Matplotlib is slow to import

    scripts, arrays, steps = web.libraries(), dict[str, Any](), []
    for name, scene in series.items():
        scene = with_defaults(web.staged(scene))
        triangles = len(scene.walls if scene.cells.shape[1] == 4 else scene.cells)
        if len(scene.extents) == 1 or triangles > LARGEST_SCENE:
            scripts = None
        if scripts:
            steps.append((name, [web.frame(scene, panel, arrays) for panel in scene.panels]))
        elif len(scene.extents) < 3 or has_opengl():
            steps.append((name, list(_frames(scene))))
    code = [*scripts, web.STATIC / "stage.js"] if scripts and steps else []
    data = f"window.femwalkData = {json.dumps({'series': steps, 'arrays': arrays})}".encode()
    packed = gzip.compress(b"\n;".join([*map(Path.read_bytes, code), data]), 4, mtime=0)
    warnings = "".join(f"<li>{escape(text)}</li>" for text in summary["warnings"])
    page = Template((web.STATIC / "report.html").read_text("utf-8")).substitute(
        kind=escape(summary["kind"]),
        css=(web.STATIC / "page.css").read_text("utf-8"),
        warnings=f'<section id="warnings"><h2>Warnings</h2><ul>{warnings}</ul></section>'
        * bool(warnings),
        chart="" if chart is None else _chart(chart),
        curves="".join(f"<section>{_chart(each)}</section>" for each in curves),
        grids="".join(map(_grid, grids)),
        figures="".join(figures),
        settings="".join(
            f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>"
            for name, text in _rows({k: v for k, v in summary.items() if k not in SKIPPED})
        ),
        packed=base64.b64encode(packed).decode(),
        script=(web.STATIC / "report.js").read_text("utf-8"),
    )
    return page.encode(errors="replace")


def _frames(scene: Scene) -> Iterator[dict[str, str]]:
    scene = replace(scene, style=replace(scene.style, dpi=FRAME_DPI))
    for panel in scene.panels:
        yield {"title": panel.title, "image": _address(encoded(scene.only([panel]), "png"))}


def _address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _figure(name: str, png: bytes) -> str:
    return f'<img alt="{escape(name)}" src="{_address(png)}">'


def _chart(chart: LineChart) -> str:
    return f"<h2>{escape(chart.title)}</h2>" + _figure(chart.title, _plot(chart))


def _grid(grid: Grid) -> str:
    def cells(tag: str, texts: list[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    rows = [cells("th", grid.heads), *(cells("th", r[:1]) + cells("td", r[1:]) for r in grid.rows)]
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<h2>{escape(grid.title)}</h2><div class="grid"><table>{body}</table></div>'


def _plot(chart: LineChart) -> bytes:
    from matplotlib.figure import Figure  # slow to import

    figure, image = Figure((5, 3), layout="constrained"), BytesIO()
    axes, marker = figure.add_subplot(), "." if len(chart.times) < 20 else ""
    lines = [axes.plot(chart.times, each, marker=marker)[0] for each in chart.curves.values()]
    if chart.grounded:
        axes.axhline(0, color="lightgrey", lw=0.6)
    else:
        low, high = axes.get_ylim()
        if high - low < (least := LEAST_RANGE * max(-low, high)):
            axes.set_ylim(low - least, high + least)
        axes.ticklabel_format(useOffset=False)
        axes.grid(color="0.92")
    axes.set_xlabel("t" + f" ({chart.time_unit})" * bool(chart.time_unit), parse_math=False)
    axes.set_ylabel(chart.label)
    axes.spines[["top", "right"]].set_visible(False)
    if len(lines) > 1 or (any(chart.curves) and not chart.grounded):
        # Names are the user's, in which Matplotlib would read _ and $ as its own.
        look: dict[str, Any] = {"ncols": 3, "frameon": False, "fontsize": 8}
        legend = figure.legend(lines, ["-"] * len(lines), loc="outside upper center", **look)
        for text, name in zip(legend.get_texts(), chart.curves, strict=True):
            text.set(text=name, parse_math=False)
    figure.savefig(image, format="png", dpi=130)
    return image.getvalue()


def _rows(entries: dict[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    for key, value in entries.items():
        if isinstance(value, dict):
            yield from _rows(value, "" if key in ("settings", "method") else f"{within}{key}: ")
        elif value is not None:
            yield within + (key if within else key.replace("_", " ")), _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        parts = [f"({_text(v)})" if isinstance(v, list) else _text(v) for v in value[:LONGEST_LIST]]
        return ", ".join(parts) + f", … ({len(value):,} in all)" * (len(value) > LONGEST_LIST)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.7g}" if isinstance(value, float) else str(value)
