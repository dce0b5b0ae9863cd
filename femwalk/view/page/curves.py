"""Fields on a line, as curves."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from femwalk.view.colours import (
    INK,
    SAMPLE_COLOUR,
    SOURCE_STYLE,
    path_lines,
    region_colour,
    wall_colour,
)
from femwalk.view.page.tags import Tag, draw_tags
from femwalk.view.scale import Scale
from femwalk.view.scene import Panel, Scene

# In inches. Each further quantity adds the same again, less the room for the axis.
WIDTH, HEIGHT, MORE_HEIGHT = 7.0, 4.2, 1.6


def compose_curves(scene: Scene, figure: Figure) -> None:
    """One chart for each quantity, with a curve for each of its panels."""
    labels = list(dict.fromkeys(panel.label for panel in scene.panels))
    sides = np.array([WIDTH, HEIGHT + MORE_HEIGHT * (len(labels) - 1)])
    if (size := scene.style.size) is not None:
        sides = np.where(np.isfinite(size), size, sides * size[0] / WIDTH)
    figure.set_size_inches(*sides)
    figure.set_layout_engine("constrained")
    charts = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    for label, axes in zip(labels, charts, strict=True):
        draw_chart(scene, [panel for panel in scene.panels if panel.label == label], axes)
        axes.set_ylabel(scene.style.label or label or "cell length", parse_math=False)
        axes.axis(scene.boxed)
    charts[-1].set_xlabel(scene.axis_names[0], parse_math=False)
    if scene.names or scene.regions or not scene.edges:
        _names(scene, charts[0])
    if scene.heading:
        figure.suptitle(scene.heading, fontsize=11, wrap="$" not in scene.heading, parse_math=False)


def _names(scene: Scene, axes: Axes) -> None:
    """A band for each region, one above another, and a line at each named end."""
    x, tags = scene.points[:, 0], []
    if not scene.edges:  # only the line itself, and not its cells' lengths
        axes.collections[0].remove()
        axes.add_collection(LineCollection(list(x[scene.cells, None] * [1, 0]), colors=INK, lw=3))
        axes.set(ylim=(-0.1, 1), yticks=[], ylabel="")
        axes.spines["left"].set_visible(False)
    levels = axes.get_ylim()[1] * np.linspace(0, 1, len(scene.regions) + 3)[1:-1]
    for number, (name, rows) in enumerate(scene.regions.items()):
        colour, cells = region_colour(scene, number), scene.cells[rows]
        axes.hlines(
            np.full(len(rows), levels[number]), x[cells[:, 0]], x[cells[:, 1]], color=colour, lw=14
        )
        tags.append(Tag(name, (scene.middle_of(cells)[0], levels[number]), colour))
    for number, (name, ends) in enumerate(scene.names.items()):
        for place in x[ends.ravel()]:
            axes.axvline(place, color=wall_colour(number), lw=1.5)
            tags.append(Tag(name, (place, levels[-1]), wall_colour(number)))
    page: Any = axes.figure
    page.draw_without_rendering()  # tags are placed on the final layout
    draw_tags(axes, tags)


def log_ticks(axis: Axis, scale: Scale) -> None:
    """Put a few numbers along a log scale, however short it is."""
    axis.set_minor_formatter("")
    if len(scale.log_steps) > 1:
        axis.set_major_locator(LogLocator(subs=scale.log_steps))
        axis.set_major_formatter("{x:g}")


def draw_chart(scene: Scene, panels: list[Panel], axes: Axes) -> None:
    x, style = scene.points[:, 0], scene.style
    tones = np.linspace(0.1, 0.8, len(panels))
    for panel, colour in zip(panels, colormaps[style.cmap or "magma"](tones), strict=True):
        if panel.values is None:
            heights = np.abs(np.diff(x[scene.cells])).repeat(2, axis=1)
        elif panel.values.ndim == 2 or scene.on_cells:
            heights = panel.values.reshape(len(scene.cells), -1) * [1, 1]
        else:
            heights = panel.values[scene.cells]
        lines = np.stack([x[scene.cells], heights], axis=2)
        look: dict[str, Any] = {"label": panel.title or None, "capstyle": "round"}
        axes.add_collection(LineCollection(list(lines), colors=[colour], **look))
    on_axis: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
    sources = [panel.sources[:, 0] for panel in panels if panel.sources is not None]
    if sources:
        marked = np.unique(np.concatenate(sources))
        axes.scatter(marked, np.zeros(len(marked)), **SOURCE_STYLE, **on_axis)
    if scene.samples is not None and len(scene.samples):
        places, look = scene.samples[:, 0], {"c": SAMPLE_COLOUR, "label": "samples"}
        if scene.observed is not None and panels[0].label == scene.panels[0].label:
            axes.scatter(places, scene.observed, s=6, lw=0, alpha=0.6, **look)
        else:
            axes.scatter(places, np.full(len(places), 0.02), marker="|", lw=0.4, **look, **on_axis)
    traced = [panel.paths for panel in panels if panel.paths is not None]
    if traced:  # on a line, paths climb with time
        paths, clock = max(traced, key=lambda each: each.shape[1]), axes.twinx()
        shares = np.broadcast_to(np.linspace(0, 1, paths.shape[1])[:, None], paths.shape)
        clock.add_collection(path_lines(np.concatenate([paths, shares], axis=2)))
        clock.set(ylim=(0, 1), ylabel="share of the paths' time")
    low, high = min(p.scale.low for p in panels), max(p.scale.high for p in panels)
    axes.update_datalim([(x[0], low if style.limits or panels[0].levels else 0)])
    axes.update_datalim([(x[0], high)] if style.limits else [])
    axes.autoscale_view()
    if all(panel.scale.log for panel in panels):
        axes.set_ylim(low, high * (1 if isinstance(style.limits, tuple) else 1.5))
        axes.set_yscale("log")
        log_ticks(axes.yaxis, Scale(low, high, True))
    elif isinstance(style.limits, tuple):
        axes.set_ylim(low, high)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        anchor = None if scene.moving else (1 + 0.1 * bool(traced), 1)
        corner: Any = "upper right" if scene.moving else "upper left"
        axes.legend(frameon=False, fontsize=9, loc=corner, bbox_to_anchor=anchor)
