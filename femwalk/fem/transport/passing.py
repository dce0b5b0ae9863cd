"""Walls that let a current out, that are one with another, or across which the field jumps."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.fem.problem.conditions import Joint
from femwalk.fem.problem.walls import Wall, twins
from femwalk.fem.space.calculus import Calculus, Sides
from femwalk.fem.transport.seams import overlap
from femwalk.geometry.cells.topology import components, facets_of, find_rows
from femwalk.numerics.lagrange import slopes_at
from femwalk.numerics.quadrature import gauss_rule

# A current that leaves with less than this share of the fastest runs along the wall.
GRAZING = 1e-10
# Nitsche's penalty, as a multiple of the least that is stable in a cell with one side on the seam.
PENALTY = 4.0


class Passed(NamedTuple):
    """A term of the stiffness; by wall, the `flows` out of each facet, as rows; what is `lost`."""

    matrix: sp.csr_array
    flows: dict[str, sp.csr_array]
    lost: np.ndarray | float = 0.0


def _scaled(weights: np.ndarray, rows: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(sp.diags_array(weights.ravel()) @ rows)


def _summing(owners: np.ndarray, sides: Sides, count: int) -> sp.csr_array:
    """From the points of `sides` to the facets that are their `owners`."""
    rows = owners.repeat(sides.measure.shape[1])
    return sp.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (count, len(rows)))


class Outlet:
    """An open wall."""

    def __init__(self, calculus: Calculus, wall: Wall) -> None:
        self._calculus, self._name, self._sides = calculus, wall.name, calculus.sides(wall.facets)
        self._values = self._sides.rows(calculus.space.size)
        self._facets = _summing(np.arange(len(wall.facets)), self._sides, len(wall.facets))

    def passed(self, current: np.ndarray | None) -> Passed:
        sides, rates = self._sides, np.zeros(self._sides.measure.shape)
        if current is not None:
            traced = self._calculus.traced(current, sides)
            rates = np.vecdot(traced, sides.normals)
            most = np.linalg.norm(traced, axis=2) * np.linalg.norm(sides.normals, axis=2)
            rates *= rates > GRAZING * most.max()
        leaving = _scaled(rates, self._values)
        lost, lumped = leaving.sum(axis=0), self._calculus.space.lumped
        matrix = sp.diags_array(lost) if lumped else self._values.T @ leaving
        return Passed(sp.csr_array(matrix), {self._name: self._facets @ leaving}, lost)


class Seam:
    """Two walls that are one, joined by Nitsche's method, so that their meshes need not match."""

    def __init__(self, calculus: Calculus, first: Wall, second: Wall) -> None:
        space, self._calculus, self._walls = calculus.space, calculus, (first, second)
        rule, shares = gauss_rule(space.mesh.dim - 1, space.order + 1)
        self._sides, self._facets = list[Sides](), list[sp.csr_array]()
        for wall, rows, corners in zip(
            self._walls, *overlap(space.mesh, first, second), strict=True
        ):
            parts = np.abs(np.linalg.det(corners))[:, None] * shares
            self._sides.append(sides := calculus.sides(wall.facets[rows], rule @ corners, parts))
            self._facets.append(_summing(rows, sides, len(wall.facets)))
        self._values = [sides.rows(space.size) for sides in self._sides]
        self._slopes = [slopes_at(space.order, sides.places) for sides in self._sides]

    def passed(self, conduction: np.ndarray, current: np.ndarray | None) -> Passed:
        calculus, (ours, theirs), outflows, links = self._calculus, self._values, [], []
        size, order, dim = calculus.space.size, calculus.space.order, calculus.space.mesh.dim
        for sides, slopes in zip(self._sides, self._slopes, strict=True):
            across = np.einsum("fqab,fqa->fqb", calculus.traced(conduction, sides), sides.normals)
            outflows.append(sides.rows(size, -np.einsum("fqb,fqbn->fqn", across, slopes)))
            links.append(np.abs(np.vecdot(across, sides.normals)) / (sides.depths + 1e-300))
        # The side that conducts worse has more say, which keeps the penalty small at a contrast.
        say, jump = links[1] / (links[0] + links[1] + 1e-300), sp.csr_array(ours - theirs)
        mean = _scaled(say, outflows[0]) - _scaled(1 - say, outflows[1])
        flow = mean + _scaled(PENALTY * order * (order + dim - 1) * say * links[0], jump)
        if current is not None:
            out, back = (np.vecdot(calculus.traced(current, s), s.normals) for s in self._sides)
            rates = (out - back) / 2
            flow += _scaled(np.maximum(rates, 0), ours) + _scaled(np.minimum(rates, 0), theirs)
        both = zip(self._walls, self._facets, (flow, -flow), strict=True)
        flows = {wall.name: facets @ each for wall, facets, each in both}
        return Passed(sp.csr_array(jump.T @ flow + mean.T @ jump), flows)


class Gap:
    """A contact, whose two sides have facets of their own. It has the flow out of the first."""

    def __init__(self, calculus: Calculus, wall: Wall) -> None:
        space, dim, self.wall = calculus.space, calculus.space.mesh.dim, wall
        self.pairs = _oriented(calculus, wall, twins(space.mesh, wall.facets))
        at_corners = (np.eye(dim), 1 / dim) if space.lumped else ()
        sides = [calculus.sides(facets, *at_corners) for facets in self.pairs]
        ours, theirs = (each.rows(space.size) for each in sides)
        self._jump, self._mean = sp.csr_array(ours - theirs), (ours + theirs)[:, wall.nodes] / 2
        self._measure = sides[0].measure.ravel()
        self._facets = _summing(find_rows(self.pairs[0], wall.facets), sides[0], len(wall.facets))
        self._spots = np.unique(space.points[wall.nodes], axis=0, return_inverse=True)[1].ravel()

    def level(self, field: np.ndarray) -> np.ndarray:
        """At each of its nodes, the mean of a field on all sides."""
        sums = np.bincount(self._spots, field[self.wall.nodes])
        return (sums / np.bincount(self._spots))[self._spots]

    def passed(self, h: np.ndarray) -> Passed:
        flow = _scaled(np.maximum(self._mean @ h, 0) * self._measure, self._jump)
        return Passed(sp.csr_array(self._jump.T @ flow), {self.wall.name: self._facets @ flow})


def _oriented(calculus: Calculus, wall: Wall, pairs: np.ndarray) -> np.ndarray:
    """`pairs`, led by the first region's side; else the inside, or that of lower coordinates."""
    mesh, facets = calculus.space.mesh, pairs.reshape(-1, pairs.shape[2])
    cells = find_rows(facets, facets_of(mesh.cells)) // (mesh.dim + 1)
    if isinstance(wall.condition, Joint):
        first, second = (np.isin(cells, mesh.region(name)) for name in wall.condition.regions)
        scores = 1.0 * first - second
    else:
        rows, corners = np.nonzero((pairs[0] != pairs[1])[np.arange(len(cells)) % pairs.shape[1]])
        side = components(
            len(cells) + len(mesh.points), np.c_[rows, len(cells) + facets[rows, corners]]
        )
        points, side = mesh.chart.forward(mesh.points), side[: len(cells)]
        middles = points[facets].mean(axis=1)
        edges = points[facets[:, 1:]] - points[facets[:, :1]]
        outwards = (middles - points[mesh.cells[cells]].mean(axis=1))[:, None]
        outwards = (outwards - outwards @ np.linalg.pinv(edges) @ edges)[:, 0]
        areas = np.sqrt(np.linalg.det(edges @ edges.swapaxes(1, 2)))
        outwards *= (areas / np.linalg.norm(outwards, axis=1))[:, None]
        far = middles.mean(axis=0) - 10 * np.eye(mesh.width)[np.abs(outwards).sum(axis=0).argmax()]
        scores = np.bincount(side, np.vecdot(outwards, middles - far))[side]
    return np.where(np.less(*scores.reshape(2, -1))[:, None], pairs[::-1], pairs)
