"""Panels of a plane mesh as Matplotlib draws them, for a machine with no OpenGL."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from femwalk.view.colours import INK, MESH_COLOUR, NO_VALUE, colour_map
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.layers import apart

DPI = 100


def rasterise(scene: Scene, panel: Panel, size: tuple[int, int]) -> np.ndarray:
    """The `size` pixels of the mesh's bounding box."""
    figure = Figure(figsize=(size[0] / DPI, size[1] / DPI), dpi=DPI)
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0, 0, 1, 1))
    points, cells = scene.placed_points[:, :2], scene.cells
    values = None if panel.values is None else panel.scale.tones(panel.values)
    colours = colour_map(scene, panel).with_extremes(bad=NO_VALUE)
    if values is None:
        for_edges = Triangulation(points[:, 0], points[:, 1], cells)
        axes.tripcolor(
            for_edges, facecolors=np.zeros(len(cells)), cmap=ListedColormap([MESH_COLOUR])
        )
        axes.triplot(for_edges, color=INK, linewidth=0.6)
    else:
        if scene.on_cells or values.ndim == 2:
            points, cells, values = apart(points, cells, values)
        triangles = Triangulation(points[:, 0], points[:, 1], cells)
        axes.tripcolor(triangles, values, shading="gouraud", cmap=colours, clim=(0, 1))
    (west, south), (east, north) = scene.placed(scene.bounds)[:, :2]
    axes.set(xlim=(west, max(east, west + 1e-9)), ylim=(south, max(north, south + 1e-9)))
    axes.set_axis_off()
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
