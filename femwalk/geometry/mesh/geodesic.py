"""The shortest way between two points of a mesh whose cells each have their own slowness.

It is straight inside each cell, so only its crossings of facets are unknown. Dijkstra's method
picks them from candidates: first a few on every facet, and then ever closer round the last way.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from femwalk.errors import progress
from femwalk.geometry.cells.simplices import barycentric, closest, flat_corners
from femwalk.geometry.cells.topology import Adjacency, ragged
from femwalk.geometry.mesh.locator import Location
from femwalk.geometry.mesh.triangulation import Triangulation

# A way through the centres of facets can be this much too long, so no better one lies further out.
DETOUR = 1.3
# Candidates on each facet in the search of all that remain, by the dimension.
CANDIDATES = {
    2: np.c_[np.linspace(0, 1, 5), np.linspace(1, 0, 5)],
    3: np.r_[0.1 + 0.7 * np.eye(3), np.full((1, 3), 1 / 3)],
}
# Candidates on each facet near the last way. They are drawn within a radius, in units of the
# facet's size, that shrinks whenever a round gains less than so much of its square.
NEAR, FIRST_RADIUS, LAST_RADIUS, SHRINK, GAIN, ROUNDS = 12, 0.7, 0.004, 0.7, 1e-4, 200


class Crossings(NamedTuple):
    """Points on `facets`, with `weights` at their nodes."""

    facets: np.ndarray
    weights: np.ndarray


class Geodesics:
    """Ways between the two points of `ends`, measured in `slowness` times the mesh's lengths."""

    def __init__(self, mesh: Triangulation, slowness: np.ndarray, ends: Location) -> None:
        self._mesh, self._ends, self._adjacency = mesh, ends, Adjacency(mesh.cells)
        self._corners = flat_corners(mesh.flat * slowness)
        self._charted = mesh.chart.forward(mesh.points)

    def shortest(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The way's corners, and its length up to each; None if there is no way."""
        dim, count = self._mesh.dim, len(self._adjacency.nodes)
        progress("Finding the way", 0)
        way = Crossings(np.arange(count), np.full((count, dim), 1 / dim))
        lengths = dijkstra(self._graph(way), directed=False, indices=[count, count + 1])
        if np.isinf(lengths[0, -1]):
            return None
        if dim > 1:
            through = lengths.sum(axis=0)
            beside = through[self._adjacency.facet.reshape(-1, dim + 1)[self._ends.cells]].max()
            kept = np.flatnonzero(through[:-2] <= max(DETOUR * lengths[0, -1], beside))
            places = CANDIDATES[dim]
            way = Crossings(kept.repeat(len(places)), np.tile(places, (len(kept), 1)))
        way, along = self._best(way)
        random, radius = np.random.default_rng(0), FIRST_RADIUS
        for _ in range(ROUNDS if dim > 1 else 0):
            if radius < LAST_RADIUS or not len(way.facets):
                break
            done = np.log(radius / FIRST_RADIUS) / np.log(LAST_RADIUS / FIRST_RADIUS)
            progress("Finding the way", done)
            before = along[-1]
            way, along = self._best(self._round(way, radius, random))
            if before - along[-1] <= GAIN * radius**2 * before:
                radius *= SHRINK
        points = self._mesh.points
        start, end = np.einsum("mk,mkx->mx", self._ends.weights, points[self._ends.nodes])
        return np.vstack([start, self._placed(way, points), end]), along

    def _placed(self, crossings: Crossings, points: np.ndarray) -> np.ndarray:
        corners = points[self._adjacency.nodes[crossings.facets]]
        return np.einsum("mk,mkx->mx", crossings.weights, corners)

    def _graph(self, crossings: Crossings) -> sp.csr_array:
        """The lengths between candidates in one cell. The two ends come last."""
        adjacency, count = self._adjacency, len(crossings.facets)
        numbers, slots = adjacency.sides(crossings.facets)
        cells, facets = slots // adjacency.width, crossings.facets[numbers]
        same = adjacency.cells[cells, :, None] == adjacency.nodes[facets, None, :]
        weights = np.r_[np.vecdot(same, crossings.weights[numbers, None]), self._ends.weights]
        numbers, cells = np.r_[numbers, count, count + 1], np.r_[cells, self._ends.cells]
        order = np.argsort(cells, kind="stable")
        numbers, cells = numbers[order], cells[order]
        places = np.einsum("mc,mcx->mx", weights[order], self._corners[cells])
        first, ranks = ragged(np.searchsorted(cells, cells, "right") - np.arange(len(cells)) - 1)
        second = first + ranks + 1
        lengths = np.sqrt(sum(np.square(axis[first] - axis[second]) for axis in places.T)) + 1e-300
        # Two points of a facet are linked through each of its cells. Built from its rows' starts,
        # the matrix keeps such links apart, where it would otherwise add them.
        rows = numbers[first]
        order, starts = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=count + 2)
        entries = lengths[order], numbers[second[order]], np.r_[0, np.cumsum(starts)]
        return sp.csr_array(entries, shape=(count + 2, count + 2))

    def _best(self, crossings: Crossings) -> tuple[Crossings, np.ndarray]:
        graph, count = self._graph(crossings), len(crossings.facets)
        lengths, before = dijkstra(graph, directed=False, indices=count, return_predecessors=True)
        steps = [count + 1]
        while steps[-1] != count:
            steps.append(before[steps[-1]])
        inner = steps[-2:0:-1]
        return Crossings(crossings.facets[inner], crossings.weights[inner]), lengths[steps[::-1]]

    def _round(self, way: Crossings, radius: float, random: np.random.Generator) -> Crossings:
        """The `way`, and candidates on every facet that comes within `radius` of it."""
        nodes, points = self._adjacency.nodes, self._charted
        at, near = (self._touching[nodes[way.facets, way.weights.argmax(axis=1)]]).tocoo().coords
        centres, corners = self._placed(way, points)[at], points[nodes[near]]
        reach = radius * np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1)
        gaps = closest(corners, centres)[0] / reach
        order = np.argsort(gaps)[: (gaps < 1).sum()]
        chosen, count = order[np.unique(near[order], return_index=True)[1]], NEAR
        at, corners = at[chosen], corners[chosen]
        # Each candidate way is the last one plus a wave, so that long stretches can move together.
        placed = self._placed(way, points)
        along = np.r_[0, np.linalg.norm(np.diff(placed, axis=0), axis=1).cumsum()]
        waves = np.pi / (along[-1] or 1) * len(along) ** random.uniform(-0.1, 1, count)
        phases = np.where(random.random(count) < 0.5, 0, -waves * along[-1])
        offsets = random.uniform(-1, 1, (count, points.shape[1]))
        heights = np.sin(along[at, None] * waves + phases) * reach[chosen, None]
        moved = (centres[chosen, None] + heights[..., None] * offsets).reshape(-1, points.shape[1])
        heading = placed[np.minimum(at + 2, len(placed) - 1)] - placed[np.maximum(at - 2, 0)]
        corners = corners.repeat(count, axis=0)
        weights = closest(corners, _slid(corners, moved, heading.repeat(count, axis=0)))[1]
        chosen = chosen.repeat(count)
        return Crossings(np.r_[way.facets, near[chosen]], np.r_[way.weights, weights])

    @cached_property
    def _touching(self) -> sp.csr_array:
        """The facets at each node."""
        nodes = self._adjacency.nodes
        facets = np.arange(len(nodes)).repeat(nodes.shape[1])
        return sp.csr_array((np.ones(nodes.size), (nodes.ravel(), facets)))


def _slid(corners: np.ndarray, points: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """`points`, moved by up to their `headings` towards the planes of their simplices."""
    off, ahead = (
        x - np.einsum("mk,mkx->mx", barycentric(corners, x), corners)
        for x in (points, points + headings)
    )
    rates = ahead - off
    shares = -(off * rates).sum(axis=1) / (np.square(rates).sum(axis=1) + 1e-30)
    return points + np.clip(shares, -1, 1)[:, None] * headings
