"""Panels of a plane mesh as Matplotlib draws them, for a machine with no OpenGL."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from femwalk.view.colours import INK, MESH_COLOUR, colour_map
from femwalk.view.scene import Panel, Scene

DPI = 100


def rasterise(scene: Scene, panel: Panel, size: tuple[int, int]) -> np.ndarray:
    """The `size` pixels of the mesh's bounding box."""
    figure = Figure(figsize=(size[0] / DPI, size[1] / DPI), dpi=DPI)
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0, 0, 1, 1))
    points, cells, values = scene.placed(scene.points)[:, :2], scene.cells, panel.values
    if cells.shape[1] == 2:
        lines = LineCollection(list(points[cells]), colors=INK, linewidths=4, capstyle="round")
        if values is not None:
            corners = values if scene.on_cells or values.ndim == 2 else values[cells]
            means = corners.reshape(len(cells), -1).mean(axis=1)
            lines.set(array=means, cmap=colour_map(panel), clim=panel.limits, color=None)
        axes.add_collection(lines)
    elif values is None:
        for_edges = Triangulation(points[:, 0], points[:, 1], cells)
        axes.tripcolor(
            for_edges, facecolors=np.zeros(len(cells)), cmap=ListedColormap([MESH_COLOUR])
        )
        axes.triplot(for_edges, color=INK, linewidth=0.6)
    else:
        if scene.on_cells or values.ndim == 2:  # each cell gets corners of its own
            values = (values.reshape(len(cells), -1) * np.ones(3)).ravel()
            points, cells = points[cells.ravel()], np.arange(cells.size).reshape(-1, 3)
        triangles = Triangulation(points[:, 0], points[:, 1], cells)
        shown = np.clip(values, *panel.limits)
        axes.tripcolor(
            triangles, shown, shading="gouraud", cmap=colour_map(panel), clim=panel.limits
        )
    (west, south), (east, north) = scene.placed(scene.bounds)[:, :2]
    axes.set(xlim=(west, max(east, west + 1e-9)), ylim=(south, max(north, south + 1e-9)))
    axes.set_axis_off()
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
