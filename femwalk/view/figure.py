"""A page of panels, with the axes, colour bars and legend that PyVista's images lack."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from femwalk.view.colours import (
    INK,
    PATH_COLOUR,
    SAMPLE_COLOUR,
    SEQUENTIAL,
    SHELLS,
    SOURCE_COLOUR,
    colour_map,
    wall_colour,
)
from femwalk.view.dots import compose_dots
from femwalk.view.scene import Dots, Panel, Scene

DPI = 150
# The longer side of a panel, in inches, by the number of columns.
PANEL_SIDE = {1: 6.0, 2: 4.4}
SMALL_PANEL_SIDE = 3.5
LONG_PANEL_SIDE = 9.0
# Room in inches for the labels of axes, a colour bar, a title or the legend, and the least panel.
LEFT, BOTTOM, BAR, LINE, LEAST = 0.95, 0.55, 0.95, 0.35, 0.9
# PyVista draws at this multiple of the final resolution, which smooths the edges.
OVERSAMPLING = 1.5
# Round a map, as a share of its longer side.
MARGIN = 0.02
SOURCE_STYLE: dict[str, Any] = {
    "marker": "o", "s": 22, "c": SOURCE_COLOUR, "edgecolors": "black", "linewidths": 0.6,
    "label": "source", "zorder": 5,
}  # fmt: skip


LABEL_STYLE: dict[str, Any] = {
    "ha": "center", "va": "center", "fontsize": 8, "parse_math": False,
    "bbox": {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.85, "linewidth": 0},
}  # fmt: skip


def compose(scene: Scene | Dots, figure: Figure) -> None:
    """Draw `scene` on an empty figure."""
    if isinstance(scene, Dots):
        compose_dots(scene, figure)
        return
    if len(scene.extents) == 1:
        figure.set_size_inches(7, 4.2)
        figure.set_layout_engine("constrained")
        _curves(scene, figure.add_subplot())
    else:
        _panels(scene, figure)
    figure.set_dpi(DPI)
    if scene.heading:
        top = 1 - 0.08 / figure.get_figheight()
        figure.suptitle(scene.heading, y=top, fontsize=11, parse_math=False)


def _curves(scene: Scene, axes: Axes) -> None:
    x, tones = scene.points[:, 0], np.linspace(0.1, 0.8, len(scene.panels))
    for panel, colour in zip(scene.panels, colormaps["magma"](tones), strict=True):
        if panel.values is None:
            heights = np.abs(np.diff(x[scene.cells])).repeat(2, axis=1)
        elif panel.values.ndim == 2 or scene.on_cells:
            heights = panel.values.reshape(len(scene.cells), -1) * [1, 1]
        else:
            heights = panel.values[scene.cells]
        lines = np.stack([x[scene.cells], heights], axis=2)
        style: dict[str, Any] = {
            "colors": [colour],
            "label": panel.title or None,
            "capstyle": "round",
        }
        axes.add_collection(LineCollection(list(lines), **style))
    sources = [panel.sources[:, 0] for panel in scene.panels if panel.sources is not None]
    if sources:
        marked = np.unique(np.concatenate(sources))
        axes.scatter(marked, np.zeros(len(marked)), **SOURCE_STYLE)
    if scene.samples is not None and len(scene.samples):
        rug = scene.samples[:, 0], np.zeros(len(scene.samples))
        axes.scatter(*rug, marker="|", c=SAMPLE_COLOUR, linewidths=0.4, label="samples")
    traced = [panel.paths for panel in scene.panels if panel.paths is not None]
    if traced:  # on a line, paths climb with time
        paths, clock = max(traced, key=lambda each: each.shape[1]), axes.twinx()
        shares = np.broadcast_to(np.linspace(0, 1, paths.shape[1])[:, None], paths.shape)
        clock.add_collection(_lines(np.concatenate([paths, shares], axis=2)))
        clock.set(ylim=(0, 1), ylabel="share of the paths' time")
    axes.update_datalim([(x[0], 0)])
    axes.autoscale_view()
    axes.set_xlabel(scene.axis_names[0], parse_math=False)
    axes.set_ylabel(scene.label or "cell length", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize=9)


def _lines(paths: np.ndarray) -> LineCollection:
    few = len(paths) < 3 and paths.shape[1] < 2000
    width, opacity = (1.4, 1.0) if few else (0.5, 0.75 if len(paths) < 12 else 0.45)
    return LineCollection(list(paths), colors=PATH_COLOUR, lw=width, alpha=opacity, label="paths")


def _panels(scene: Scene, figure: Figure) -> None:
    from femwalk.view.render import render  # curves need no PyVista, which is slow to import

    rows, columns = scene.grid
    plane, solid = (
        len(scene.extents) == 2,
        scene.cells.shape[1] == 4 and scene.panels[0].levels is None,
    )
    shape = np.maximum(scene.extents, 1e-3) if plane else np.array([1, 0.85])
    side = (
        LONG_PANEL_SIDE
        if shape[1] < 0.15 and columns == 1
        else PANEL_SIDE.get(columns, SMALL_PANEL_SIDE)
    )
    pixels = np.maximum((shape * side * DPI * OVERSAMPLING).round(), 2)
    images = render(scene, (int(pixels[0]), int(pixels[1])))
    inches = (shape + 2 * MARGIN * plane) * side
    width, height = inches
    barred = not solid and scene.panels[0].values is not None
    slot = np.maximum(inches, LEAST) + np.array([BAR if barred else 0.1, LINE])
    corner = np.array([LEFT, BOTTOM + LINE]) if plane else np.array([0.1, LINE])
    page = corner + slot * [columns, rows] + np.array([0.25, LINE * bool(scene.heading) + 0.05])
    corner[0] += max(4.5 - page[0], 0) / 2  # the legend needs so much
    page[0] = max(page[0], 4.5)
    figure.set_size_inches(*page)
    for number, (panel, image) in enumerate(zip(scene.panels, images, strict=True)):
        place = (
            corner
            + slot * [number % columns, rows - 1 - number // columns]
            + np.maximum(LEAST - inches, 0) / 2
        )
        axes = figure.add_axes((*(place / page), *(inches / page)))
        axes.set_title(panel.title, fontsize=10, parse_math=False)
        if plane:
            _map(
                scene,
                panel,
                axes,
                image.pixels,
                number % columns == 0,
                number + columns >= len(images),
            )
        else:
            axes.imshow(image.pixels)
            if len(image.sources):
                axes.scatter(image.sources[:, 0], image.sources[:, 1], **SOURCE_STYLE)
            for name, spot in image.labels.items():
                axes.annotate(name, spot, **LABEL_STYLE)
            axes.set_axis_off()
        if barred:
            _colour_bar(scene, panel, axes, (width, height), (number + 1) % columns == 0)
    handles = figure.axes[0].get_legend_handles_labels()[0]
    if solid and scene.panels[0].values is not None:
        signed = any(panel.limits[0] < 0 for panel in scene.panels)
        whole = f"{scene.label.partition(' (')[0]}" + " (red above zero, blue below)" * signed
        for share, tone, opacity in SHELLS:
            colour = "grey" if signed else SEQUENTIAL(tone)
            label = f"{share:.0%} of {whole}" if share == SHELLS[0][0] else f"{share:.0%}"
            handles.append(Patch(color=colour, alpha=(1 + 2 * opacity) / 3, lw=0, label=label))
    if handles:
        figure.legend(handles=handles, loc="lower center", ncols=5, frameon=False, fontsize=9)


def _map(
    scene: Scene, panel: Panel, axes: Axes, image: np.ndarray, left: bool, bottom: bool
) -> None:
    (west, south), (east, north) = scene.bounds
    aspect = scene.scales[1] / scene.scales[0]
    axes.imshow(image, extent=(west, east, south, north), aspect=aspect, interpolation="hanning")
    if scene.cells.shape[1] == 3:
        axes.add_collection(
            LineCollection(list(scene.points[scene.walls]), colors=INK, linewidths=0.6, snap=False)
        )
    for number, (name, facets) in enumerate(
        scene.names.items() if scene.cells.shape[1] == 3 else ()
    ):
        lines = scene.points[facets]
        axes.add_collection(
            LineCollection(
                list(lines), colors=[wall_colour(number)], linewidths=3, capstyle="round"
            )
        )
        middles = lines.mean(axis=1)
        nearest = np.linalg.norm((middles - middles.mean(axis=0)) * scene.scales, axis=1).argmin()
        axes.annotate(name, middles[nearest], color=INK, annotation_clip=False, **LABEL_STYLE)
    if scene.borders is not None and len(scene.borders):
        borders = LineCollection(
            list(scene.borders), colors="#8a8a8a", linewidths=0.5, label="regions"
        )
        axes.add_collection(borders)
    if panel.paths is not None:
        axes.add_collection(_lines(panel.paths))
    if panel.sources is not None:
        axes.scatter(*panel.sources.T, **SOURCE_STYLE)
    if scene.samples is not None and len(scene.samples):
        x, y = scene.samples.T
        axes.scatter(x, y, s=1.5, c=SAMPLE_COLOUR, alpha=0.55, lw=0, label="samples")
    margin = MARGIN * (np.ptp(scene.bounds, axis=0) * scene.scales).max() / scene.scales
    axes.set(xlim=(west - margin[0], east + margin[0]), ylim=(south - margin[1], north + margin[1]))
    for axis, name, extent, shown in zip(
        (axes.xaxis, axes.yaxis), scene.axis_names, scene.extents, (bottom, left), strict=True
    ):
        axis.set_major_locator(
            MaxNLocator(
                max(1, round((5 if axis is axes.xaxis else 7) * extent)),
                steps=[1, 2, 5, 10],
                min_n_ticks=1 + (extent > 0.1),
            )
        )
        axis.set_label_text(name * shown, fontsize=9, parse_math=False)
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    axes.tick_params(labelsize=8, labelleft=left, labelbottom=bottom, color="grey")
    axes.spines[:].set_color("lightgrey")


def _colour_bar(
    scene: Scene, panel: Panel, axes: Axes, inches: tuple[float, float], labelled: bool
) -> None:
    width, height = inches
    share = max(0.8, 0.9 * LEAST / height)
    place = axes.inset_axes((1 + 0.1 / width, (1 - share) / 2, 0.11 / width, share))
    bar = axes.figure.colorbar(
        ScalarMappable(Normalize(*panel.limits), colour_map(panel)), cax=place, format="%.3g"
    )
    bar.locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    bar.outline.set_linewidth(0.4)
    place.tick_params(labelsize=8)
    if labelled:
        bar.set_label(scene.label, fontsize=9, parse_math=False)
