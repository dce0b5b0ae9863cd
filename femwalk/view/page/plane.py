"""What a page adds to a plane mesh's image: outlines, marks and axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from femwalk.view import colours
from femwalk.view.scene import Panel, Scene

# Round a map, as a share of its longer side.
MARGIN = 0.02
# A map of fewer inches has fewer ticks.
ROOMY = 3.5


def draw_map(
    scene: Scene, panel: Panel, axes: Axes, image: np.ndarray, left: bool, bottom: bool
) -> None:
    """Put `image` on `axes`, with labels on the `left` and at the `bottom` if asked."""
    (west, south), (east, north) = scene.bounds
    aspect = scene.scales[1] / scene.scales[0]
    if scene.cells.shape[1] == 3:
        axes.imshow(image, extent=(west, east, south, north), interpolation="hanning")
    else:  # a curve has no area for an image to fill
        edge = LineCollection(list(scene.points[scene.cells]), colors=colours.BORDER_COLOUR, lw=4.2)
        axes.add_collection(edge)
        axes.add_collection(_curve(scene, panel))
    axes.set_aspect(aspect)
    if scene.cells.shape[1] == 3:
        axes.add_collection(
            LineCollection(
                list(scene.points[scene.walls]), colors=colours.INK, linewidths=0.6, snap=False
            )
        )
    for number, (name, facets) in enumerate(
        scene.names.items() if scene.cells.shape[1] == 3 else ()
    ):
        lines = scene.points[facets]
        colour = [colours.wall_colour(number)]
        axes.add_collection(LineCollection(list(lines), colors=colour, lw=3, capstyle="round"))
        middles = lines.mean(axis=1)
        nearest = np.linalg.norm((middles - middles.mean(axis=0)) * scene.scales, axis=1).argmin()
        axes.annotate(
            name, middles[nearest], color=colours.INK, annotation_clip=False, **colours.LABEL_STYLE
        )
    if scene.borders is not None and len(scene.borders):
        borders = LineCollection(
            list(scene.borders), colors=colours.BORDER_COLOUR, linewidths=0.5, label="regions"
        )
        axes.add_collection(borders)
    if panel.paths is not None:
        axes.add_collection(colours.path_lines(panel.paths))
    if panel.sources is not None:
        axes.scatter(*panel.sources.T, **colours.SOURCE_STYLE)
    if scene.samples is not None and len(scene.samples):
        x, y = scene.samples.T
        axes.scatter(x, y, s=1.5, c=colours.SAMPLE_COLOUR, alpha=0.55, lw=0)
    margin = MARGIN * (np.ptp(scene.bounds, axis=0) * scene.scales).max() / scene.scales
    axes.set(xlim=(west - margin[0], east + margin[0]), ylim=(south - margin[1], north + margin[1]))
    room = min(1, max(axes.bbox.size) / axes.figure.dpi / ROOMY)
    for axis, name, extent, shown in zip(
        (axes.xaxis, axes.yaxis), scene.axis_names, scene.extents, (bottom, left), strict=True
    ):
        most = max(1, round((5 if axis is axes.xaxis else 7) * extent * room))
        fewest = 1 + (extent > 0.1)
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=fewest))
        axis.set_label_text(name * shown, fontsize=9, parse_math=False)
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    axes.tick_params(labelsize=8, labelleft=left, labelbottom=bottom, color="grey")
    axes.spines[:].set_color("lightgrey")
    axes.axis(scene.boxed)


def _curve(scene: Scene, panel: Panel) -> LineCollection:
    lines = LineCollection(
        list(scene.points[scene.cells]), colors=colours.INK, lw=3, capstyle="round"
    )
    if panel.values is not None:
        tones = panel.scale.tones(panel.values)
        corners = tones if scene.on_cells or tones.ndim == 2 else tones[scene.cells]
        means = corners.reshape(len(scene.cells), -1).mean(axis=1)
        lines.set_color(colours.colour_map(scene, panel).with_extremes(bad=colours.NO_VALUE)(means))
    return lines
