"""Rows of a table as coloured dots, over the shape that they lie in."""

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from femwalk.view.colours import INK, wall_colour
from femwalk.view.scene import Dots

MOST_IN_LEGEND, LONGEST_NAME = 20, 28
# Ringed dots show a few given labels. More would hide the rest.
MOST_RINGED = 200
# True proportions are kept up to this ratio of the sides.
THINNEST = 20


def compose_dots(dots: Dots, figure: Figure) -> None:
    figure.set_size_inches(7.5, 5.6)
    figure.set_layout_engine("compressed", w_pad=0.15)
    axes, (x, y) = figure.add_subplot(), dots.points.T
    size = float(np.clip(12_000 / len(x), 1.5, 30))
    if dots.ground is not None:
        ground = dots.ground
        if dots.zones is not None and dots.names is not None:
            pale = [0.25 * np.array(wall_colour(n)) + 0.75 for n in range(len(dots.names))]
            axes.tripcolor(
                Triangulation(ground.points[:, 0], ground.points[:, 1], ground.cells),
                facecolors=np.ma.masked_less(dots.zones, 0),
                cmap=ListedColormap(pale),
                clim=(-0.5, len(pale) - 0.5),
                rasterized=True,
            )
        axes.add_collection(LineCollection(list(ground.points[ground.walls]), colors=INK, lw=0.6))
    if dots.names is None:
        shown = axes.scatter(x, y, size, dots.values, cmap=colormaps["viridis"], linewidths=0)
        bar = figure.colorbar(shown, ax=axes, shrink=0.8, aspect=30)
        bar.set_label(dots.label, parse_math=False)
    else:
        colours = np.array([*map(wall_colour, range(len(dots.names))), (0.6, 0.6, 0.6)])
        axes.scatter(x, y, size, colours[dots.values], linewidths=0)
        count = len(dots.names)
        names = [name[:LONGEST_NAME] or "(none)" for name in dots.names[:MOST_IN_LEGEND]]
        handles = [axes.scatter([], [], 30, color=colour) for colour in colours[: len(names)]]
        if dots.ringed is not None and 0 < dots.ringed.sum() <= MOST_RINGED:
            ring = dots.ringed
            axes.scatter(x[ring], y[ring], 60, colours[dots.values[ring]], edgecolors="black")
            handles.append(axes.scatter([], [], 60, color="white", edgecolors="black"))
            names.append("labelled")
        title = dots.label + f" ({MOST_IN_LEGEND} of {count:,})" * (count > MOST_IN_LEGEND)
        legend = axes.legend(
            handles, names, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
    if dots.aspect and np.ptp(x) / THINNEST < np.ptp(y) * dots.aspect < np.ptp(x) * THINNEST:
        axes.set_aspect(dots.aspect, "box" if dots.ground is not None else "datalim")
    axes.set_xlabel(dots.axis_names[0], parse_math=False)
    axes.set_ylabel(dots.axis_names[1], parse_math=False)
    axes.set_title(dots.title, parse_math=False)
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    axes.locator_params(nbins=6)
    axes.spines[["top", "right"]].set_visible(False)
