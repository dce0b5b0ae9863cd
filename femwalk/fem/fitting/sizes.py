"""How far apart nodes should be, from the medium on a pilot mesh."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from femwalk.errors import muted
from femwalk.fem.problem.problem import Problem
from femwalk.fem.space.space import Space
from femwalk.geometry.cells.topology import edges_of, first_of_each, grading, row_labels
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.sizing import NODES_PER_CUBE, size_for

# A pilot whose cells are somewhere this many times too large has missed something.
TOO_COARSE = 4.0
# Sizes grow by at most this much for each unit of distance. Sudden changes cost accuracy.
GRADATION = 0.25
# The limits on sizes, as multiples of the uniform size for the same budget.
FINEST, COARSEST = 0.01, {1: 6.0, 2: 3.0, 3: 1.7}
# Lengths that cells should resolve, as shares of the domain's: a typical spread, …
SPREAD = 0.1
# … and that within which cells round a focus are all alike.
FOCUS = 0.05
# A fast change in the density makes cells at most this much smaller.
STEEPEST = 3.0
# A node takes the mean of its cells' sizes, up to this much above the least. A slow region can have
# coarser cells at its edge, where the fast side evens the field out.
EDGE_RELIEF = 1.25
# A least size of under this share of the largest is a dip.
DIP = 0.1


class SizeField:
    """The sizes that suit a problem, at the nodes of a pilot mesh, for any number of nodes."""

    def __init__(self, pilot: Triangulation, problem: Problem, focus: np.ndarray) -> None:
        self._pilot, dim, measured = pilot, pilot.dim, pilot.under(problem.metric)
        self._known: dict[float, np.ndarray] = {}
        with muted():  # whatever there is to say is said of the final mesh
            found = problem.medium.on(Space(mesh_of(measured)), sketch=True)
        located = pilot.locate_inside(focus, "the source or focus")
        foci, stretch = located.nodes[located.weights > 0.2], measured.sizes / pilot.sizes
        self._edges = edges_of(pilot.cells).reshape(-1, 2)
        self._edges = self._edges[first_of_each(row_labels(self._edges))]
        self._lengths = pilot.frame.distance(*pilot.points[self._edges.T])
        # Where the walker is slow its spread is short: lengths go as √D.
        with np.errstate(all="ignore"):
            logs = np.log(found.conductivity / found.capacity) / 2 - np.log(stretch)
        logs = np.nan_to_num(logs, posinf=700, neginf=-700)
        speeds = np.exp(np.minimum(logs - logs.min(), 50))
        typical = np.average(speeds, weights=pilot.volumes * speeds**-dim)
        extent = pilot.chart.length
        lengths = SPREAD * extent * speeds / typical
        lengths /= np.clip(lengths * found.slopes() * stretch, 1, STEEPEST)
        self._scales = np.full(len(pilot.points), np.inf)
        np.minimum.at(self._scales, pilot.cells, lengths[:, None])
        self._scales = np.minimum(pilot.at_nodes(lengths), EDGE_RELIEF * self._scales)
        if len(foci):  # and at a distance r from a source, the field is smooth over about r
            start = np.where(np.isin(np.arange(len(pilot.points)), foci), 0, extent)
            self._scales *= 1 + self._limiting(1)(start) / (FOCUS * extent)

    def _limiting(self, slope: float) -> Callable[[np.ndarray], np.ndarray]:
        """To the largest values under some that change by at most `slope` along any edge."""
        return grading(self._edges, slope * self._lengths, len(self._pilot.points))

    def _sizes(self, nodes: float) -> np.ndarray:
        if nodes in self._known:
            return self._known[nodes]
        pilot, dim = self._pilot, self._pilot.dim
        uniform = size_for(nodes, pilot.measure, dim)
        finest, coarsest = FINEST * uniform, COARSEST[dim] * uniform
        low, high = np.log(finest / self._scales.max()), np.log(coarsest / self._scales.min())
        limited = self._limiting(GRADATION)
        while high - low > 0.005:
            middle = (low + high) / 2
            sizes = limited((np.exp(middle) * self._scales).clip(finest, coarsest))
            count = NODES_PER_CUBE[dim] * pilot.volumes @ sizes[pilot.cells].mean(axis=1) ** -dim
            low, high = (middle, high) if count > nodes else (low, middle)
        return self._known.setdefault(nodes, sizes)

    def resolved(self, nodes: float) -> bool:
        """Whether the pilot is nowhere much coarser than a graded mesh of so many nodes."""
        pilot = self._pilot
        return bool((pilot.sizes < TOO_COARSE * self._sizes(nodes)[pilot.cells].min(axis=1)).all())

    def dips(self, nodes: float) -> tuple[np.ndarray, np.ndarray]:
        """Where sizes for so many nodes are less than all round, and those sizes in the chart."""
        sizes = self._sizes(nodes)
        higher = np.where(np.less(*sizes[self._edges.T]), *self._edges.T[::-1])
        dips = np.setdiff1d(np.flatnonzero(sizes < DIP * sizes.max()), higher)
        return self._pilot.points[dips], sizes[dips] / self._pilot.chart.length

    def function(self, nodes: float, order: int) -> Callable[[np.ndarray], np.ndarray]:
        """The sizes for cells of this `order` with about so many nodes."""
        pilot, at_nodes = self._pilot, order * self._sizes(nodes)
        tree = KDTree(pilot.chart.forward(pilot.points))
        # With no shape, what is just off the cells is not sought along their walls.
        space = Space(mesh_of(replace(pilot, shape=None)))

        def size(points: np.ndarray) -> np.ndarray:
            sizes = space.evaluate(at_nodes, points)
            off = np.isnan(sizes)
            sizes[off] = at_nodes[tree.query(pilot.chart.forward(points[off]))[1]]
            return sizes

        return size
