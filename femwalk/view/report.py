"""One HTML file that shows a result, and needs no network."""

import base64
import json
from collections.abc import Iterator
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

# A scene of more triangles would make a file of over 20 MB, so it is shown as frames.
LARGEST_SCENE = 400_000
FRAME_DPI = 110
# A list of more numbers is left to summary.json.
LONGEST_LIST = 24
# What the page shows in other ways.
SKIPPED = ("warnings", "axes", "kind", "books", "mass")


class LineChart(NamedTuple):
    """Named `curves` over `times`."""

    title: str
    times: np.ndarray
    curves: dict[str, np.ndarray]
    time_unit: str | None
    label: str


def write_report(
    path: Path,
    summary: dict[str, Any],
    series: dict[str, Scene],
    pictures: list[str],
    chart: LineChart | None,
) -> None:
    """Write the page, to step through the panels of each of `series`. `pictures` lie beside it."""
    from femwalk.view import web  # Matplotlib is slow to import

    progress("Writing the report")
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
    own = [web.STATIC / "stage.js"] if scripts and steps else []
    code = [*((scripts or []) if own else []), *own, web.STATIC / "report.js"]
    drawn = filter(Path.exists, map(path.with_name, pictures))
    figures = [_figure(file.name, file.read_bytes()) for file in drawn]
    warnings = "".join(f"<li>{escape(text)}</li>" for text in summary["warnings"])
    page = Template((web.STATIC / "report.html").read_text("utf-8")).substitute(
        kind=escape(summary["kind"]),
        css=(web.STATIC / "page.css").read_text("utf-8"),
        warnings=f'<section id="warnings"><h2>Warnings</h2><ul>{warnings}</ul></section>'
        * bool(warnings),
        chart=""
        if chart is None
        else f"<h2>{chart.title}</h2>" + _figure(chart.title, _plot(chart)),
        figures="".join(figures),
        settings="".join(
            f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>"
            for name, text in _rows({k: v for k, v in summary.items() if k not in SKIPPED})
        ),
        # With no "<" in it, no name in the data can end its element.
        data=json.dumps({"series": steps, "arrays": arrays}).replace("<", "\\u003c"),
        scripts="".join(f"<script>{each.read_text('utf-8')}</script>" for each in code),
    )
    write_bytes(path, page.encode(errors="replace"))


def _frames(scene: Scene) -> Iterator[dict[str, str]]:
    scene = replace(scene, style=replace(scene.style, dpi=FRAME_DPI))
    for panel in scene.panels:
        yield {"title": panel.title, "image": _address(encoded(scene.only([panel]), "png"))}


def _address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _figure(name: str, png: bytes) -> str:
    return f'<img alt="{escape(name)}" src="{_address(png)}">'


def _plot(chart: LineChart) -> bytes:
    from matplotlib.figure import Figure  # slow to import

    figure, image = Figure((5, 3)), BytesIO()
    axes = figure.add_axes((0.16, 0.17, 0.8, 0.76))
    for name, values in chart.curves.items():
        axes.plot(chart.times, values, marker="." if len(values) < 20 else "", label=name)
    axes.axhline(0, color="lightgrey", lw=0.6)
    axes.set_xlabel("t" + f" ({chart.time_unit})" * bool(chart.time_unit), parse_math=False)
    axes.set_ylabel(chart.label)
    axes.spines[["top", "right"]].set_visible(False)
    if len(chart.curves) > 1:
        axes.legend(frameon=False, fontsize=8)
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
