"""Arrows, evenly spread over a curve or a surface."""

from collections.abc import Callable, Iterator
from math import factorial
from typing import NamedTuple

import numpy as np

from femwalk.view.colours import INK, is_dark
from femwalk.view.scale import ceiling
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.layers import Layer

# A vector under this share of the ceiling gets no direction, which may be that of noise.
FAINT = 1e-3
# The least distance between arrows, as a share of the longest side, and the most arrows.
SPACING, MOST_ARROWS = 0.055, 900
# Evenly spread points are picked from so many random ones.
CANDIDATES = 12_000
# The longest arrow as a share of the spacing, and the shortest as a share of the longest.
LONGEST, SHORTEST = 1.15, 0.45
# An arrow of length 1 from tail to tip: the place along it, and the radius there.
ARROW = np.array([[-0.5, 0], [-0.5, 0.04], [0.08, 0.04], [0.08, 0.16], [0.5, 0]])
HEAD = np.array([[-0.5, 0], [-0.5, 0.33], [0.5, 0]])
SIDES = 8


class Flow(NamedTuple):
    """Placed `vectors`, the `top` length but for singularities, and the least that is drawn."""

    vectors: np.ndarray
    top: float
    least: float

    @classmethod
    def of(cls, scene: Scene, panel: Panel) -> "Flow":
        """That at the scene's nodes."""
        assert panel.vectors is not None
        top = ceiling(np.hypot.reduce(panel.vectors, axis=1), scene.volumes) or 1.0
        least = min(FAINT * top, panel.scale.low) if panel.scale.log else FAINT * top
        return cls(scene.placed_vectors(panel.vectors), top, least)


def measures(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The length, area or volume of each cell."""
    edges = points[cells[:, 1:]] - points[cells[:, :1]]
    return np.sqrt(np.abs(np.linalg.det(edges @ edges.swapaxes(1, 2)))) / factorial(edges.shape[1])


def spread(
    points: np.ndarray, cells: np.ndarray, most: int, spacing: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Spots at least `spacing` apart: their cells' nodes, their weights there, and the true gap.

    Each is the farthest from those before. They are the same in every frame of a film.
    """
    random, held = np.random.default_rng(0), np.cumsum(measures(points, cells))
    nodes = cells[np.searchsorted(held, held[-1] * random.random(CANDIDATES))]
    weights = random.dirichlet(np.ones(cells.shape[1]), CANDIDATES)
    spots = at_spots(points, nodes, weights)
    chosen, gaps = [0], np.linalg.norm(spots - spots[0], axis=1)
    while len(chosen) < most and gaps.max() > spacing:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(spots - spots[chosen[-1]], axis=1))
    return nodes[chosen], weights[chosen], max(spacing, float(gaps.max()))


def at_spots(rows: np.ndarray, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`rows`, one for each node, at the spots of `spread`."""
    return np.einsum("mk,mkx->mx", weights, rows[nodes])


def arrows_on(
    scene: Scene,
    panel: Panel,
    flow: Flow,
    points: np.ndarray,
    cells: np.ndarray,
    hidden: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Iterator[Layer]:
    """Arrows on these cells, longer where the colour is stronger, and clear of what is `hidden`."""
    nodes, weights, gap = spread(points, cells, MOST_ARROWS, SPACING / max(scene.style.zoom, 1))
    spots, vectors = at_spots(points, nodes, weights), at_spots(flow.vectors, nodes, weights)
    sizes = np.hypot.reduce(vectors, axis=1)
    if not (kept := sizes > flow.least).any():
        return
    nodes, spots, vectors, sizes = nodes[kept], spots[kept], vectors[kept], sizes[kept]
    top = panel.scale.high if panel.scale.high > 0 else flow.top
    shares = panel.scale.tones(sizes) if panel.scale.log else np.minimum(sizes / top, 1)
    lengths = gap * LONGEST * (SHORTEST + (1 - SHORTEST) * shares)[:, None]
    steps = vectors / sizes[:, None] * lengths
    if hidden is not None:
        normals = np.cross(*(points[nodes[:, k]] - points[nodes[:, 0]] for k in (1, 2)))
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        normals[hidden(spots + normals * gap / 100)] *= -1
        spots = spots + normals * np.abs((normals * steps).sum(axis=1, keepdims=True)) / 2
    dark = is_dark(scene, panel, sizes) & (cells.shape[1] == 3)  # a curve has paper round it
    for colour, chosen in ((INK, ~dark), ("white", dark)):
        if chosen.any():
            yield Layer(*glyphs(spots[chosen], steps[chosen], ARROW), colour=colour)


def glyphs(
    middles: np.ndarray, steps: np.ndarray, outline: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points and triangles of an `outline`, turned about each of `steps` and as long as it."""
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    across = np.cross(steps, np.eye(3)[np.abs(steps).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    frames = np.stack([steps, across * lengths, np.cross(steps, across)], axis=1)
    angles, (along, radii) = np.arange(SIDES) * 2 * np.pi / SIDES, outline.T[..., None]
    shape = np.stack([along + 0 * angles, radii * np.cos(angles), radii * np.sin(angles)], axis=2)
    rings = np.arange(shape.size // 3).reshape(-1, SIDES)
    turned = np.roll(rings, -1, axis=1)
    quads = np.stack([rings[:-1], turned[:-1], turned[1:], rings[1:]], axis=2)
    faces = quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    points = middles[:, None] + shape.reshape(-1, 3) @ frames
    cells = faces + rings.size * np.arange(len(middles))[:, None, None]
    return points.reshape(-1, 3), cells.reshape(-1, 3)
