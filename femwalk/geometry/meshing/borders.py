"""Nodes along the borders of a plane shape, spaced to suit the mesh size.

Corners and junctions are kept. Detail finer than the mesh is dropped, but never so that a channel
closes, an isthmus opens or an island goes. Everything here is in a chart's coordinates.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from femwalk.errors import FemwalkError
from femwalk.geometry.cells.bends import moments
from femwalk.geometry.frame import Chart
from femwalk.geometry.meshing.sizing import Following
from femwalk.geometry.shapes.outline import Outline

# How far a border may move: as a share of the local mesh size, …
SHARE_OF_SIZE = 1 / 8
# … of the width of its ring, which leaves a circle 16 sides at least, …
SHARE_OF_RING = 0.0125
# … and of the gap to any other stretch of border.
SHARE_OF_GAP = 1 / 4
# A sharper turn than this, in radians, is a corner and not part of a curve.
CORNER = np.radians(1)
# Borders nearer than this are one border.
SAME_BORDER = 2.0**-30
# Sizes are sampled along a border at steps of at most this, and of half the size.
COARSEST_SAMPLING = 1 / 256

# A chord's bend is fitted to so many points of its arc.
BEND_POINTS = 24

SizeFunction = Callable[[np.ndarray], np.ndarray]


class Traced(NamedTuple):
    """`faces`, each of whose sides is one mesh edge.

    The sides have the `ends` `(m, 2, 2)`, and their Lagrange nodes lie on the borders after their
    `shifts`. Those that are `rough` cut a corner off.
    """

    faces: list[shapely.Polygon]
    ends: np.ndarray
    shifts: np.ndarray
    rough: np.ndarray


def traced_in(
    chart: Chart, outlines: Sequence[Outline], size: SizeFunction, following: Following
) -> Traced:
    """The faces into which the other `outlines` cut the first."""
    polygons, *inner = (shapely.transform(each.polygons, chart.forward) for each in outlines)
    slack = max(each.slack for each in outlines) * chart.factors.max()
    arcs, on_wall = _arcs(polygons, inner)
    lines = _Polylines(arcs, size, following, slack)
    chords, arc, spans = lines.chords()
    faces = shapely.get_parts(shapely.polygonize(chords))
    # A face is part of the shape if a ray from it crosses the wall an odd number of times.
    walls = chords[on_wall[arc]]
    starts = shapely.get_coordinates(shapely.point_on_surface(faces))
    rays = shapely.linestrings(np.stack([starts, starts + np.array([2, 1e-7 * np.pi])], axis=1))
    crossing = shapely.STRtree(walls).query(rays, predicate="intersects")[0]
    faces = faces[np.bincount(crossing, minlength=len(faces)) % 2 == 1]
    return Traced(list(faces), *lines.bends(spans))


def count_corners(outline: Outline, chart: Chart, following: Following) -> int:
    """How many vertices a mesh needs, to keep every corner of `outline`."""
    points = (shapely.get_coordinates(outline.polygons) - chart.origin[:2]) * chart.factors[:2]
    return int(_corners_and_bulges(points, following, outline.slack * chart.factors.max())[0].sum())


def _corners_and_bulges(
    points: np.ndarray, following: Following, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which vertices of a polyline are corners, and how far left of each step its circle runs."""
    steps = np.diff(points, axis=0) @ [1, 1j]
    turns = np.pad(np.angle(steps[1:] * steps[:-1].conj()), 1, constant_values=np.pi)
    bulges = -np.abs(steps) / 8 * np.where(abs(turns[:-1]) < abs(turns[1:]), turns[:-1], turns[1:])
    circular = np.abs(bulges) <= 1.05 * slack
    # A slight turn between long steps is a corner too, where curves are to be followed closely.
    lengths = np.pad(np.abs(steps) * ~circular, 1)
    bumps = np.abs(turns) * np.maximum(lengths[:-1], lengths[1:]) / 8
    return (np.abs(turns) > CORNER) | (bumps > following.smoothed), bulges * circular


def even_steps(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The positions that split each stretch evenly into steps about 1 long, ends left out."""
    # The 0.1 keeps a stretch of just n steps, give or take rounding, from getting n + 1.
    parts = np.maximum(np.ceil(end - start - 0.1 * np.pi / 3), 1).astype(int)
    stretch = np.repeat(np.arange(len(parts)), parts - 1)
    step = np.arange(len(stretch)) - (np.cumsum(parts - 1) - parts)[stretch]
    return start[stretch] + (end - start)[stretch] * step / parts[stretch]


def sample_sizes(
    points: np.ndarray, joined: np.ndarray, size: SizeFunction
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add points along the `joined` steps of a polyline, until `size` is resolved.

    Returns the points, their positions along the line counted in mesh edges, and which of them
    were given. A step that is not joined counts as one edge.
    """
    sizes, given = size(points), np.ones(len(points), bool)
    while True:
        lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
        limit = np.minimum(np.minimum(sizes[:-1], sizes[1:]) / 2, COARSEST_SAMPLING)
        long = np.flatnonzero(joined & (lengths > 1.001 * limit))
        if not len(long):
            steps = np.where(joined, lengths * (1 / sizes[:-1] + 1 / sizes[1:]) / 2, 1)
            return points, np.r_[0, np.cumsum(steps)], given
        middles = (points[long] + points[long + 1]) / 2
        points = np.insert(points, long + 1, middles, axis=0)
        sizes = np.insert(sizes, long + 1, size(middles))
        given, joined = np.insert(given, long + 1, False), np.insert(joined, long + 1, True)


def _arcs(polygons: shapely.Geometry, inner: Sequence[shapely.Geometry]) -> tuple[np.ndarray, ...]:
    """The borders, cut where they meet, and which of those arcs are walls."""
    if inner:  # so that snapping the lines below cannot merge two stretches of the wall
        polygons = shapely.set_precision(shapely.set_precision(polygons, SAME_BORDER), 0)
    wall = polygons.boundary
    if inner:
        # Rounding may leave an inner border a hair from the wall or another border it lies on.
        lines = shapely.union_all([wall, *(each.boundary for each in inner)], grid_size=SAME_BORDER)
    arcs = shapely.get_parts(shapely.line_merge(lines if inner else shapely.node(wall)))
    probes = shapely.line_interpolate_point(arcs[:, None], [0.21, 0.5, 0.83], normalized=True)
    shapely.prepare(wall)
    on_wall = shapely.dwithin(wall, probes, 2 * SAME_BORDER).all(axis=1)
    kept = on_wall | shapely.intersects(polygons, probes[:, 1])
    return arcs[kept], on_wall[kept]


class _Polylines:
    """Arcs laid end to end on one axis, which counts in mesh edges. A node is a position on it."""

    def __init__(
        self, arcs: np.ndarray, size: SizeFunction, following: Following, slack: float
    ) -> None:
        points, arc = shapely.get_coordinates(arcs, return_index=True)
        dense, positions, given = sample_sizes(points, np.diff(arc) == 0, size)
        self._following = following
        self._sharp, self._bulges = _corners_and_bulges(points, following, slack)
        self._dense, self._positions = dense, positions
        self.points, self.at, self.arc = points, positions[given], arc
        self.ends = np.diff(arc, prepend=-1).astype(bool) | np.diff(arc, append=-1).astype(bool)
        self.closed = shapely.is_closed(arcs)
        self.lengths = np.diff(self.at[self.ends].reshape(-1, 2))[:, 0]
        widths = np.full(len(arcs), np.inf)
        for number in np.flatnonzero(self.closed):
            widths[number] = 4 * shapely.Polygon(arcs[number].coords).area / arcs[number].length
        self.tolerance = np.minimum(SHARE_OF_SIZE * size(points), SHARE_OF_RING * widths[arc])
        self.tolerance *= following.coarseness

    def _place(self, nodes: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(nodes, self._positions, axis) for axis in self._dense.T], axis=1)

    def _corners(self) -> np.ndarray:
        """The ends of arcs, and the corners that are not crowded by others."""
        sharp = np.flatnonzero(self.ends | self._sharp)
        least = 0 if self._following.cornered else 0.499 * self._following.coarseness
        roomy = np.diff(self.at[sharp], prepend=-np.inf, append=np.inf) > least
        return self.at[sharp[self.ends[sharp] | (roomy[:-1] & roomy[1:])]]

    def _strays(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each chord, its furthest vertex and how far off that is; −1 and 0 if it has none."""
        chord = np.minimum(np.searchsorted(nodes, self.at, side="right") - 1, len(nodes) - 2)
        placed, points = (each.view(complex)[:, 0] for each in (self._place(nodes), self.points))
        offset, along = points - placed[chord], np.diff(placed)[chord]
        share = (offset * along.conj()).real / np.maximum((along * along.conj()).real, 1e-300)
        gaps = np.abs(offset - np.clip(share, 0, 1) * along)
        furthest, largest = np.full(len(nodes) - 1, -1), np.zeros(len(nodes) - 1)
        np.maximum.at(largest, chord, gaps)
        # Near ties go to the last vertex, so that rounding in the input does not decide them.
        tied = np.flatnonzero((gaps >= largest[chord] * (1 - 1e-5)) & (gaps > 1e-14))
        np.maximum.at(furthest, chord[tied], tied)
        return furthest, np.where(furthest >= 0, largest, 0)

    def _straightened(self, nodes: np.ndarray, slack: float) -> np.ndarray:
        """`nodes`, with vertices added until none is too far from its chord (Douglas–Peucker)."""
        while True:
            furthest, gaps = self._strays(nodes)
            far = furthest[gaps > slack * self.tolerance[furthest]]
            if not len(far):
                return nodes
            nodes = np.union1d(nodes, self.at[far])

    def _arc_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.arc[np.searchsorted(self.at, nodes, side="right") - 1]

    def bends(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ends of the chords with these `spans`, their nodes' shifts, and which are rough."""
        corners, order = self.at[self._sharp], self._following.bends
        rough = np.searchsorted(corners, spans[:, 1]) > np.searchsorted(
            corners, spans[:, 0], "right"
        )
        steps, ends = np.diff(self.points, axis=0), self._place(spans.ravel()).reshape(-1, 2, 2)
        lengths = np.maximum(np.linalg.norm(steps, axis=1), 1e-300)
        along = np.r_[0, np.cumsum(lengths)]
        walked = np.r_[0, np.cumsum(np.linalg.norm(np.diff(self._dense, axis=0), axis=1))]
        places, values, fit = moments(1, order, BEND_POINTS)
        places = np.vstack([np.eye(2), places])
        distances = np.interp(spans, self._positions, walked) @ places.T
        step = np.clip(np.searchsorted(along, distances) - 1, 0, len(steps) - 1)
        shares = (distances - along[step]) / lengths[step]
        rises = 4 * shares * (1 - shares) * (self._bulges / lengths)[step]
        true = self.points[step] + shares[..., None] * steps[step]
        gaps = true + rises[..., None] * steps[step][..., ::-1] * [-1, 1] - places @ ends
        shifts = np.empty((len(ends), order + 1, 2))
        shifts[:, [0, -1]] = gaps[:, :2]
        shifts[:, 1:-1] = fit @ (gaps[:, 2:] - values[:, [0, -1]] @ gaps[:, :2])
        # A rough chord gets the parabola with its area, and a straight one no rounding.
        normals = (ends[:, 1] - ends[:, 0])[:, None, ::-1] * [-1, 1]
        heights = (moments(1, 2, BEND_POINTS)[2] @ gaps[:, 2:] * normals).sum(axis=2, keepdims=True)
        parabola = 4 * (nodes := np.linspace(0, 1, order + 1)[:, None]) * (1 - nodes)
        heights /= np.square(normals).sum(axis=2, keepdims=True)
        shifts[rough] = (parabola * heights * normals)[rough]
        shifts[np.abs(shifts).max(axis=(1, 2)) < 4 * SAME_BORDER] = 0
        return ends, shifts, rough

    def chords(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mesh edges along the arcs, as line strings, and the arc and the span of each."""
        nodes = self._straightened(self._corners(), 1)
        nodes = np.union1d(nodes, even_steps(nodes[:-1], nodes[1:]))
        nodes = self._straightened(nodes, 2)
        for _ in range(len(self.at)):
            placed, arc = self._place(nodes), self._arc_of(nodes)
            real = np.flatnonzero(arc[:-1] == arc[1:])
            ends = np.stack([placed[real], placed[real + 1]], axis=1)
            chords = shapely.linestrings(ends)
            furthest, gaps = self._strays(nodes)
            crowded = self._crowded(chords, ends, gaps[real], nodes[real], nodes[real + 1])
            if not len(crowded):
                return chords, arc[real], np.c_[nodes[real], nodes[real + 1]]
            nodes = np.union1d(nodes, self.at[furthest[real[crowded]]])
        raise FemwalkError("the outline could not be simplified.")

    def _crowded(
        self,
        chords: np.ndarray,
        ends: np.ndarray,
        gaps: np.ndarray,
        start: np.ndarray,
        stop: np.ndarray,
    ) -> np.ndarray:
        """The chords that stray too far from their arc, given how near another chord passes."""
        moved = np.flatnonzero(gaps)
        tree = shapely.STRtree(chords)
        a, b = tree.query(chords[moved], "dwithin", distance=gaps[moved] / SHARE_OF_GAP)
        a = moved[a]
        shared = (ends[a, :, None] == ends[b, None]).all(axis=3).sum(axis=(1, 2))
        # Chords that follow each other along one arc are near with no gap between them.
        arc = self._arc_of(start)
        between = np.maximum(start[a], start[b]) - np.minimum(stop[a], stop[b])
        around = self.lengths[arc[a]] - between - (stop - start)[a] - (stop - start)[b]
        between = np.where(self.closed[arc[a]], np.minimum(between, around), between)
        edge = shapely.length(chords[a]) / (stop - start)[a]
        following = (arc[a] == arc[b]) & (between * edge < 2 * shapely.distance(*chords[[a, b]]))
        steps = (ends[:, 1] - ends[:, 0]) @ [1, 1j]
        folded = (shared == 1) & (np.abs(np.angle((steps[a] / steps[b]) ** 2)) < 1e-6)
        folded[folded] = ~shapely.touches(chords[a[folded]], chords[b[folded]])
        return np.unique(a[(a != b) & (((shared != 1) & ~following) | folded)])


def rings_of(faces: Sequence[shapely.Polygon]) -> list[list[np.ndarray]]:
    """For each face, the vertices of its closed rings, the outer one first."""
    return [[np.array(ring.coords) for ring in shapely.get_rings(face)] for face in faces]
