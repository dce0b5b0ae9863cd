"""The colours of a field in the plane, pixel by pixel. It needs no OpenGL.

Tones are interpolated, and not colours, so each pixel has a colour of the bar.
"""

from typing import NamedTuple

import numpy as np

from femwalk.view import colours
from femwalk.view.scene import Panel, Scene

# In pixels: a centre this near to a triangle is in it.
ROUNDING = 1e-7


class Cover(NamedTuple):
    """The `pixels` that a mesh covers, their `cells`, and the `weights` of those cells' corners."""

    pixels: np.ndarray
    cells: np.ndarray
    weights: np.ndarray


def painted(scene: Scene, panels: list[Panel], size: tuple[int, int]) -> list[np.ndarray]:
    """For each of some `panels` with values, the `size` pixels of the mesh's bounding box."""
    (low, high), images = scene.bounds, []
    pixels, cells, weights = cover(
        (scene.points - low) / (high - low) * size - 0.5, scene.cells, size
    )
    nodes = scene.cells[cells].T
    for panel in panels:
        assert panel.values is not None
        tones = panel.scale.tones(panel.values).astype(np.float32)
        if scene.on_cells and tones.ndim == 1:
            tones = tones[cells]
        else:
            tones = np.einsum(
                "km,km->m", weights, tones[cells].T if tones.ndim == 2 else tones[nodes]
            )
        palette = colours.colour_map(scene, panel).with_extremes(bad=colours.NO_VALUE)
        image = np.full((size[0] * size[1], 4), 255, np.uint8)
        image[pixels] = palette(tones.clip(0, 1), bytes=True)
        images.append(image.reshape(size[1], size[0], 4)[::-1])
    return images


def cover(points: np.ndarray, cells: np.ndarray, size: tuple[int, int]) -> Cover:
    """Of triangles whose `points` count in pixels from the first one's centre, row by row."""
    x, y = points[cells.T].transpose(2, 0, 1)
    # A corner's weight is a x + b y + c.
    a, b = np.roll(y, -1, 0) - np.roll(y, -2, 0), np.roll(x, -2, 0) - np.roll(x, -1, 0)
    areas = (a * x).sum(axis=0)
    a, b = (each / np.where(areas, areas, np.nan) for each in (a, b))
    c = 1 - a * x - b * y
    owners, rows = _between(y.min(axis=0), np.where(areas, y.max(axis=0), -1), size[1])
    slopes, starts = a[:, owners], b[:, owners] * rows + c[:, owners]
    ends = -starts / np.where(slopes, slopes, 1)
    left, right = np.where(slopes > 0, ends, -1).max(0), np.where(slopes < 0, ends, size[0]).min(0)
    runs, columns = _between(left, right, size[0])
    weights = slopes[:, runs] * columns + starts[:, runs]
    return Cover(rows[runs] * size[0] + columns, owners[runs], weights.astype(np.float32))


def _between(low: np.ndarray, high: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each whole number below `count` in each range, after the number of that range."""
    first = np.clip(np.ceil(low - ROUNDING), 0, count).astype(int)
    counts = np.maximum(np.clip(np.floor(high + ROUNDING) + 1, 0, count).astype(int) - first, 0)
    owners = np.arange(len(low)).repeat(counts)
    return owners, np.arange(len(owners)) + (first - np.cumsum(counts) + counts)[owners]
