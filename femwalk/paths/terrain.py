"""What a walker meets in each cell and at each facet, and how long its flights may be."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.problem.conditions import Contact, Fixed, Open, Periodic, Robin
from femwalk.fem.transport.seams import shift_between
from femwalk.geometry.cells import topology
from femwalk.geometry.cells.simplices import flat_corners, volumes
from femwalk.geometry.mesh.triangulation import Triangulation

# A walk has at least this many flights.
FEWEST_FLIGHTS = 200
# Flights are about this share of a cell where there is a wall, a bend or a change in D, …
AT_DETAIL = 0.6
# … and less at a jump in κ or a wall that absorbs, which they would shift by 0.58 of their length.
# A flight feels a jump by the square of that in log κ, times the last number.
AT_JUMP, AT_SINK, JUMP = 0.05, 0.03, 6.0
# At a leaky wall, they are at most these shares of a cell and of the depth over which φ falls off.
AT_LEAK, LEAK_DEPTH = 0.15, 0.1
# They grow by this share of the distance from such places, up to this share of the domain.
GROWTH, LONGEST = 0.25, 0.05
# Cells whose coefficients differ by less than this share are alike.
ALIKE = 1e-3
# A change in log κ of more than this is a jump. At one of more than the second, a ray passes by
# chance and unbent: only rare, long flights would have the energy.
SHARP, STEEP = 0.3, 1.5
# In one flight, a drift carries a walker over at most this share of a cell.
CARRIED = 0.5


def isotropic(discrete: DiscreteProblem) -> tuple[Triangulation, np.ndarray]:
    """A mesh and its κ in each cell. A tensor is the metric in which it is the same all ways."""
    mesh, transport = discrete.mesh, discrete.transport
    if transport.tensor is None:
        return mesh, discrete.conductivity
    calculus = transport.calculus
    shapes = transport.cells.conduction(np.ones(calculus.measure.shape)).mean(axis=1)
    sizes = (np.linalg.det(shapes) / np.linalg.det(calculus.grams[:, 0])) ** (1 / mesh.dim)
    duals, edges = calculus.duals[:, 0], calculus.edges[:, 0]
    along = duals.swapaxes(1, 2) @ np.linalg.solve(shapes / sizes[:, None, None], duals)
    across = np.eye(mesh.width) - duals.swapaxes(1, 2) @ edges  # a surface's normal
    return replace(mesh, metric=along + across), discrete.conductivity * sizes


def _welded(discrete: DiscreteProblem) -> np.ndarray:
    """The cells, with the two sides of each contact as one again."""
    cells, pairs = (
        discrete.mesh.cells,
        [gap.pairs.reshape(2, -1) for gap in discrete.transport.gaps],
    )
    if not pairs:
        return cells
    labels = topology.components(discrete.space.size, np.hstack(pairs).T)
    return topology.first_of_each(labels)[labels][cells]


class Terrain:
    """Tables for walkers that go on for `time`.

    `flat` has each cell's edges as columns, and `inverse` the products ∇N_i·∇N_j. From each slot,
    `across` is the slot beyond, `order` says which old corner each new one is, `barrier` is
    2 log(κ/κ′), `passing` is the chance that a ray may try it, and `leak` is h/κ: infinite on a
    wall that absorbs. `flight` is the standard deviation along each axis of one from each node.
    `normals` has each slot's row of `inverse`, and `steepness` the entry of its own corner. `rare`
    marks slots at which chance decides. It, `order` and `barrier` end with a slot for no crossing.

    `gap` is h/κ at a contact, and infinite elsewhere. On a periodic wall, `seam` is the row of
    `shifts` that leads to its twin. Any `current` is the drift along edges at each cell's corners.
    """

    def __init__(self, discrete: DiscreteProblem, time: float) -> None:
        mesh, kappa = isotropic(discrete)
        self.mesh, self.slowness = mesh, discrete.capacity / kappa
        self.conductivity = kappa * mesh.girths(mesh.centres)
        self.adjacency = adjacency = topology.Adjacency(cells := _welded(discrete))
        self.corners, self.flat = np.ascontiguousarray(cells.T), mesh.flat
        gradients = np.linalg.inv(mesh.flat.transpose(2, 0, 1))
        gradients = np.concatenate([-gradients.sum(axis=1, keepdims=True), gradients], axis=1)
        self.inverse = gradients @ gradients.swapaxes(1, 2)
        self.across, slots = adjacency.across(), np.arange(mesh.cells.size)
        order = np.c_[self.matching(slots, self.across), : adjacency.width]
        self.order = order.T.astype(np.int8, "C")
        self.normals = self.inverse.reshape(len(slots), -1)
        self.steepness = np.einsum("cii->ci", self.inverse).ravel()
        logs = np.log(self.conductivity).repeat(adjacency.width)
        self.barrier = 2 * (logs - logs[self.across])
        self.branching = adjacency.counts[adjacency.facet] > 2
        transport, self.current = discrete.transport, None
        if transport.drift:
            along = (transport.calculus.duals @ transport.velocity()[..., None])[..., 0]
            self.current = transport.calculus.fitted(along)
        self.leak, self.gap = np.zeros(len(slots)), np.full(len(slots), np.inf)
        self.seam, self.shifts = np.full(len(slots), -1), np.empty((0, mesh.width))
        self._take_walls(discrete, kappa)
        jumps, gaps = np.abs(self.barrier) / 2, np.isfinite(self.gap)
        self._sharp = np.zeros(len(mesh.points))
        self._sharp[adjacency.nodes[adjacency.facet[(jumps > SHARP) | (self.leak > 0) | gaps]]] = 1
        self.flight = self._flights(time)
        self.passing = np.where(jumps > STEEP, np.exp(-np.maximum(self.barrier, 0) / 2), 1)
        self.passing[self.branching | gaps] = 1
        self.barrier = np.r_[np.where((jumps > STEEP) | self.branching | gaps, 0, self.barrier), 0]
        self.rare = np.r_[(self.passing < 1) | self.branching | (self.leak > 0) | gaps, False]

    def _take_walls(self, discrete: DiscreteProblem, kappa: np.ndarray) -> None:
        adjacency, mesh = self.adjacency, discrete.mesh
        own = topology.Adjacency(mesh.cells) if discrete.transport.gaps else adjacency
        named = {wall.name: wall for wall in discrete.walls}
        for wall in discrete.walls:
            rows, sides = own.sides(topology.find_rows(wall.facets, own.nodes))
            # A tensor's metric measures a wall in its own way.
            areas = (volumes(each.flat_facets(wall.facets)) for each in (mesh, self.mesh))
            scales = np.divide(*areas)[rows] / kappa[sides // own.width]
            h = wall.spread(wall.h.fixed, len(mesh.points))[wall.facets].mean(axis=1)[rows] * scales
            if isinstance(wall.condition, Fixed):
                self.leak[sides] = np.inf
            elif isinstance(wall.condition, Robin):  # the two sides of an inner wall share its loss
                self.leak[sides] += h / own.counts[own.facet[sides]]
            elif isinstance(wall.condition, Contact):
                self.gap[sides] = h
            elif isinstance(wall.condition, Periodic):
                self.seam[sides] = len(self.shifts)
                shift = shift_between(mesh, wall, named[wall.condition.other])
                self.shifts = np.vstack([self.shifts, shift])
            elif isinstance(wall.condition, Open) and self.current is not None:
                cells, corners = np.divmod(sides, own.width)
                rises = self.rises(cells, ((1 - np.eye(own.width)) / mesh.dim)[:, corners])
                speeds = -rises[corners, np.arange(len(cells))] / np.sqrt(self.steepness[sides])
                self.leak[sides] += np.maximum(speeds, 0) * self.slowness[cells]

    def rises(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """How fast the drift changes `places` `(d + 1, m)`."""
        assert self.current is not None
        along = np.einsum("km,mke->em", places, self.current[cells])
        return np.vstack([-along.sum(axis=0), along])

    @cached_property
    def sweeps(self) -> np.ndarray:
        """In each cell, the flights for each unit of time that the drift needs."""
        if self.current is None:
            return np.zeros(len(self.slowness))
        rates = np.maximum(np.abs(self.current).max(axis=2), np.abs(self.current.sum(axis=2)))
        return rates.max(axis=1) / CARRIED

    def flights_at(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The length of a flight from each of `places` `(d + 1, m)`.

        It is level within reach of a jump in κ or a leak. If it were not, rays would meet that
        at the wrong rate, however short they were.
        """
        corners = self.corners.take(cells, axis=1)
        lengths, sharp = places * self.flight.take(corners), self._sharp.take(corners)
        level, share = (lengths * sharp).sum(axis=0), (places * sharp).sum(axis=0)
        return np.maximum(level / (share + 1e-100), lengths.sum(axis=0) - level)

    def matching(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """For each corner of the cells of the `new` slots, that of the `old`: `(d + 1, m)`."""
        width = self.adjacency.width
        same = self.corners[:, None, new // width] == self.corners[None, :, old // width]
        return np.where(same.any(axis=1), same.argmax(axis=1), old % width)

    def _flights(self, time: float) -> np.ndarray:
        mesh, adjacency = self.mesh, self.adjacency
        # A cell's size is its least height, on the scale on which a regular cell's is an edge.
        heights = self.steepness.reshape(mesh.cells.shape).max(axis=1) ** -0.5
        sizes = np.minimum(mesh.sizes, 4 * heights).repeat(adjacency.width)
        logs = np.log(self.slowness).repeat(adjacency.width)
        curved = mesh.metric is not None or mesh.dim < mesh.width
        detail = (adjacency.counts[adjacency.facet] != 2) | (abs(logs - logs[self.across]) > ALIKE)
        detail |= (np.abs(self.barrier) > ALIKE) | curved
        shares = np.maximum(AT_DETAIL / (1 + JUMP * (self.barrier / 2) ** 2), AT_JUMP)
        leaking = np.clip(LEAK_DEPTH / (self.leak * sizes + 1e-300), AT_SINK, AT_LEAK)
        shares = np.where(self.leak > 0, np.minimum(shares, leaking), shares)
        shares = np.where(gaps := np.isfinite(self.gap), np.minimum(shares, AT_LEAK), shares)
        flights = np.where(detail | gaps | (self.leak > 0), sizes * shares, np.inf)
        brief = np.sqrt(2 / self.slowness / FEWEST_FLIGHTS) * np.sqrt(time)
        limits = np.minimum(brief, LONGEST * volumes(mesh.flat).sum() ** (1 / mesh.dim))
        at_nodes = np.full(len(mesh.points), limits.max())
        np.minimum.at(at_nodes, adjacency.nodes[adjacency.facet], flights[:, None])
        np.minimum.at(at_nodes, adjacency.cells, limits[:, None])
        edges = topology.edges_of(adjacency.cells).reshape(-1, 2)
        first = topology.first_of_each(topology.row_labels(edges))
        corners = flat_corners(mesh.flat)
        lengths = np.linalg.norm(np.diff(topology.edges_of(corners), axis=2), axis=3).ravel()
        edges, changes = edges[first], GROWTH * lengths[first]
        # From a sharp place they grow as if from nothing, but are never shorter than there.
        growing = topology.grading(edges, changes, len(at_nodes))(at_nodes * (1 - self._sharp))
        return np.maximum(growing, topology.grading(edges, changes / 20, len(at_nodes))(at_nodes))

    def moves_per_time(self) -> np.ndarray:
        """In each cell, about how many flights and crossings a walker makes in a unit of time."""
        flights = self.flight[self.adjacency.cells]
        squares = flights.min(axis=1) * flights.max(axis=1)
        spreading = 2 / (self.slowness * squares) * (1 + 2 * np.sqrt(squares) / self.mesh.sizes)
        return spreading + 2 * self.sweeps
