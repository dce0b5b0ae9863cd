"""What a walker meets in each cell and at each facet, and how long its flights may be."""

import numpy as np

from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.problem.walls import Fixed, Robin
from femwalk.geometry.cells import topology
from femwalk.geometry.cells.simplices import flat_corners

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


class Terrain:
    """Tables for walkers that go on for `time`.

    `flat` has each cell's edges as columns, and `inverse` the products ∇N_i·∇N_j. From each slot,
    `across` is the slot beyond, `order` says which old corner each new one is, `barrier` is
    2 log(κ/κ′), `passing` is the chance that a ray may try it, and `leak` is h/κ: infinite on a
    wall that absorbs. `flight` is the standard deviation along each axis of one from each node.
    `normals` has each slot's row of `inverse`, and `steepness` the entry of its own corner. `rare`
    marks slots at which chance decides. It, `order` and `barrier` end with a slot for no crossing.
    """

    def __init__(self, discrete: DiscreteProblem, time: float) -> None:
        self.mesh = mesh = discrete.mesh
        self.conductivity = discrete.conductivity
        self.slowness = discrete.capacity / discrete.conductivity
        self.adjacency = adjacency = topology.Adjacency(mesh.cells)
        self.corners, self.flat = np.ascontiguousarray(mesh.cells.T), mesh.flat
        gradients = np.linalg.inv(mesh.flat.transpose(2, 0, 1))
        gradients = np.concatenate([-gradients.sum(axis=1, keepdims=True), gradients], axis=1)
        self.inverse = gradients @ gradients.swapaxes(1, 2)
        self.across, slots = adjacency.across(), np.arange(mesh.cells.size)
        order = np.c_[self.matching(slots, self.across), : adjacency.width]
        self.order = order.T.astype(np.int8, "C")
        self.normals = self.inverse.reshape(len(slots), -1)
        self.steepness = np.einsum("cii->ci", self.inverse).ravel()
        logs = np.log(discrete.conductivity).repeat(adjacency.width)
        self.barrier = 2 * (logs - logs[self.across])
        self.branching = adjacency.counts[adjacency.facet] > 2
        self.leak = np.zeros(len(slots))
        for _, facets, condition, *_ in discrete.walls:
            sides = adjacency.sides(topology.find_rows(facets, adjacency.nodes))[1]
            if isinstance(condition, Fixed):
                self.leak[sides] = np.inf
            elif isinstance(condition, Robin):  # the two sides of an inner wall share its loss
                h = condition.h / adjacency.counts[adjacency.facet[sides]]
                self.leak[sides] = h / discrete.conductivity[sides // adjacency.width]
        jumps = np.abs(self.barrier) / 2
        self._sharp = np.zeros(len(mesh.points))
        self._sharp[adjacency.nodes[adjacency.facet[(jumps > SHARP) | (self.leak > 0)]]] = 1
        self.flight = self._flights(time)
        self.passing = np.where(jumps > STEEP, np.exp(-np.maximum(self.barrier, 0) / 2), 1)
        self.passing[self.branching] = 1
        self.barrier = np.r_[np.where((jumps > STEEP) | self.branching, 0, self.barrier), 0]
        self.rare = np.r_[(self.passing < 1) | self.branching | (self.leak > 0), False]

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
        flights = np.where(detail | (self.leak > 0), sizes * shares, np.inf)
        brief = np.sqrt(2 / self.slowness / FEWEST_FLIGHTS) * np.sqrt(time)
        limits = np.minimum(brief, LONGEST * mesh.measure ** (1 / mesh.dim))
        at_nodes = np.full(len(mesh.points), np.inf)
        np.minimum.at(at_nodes, adjacency.nodes[adjacency.facet], flights[:, None])
        np.minimum.at(at_nodes, mesh.cells, limits[:, None])
        edges = topology.edges_of(mesh.cells).reshape(-1, 2)
        first = topology.first_of_each(topology.row_labels(edges))
        corners = flat_corners(mesh.flat)
        lengths = np.linalg.norm(np.diff(topology.edges_of(corners), axis=2), axis=3).ravel()
        edges, changes = edges[first], GROWTH * lengths[first]
        # From a sharp place they grow as if from nothing, but are never shorter than there.
        growing = topology.graded(at_nodes * (1 - self._sharp), edges, changes)
        return np.maximum(growing, topology.graded(at_nodes, edges, changes / 20))

    def moves_per_time(self) -> np.ndarray:
        """In each cell, about how many flights and crossings a walker makes in a unit of time."""
        flights = self.flight[self.mesh.cells]
        squares = flights.min(axis=1) * flights.max(axis=1)
        return 2 / (self.slowness * squares) * (1 + 2 * np.sqrt(squares) / self.mesh.sizes)
