"""A plane mesh on a page: outlines, markers and axes, and the image of a bare one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation
from scipy.spatial import KDTree

from femwalk.view import colours
from femwalk.view.page.tags import Tag, draw_tags
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.contents import directions
from femwalk.view.spatial.layers import apart

# Round a map, as a share of its longer side.
MARGIN = 0.02
# A map of fewer inches has fewer ticks.
ROOMY = 3.5
DPI = 100
# In points, the width of a streamline on a map that is roomy.
STREAMLINE = 0.7
# A region is named where it has this share of its greatest depth, …
DEEP = 0.8
# … or beside that, if the depth is under this share of the map.
THIN = 0.03


def draw_map(
    scene: Scene, panel: Panel, axes: Axes, image: np.ndarray, left: bool, bottom: bool
) -> None:
    """Put `image` on `axes`, with labels on the `left` and at the `bottom` if asked."""
    (west, south), (east, north) = scene.bounds
    if scene.cells.shape[1] == 3:
        axes.imshow(image, extent=(west, east, south, north), interpolation="hanning")
    draw_marks(scene, panel, axes)
    margin = MARGIN * (np.ptp(scene.bounds, axis=0) * scene.scales).max() / scene.scales
    axes.set(xlim=(west - margin[0], east + margin[0]), ylim=(south - margin[1], north + margin[1]))
    sides = (axes.xaxis, axes.yaxis), scene.axis_names, scene.extents, (bottom, left)
    for axis, name, extent, shown in zip(*sides, strict=True):
        most = max(1, round((5 if axis is axes.xaxis else 7) * extent * _room(axes)))
        fewest = 1 + (extent > 0.1)
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=fewest))
        axis.set_label_text(name * shown, fontsize=9, parse_math=False)
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    axes.tick_params(labelsize=8, labelleft=left, labelbottom=bottom, color="grey")
    axes.spines[:].set_color("lightgrey")
    axes.axis(scene.boxed)
    draw_tags(axes, list(tags_of(scene)))


def _joined(ends: np.ndarray) -> np.ndarray:
    """Segments as one line with gaps, which is far quicker to build and to draw."""
    return np.pad(ends, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(1, -1, 2)


def _room(axes: Axes) -> float:
    return float(min(1, max(axes.bbox.size) / axes.figure.dpi / ROOMY))


def draw_marks(scene: Scene, panel: Panel, axes: Axes) -> None:
    """What lies over a map's colours: walls, paths, points and directions."""

    def lines(ends: np.ndarray, colour: Any, width: float, **look: Any) -> LineCollection:
        axes.add_collection(drawn := LineCollection(list(ends), colors=colour, lw=width, **look))
        return drawn

    if scene.cells.shape[1] == 3:
        lines(_joined(scene.points[scene.walls]), colours.INK, 0.6, snap=False)
        for number, facets in enumerate(scene.names.values()):
            lines(scene.points[facets], [colours.wall_colour(number)], 3, capstyle="round")
    else:  # a curve has no area for an image to fill
        lines(scene.points[scene.cells], colours.BORDER_COLOUR, 4.2)
        curve = lines(scene.points[scene.cells], colours.INK, 3, capstyle="round")
        for number, rows in enumerate(scene.regions.values()):
            lines(scene.points[scene.cells[rows]], [colours.region_colour(scene, number)], 3)
        if panel.values is not None:
            tones = panel.scale.tones(panel.values)
            corners = tones if scene.on_cells or tones.ndim == 2 else tones[scene.cells]
            palette = colours.colour_map(scene, panel).with_extremes(bad=colours.NO_VALUE)
            curve.set_color(palette(corners.reshape(len(scene.cells), -1).mean(axis=1)))
    axes.set_aspect(scene.scales[1] / scene.scales[0])
    if scene.borders is not None and len(scene.borders):
        lines(_joined(scene.borders), colours.BORDER_COLOUR, 0.5, label="regions")
    if panel.paths is not None:
        axes.add_collection(colours.path_lines(panel.paths))
    if panel.sources is not None:
        axes.scatter(*panel.sources.T, **colours.SOURCE_STYLE)
    if scene.samples is not None and len(scene.samples):
        x, y = scene.samples.T
        axes.scatter(x, y, s=1.5, c=colours.SAMPLE_COLOUR, alpha=0.55, lw=0)
    for layer in directions(scene, panel):
        corners = scene.unplaced(layer.points)[layer.cells, :2]
        if layer.cells.shape[1] == 2:
            lines(corners, layer.colour, STREAMLINE * _room(axes), capstyle="round", snap=False)
        else:
            axes.add_collection(PolyCollection(list(corners), fc=layer.colour, lw=0, zorder=2))


def tags_of(scene: Scene) -> Iterator[Tag]:
    """Walls are named at their middles, and regions where they are widest."""
    for number, (name, facets) in enumerate(scene.names.items()):
        yield Tag(name, scene.middle_of(facets), colours.wall_colour(number), True)
    shown, points = np.full(len(scene.cells), -1), scene.placed_points
    for number, rows in _largest_first(scene):
        shown[rows] = number
    for number, (name, rows) in enumerate(scene.regions.items()):
        own = np.flatnonzero(shown == number)
        cells = scene.cells[own if len(own) else rows]
        rim = np.r_[scene.cells[shown != number].ravel(), scene.walls.ravel()]
        centres = points[cells].mean(axis=1)
        depths = np.minimum(KDTree(points[np.unique(rim)]).query(centres)[0], 1)
        spot = scene.middle_of(cells[depths > DEEP * depths.max()])
        colour = colours.wall_colour(len(scene.names) + number)
        yield Tag(name, spot, colour, depths.max() < THIN or cells.shape[1] < 3, not len(own))


def _largest_first(scene: Scene) -> list[tuple[int, np.ndarray]]:
    """The regions with their numbers, in the order that they are painted."""
    return sorted(enumerate(scene.regions.values()), key=lambda each: -len(each[1]))


def paint(scene: Scene, panel: Panel, axes: Axes, points: np.ndarray) -> None:
    """The colours of triangles whose nodes are drawn at `points`."""
    cells = scene.cells
    values = None if panel.values is None else panel.scale.tones(panel.values)
    palette = colours.colour_map(scene, panel).with_extremes(bad=colours.NO_VALUE)
    if values is None:
        bare = Triangulation(points[:, 0], points[:, 1], cells)
        plain = ListedColormap([colours.MESH_COLOUR])
        axes.tripcolor(bare, facecolors=np.zeros(len(cells)), cmap=plain)
        for number, rows in _largest_first(scene):
            part = Triangulation(points[:, 0], points[:, 1], cells[rows])
            colour = ListedColormap([colours.region_colour(scene, number)])
            axes.tripcolor(part, facecolors=np.zeros(len(rows)), cmap=colour)
        if scene.edges:
            axes.triplot(bare, color=colours.INK, linewidth=0.6)
    else:
        if scene.on_cells or values.ndim == 2:
            points, cells, values = apart(points, cells, values)
        triangles = Triangulation(points[:, 0], points[:, 1], cells)
        axes.tripcolor(triangles, values, shading="gouraud", cmap=palette, clim=(0, 1))


def rasterise(scene: Scene, panel: Panel, size: tuple[int, int]) -> np.ndarray:
    """The `size` pixels of the mesh's bounding box."""
    figure = Figure(figsize=(size[0] / DPI, size[1] / DPI), dpi=DPI)
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0, 0, 1, 1))
    paint(scene, panel, axes, scene.placed_points[:, :2])
    (west, south), (east, north) = scene.placed(scene.bounds)[:, :2]
    axes.set(xlim=(west, max(east, west + 1e-9)), ylim=(south, max(north, south + 1e-9)))
    axes.set_axis_off()
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
