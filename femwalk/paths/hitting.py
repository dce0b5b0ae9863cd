"""First passage: how soon walkers reach a target, whether they do, and which wall takes them."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, ResolutionWarning, warn
from femwalk.fem.accuracy.answers import Answer, Question, answered
from femwalk.fem.accuracy.ringing import Found, calmed
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.fem.fitting.layout import Features
from femwalk.fem.forms import facet_integrals, wall_matrix
from femwalk.fem.problem.conditions import Fixed, Open, Robin
from femwalk.fem.problem.targets import Target, Test
from femwalk.fem.problem.walls import name_of_all
from femwalk.geometry.cells.topology import edges_of, find_rows
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.linear.factor import one_blas_thread
from femwalk.numerics.linear.steady import steady
from femwalk.numerics.linear.system import System

TOL = 1e-10
# A target's border is found on each edge to one part in 2^this.
HALVINGS = 12
# A target is thin if, for each of its nodes, so many edges pass through it with neither end in it.
PIERCED = 0.25
# A target is small if it spans less than this in the chart or, as a rule, holds fewer nodes.
SMALL, FEW_NODES = 0.05, 30


class Held(NamedTuple):
    """The nodes in a target, and tests for the parts of it whose border may cut through cells."""

    nodes: np.ndarray
    tests: list[Test]


def features_for(first: DiscreteProblem, targets: list[Target]) -> Features:
    """Cells are to follow the `targets`, and shrink towards those that are small."""
    mesh, spots, sizes = first.mesh, [first.mesh.points[:0]], [np.empty(0)]
    for target in targets:
        for box in (shape.on(mesh, target.label).bounds for shape in target.shapes):
            if (size := np.ptp(mesh.chart.forward(mesh.wrapped(box)), axis=0).max()) < SMALL:
                spots.append(box.mean(axis=0)[None])
                sizes.append(np.array([size / 2]))
        for test in target.tests(mesh)[len(target.shapes) :]:
            if (inside := test(mesh.points)).sum() < FEW_NODES:
                spots.append(mesh.points[inside])
                sizes.append(mesh.at_nodes(mesh.plain_sizes)[inside] / mesh.chart.length)
    return Features(np.vstack(spots), np.concatenate(sizes), (), tuple(targets))


def held_by(discrete: DiscreteProblem, target: Target, spared: np.ndarray | None = None) -> Held:
    """The nodes in `target`. "boundary" leaves out the facets whose nodes are all `spared`."""
    mesh, space, name, tests = discrete.mesh, discrete.space, target.label, []
    nodes, met = np.zeros(space.size, bool), [s.on(mesh, name).cells_met for s in target.shapes]
    for rows in target.named(mesh, spared):
        nodes[rows] = True
    wholes: Sequence[Any] = [None] * len(target.tests(mesh))
    if (pieces := space.pieces) is not None:
        wholes = target.held(mesh, pieces.centres.repeat(space.order**mesh.dim, axis=0))
    for test, whole, meets in zip_longest(target.tests(mesh), wholes, met):
        inside = test(mesh.points)
        if whole is None:
            tests.append(test)
            thin = inside.any() and _is_thin(mesh, inside, test, meets(mesh) if meets else [])
            thin |= meets is not None and inside.sum() < mesh.dim
        else:  # the cells follow it, but for what is too thin to be found
            own, near = np.zeros((2, space.size), bool)
            own[mesh.cells[whole[0]]] = own[whole[1]] = True
            near[space.elements[own[space.elements].any(axis=1)]] = True
            thin, inside = bool((inside & ~near).any()), own | (inside & ~near)
        if not inside.any():
            raise InputError(
                f"{name} holds no node of the mesh: it lies outside, or is smaller than the cells. "
                "For a small one, mesh the domain with conform=."
            )
        if thin:
            warn(
                f"part of {name} is thinner than the cells, so walkers can miss it. Mesh the "
                "domain with conform=, or more finely.",
                ResolutionWarning,
            )
        nodes |= inside
    if not nodes.any():
        raise InputError(f"{name} is empty.")
    return Held(nodes, tests)


def hitting(first: DiscreteProblem, targets: list[Target], chance: bool) -> GridFunction:
    """The mean time to the `targets`, or the `chance` of reaching the first before any other."""

    def ask(discrete: DiscreteProblem, _: slice) -> Answer:
        held = [held_by(discrete, targets[0])]
        held += [held_by(discrete, other, held[0].nodes) for other in targets[1:]]
        if any(not (held[0].nodes & ~other.nodes).any() for other in held[1:]):
            raise InputError("the whole target lies in what is to be avoided.")
        solved = Passage.chances if chance else Passage.times
        return Answer(calmed(discrete, lambda each: Found(solved(Passage(each, held))[None]))[0])

    discrete, answer, error = answered(first, Question(ask, features_for(first, targets)))
    name, limits = ("hitting chance", (0, 1)) if chance else ("hitting time", (0, None))
    shown = None if discrete is first or first.problem.accuracy else first.space.front
    return GridFunction(
        discrete.space, answer.fields[0], name, time_unit=first.problem.time_unit,
        display=Display(levelled=True), limits=limits, error=error, shown_on=shown,
    )  # fmt: skip


def _is_thin(mesh: Triangulation, inside: np.ndarray, test: Any, met: Any) -> bool:
    """Whether edges pass through a target, or it meets cells that are far from all its nodes."""
    near = np.zeros(len(inside), bool)
    near[mesh.cells[inside[mesh.cells].any(axis=1)]] = True
    edges = edges_of(mesh.cells[near[mesh.cells].any(axis=1)]).reshape(-1, 2)
    edges = np.unique(np.sort(edges[~inside[edges].any(axis=1)], axis=1), axis=0)
    pierced = test(mesh.points[edges].mean(axis=1)).sum() if len(edges) else 0
    return bool(pierced > 2 + PIERCED * inside.sum() or not near[mesh.cells[met]].any(axis=1).all())


class Passage:
    """The walk that stops in the `targets`. On the `rest` it has a backward `system`."""

    def __init__(self, discrete: DiscreteProblem, targets: list[Held]) -> None:
        self._discrete, self._targets = discrete, targets
        system, free = discrete.system.backward, discrete.free
        stopped = np.any([target.nodes for target in targets], axis=0)
        going = ~stopped[free]
        self.rest, rows = free[going], system.stiffness[going]
        links = sp.coo_array(rows[:, ~going])
        ends = free[~going][links.col]
        # An edge that meets the border after a share of its length conducts that much better.
        shares = self._shares(self.rest[links.row], ends)
        count = len(self.rest)
        plain = np.bincount(links.row, -links.data, count)
        gained = np.maximum(np.bincount(links.row, -links.data / shares, count) - plain, 0)
        stiffness = sp.csr_array(rows[:, going] + sp.diags_array(gained, dtype=float))
        leak = system.leak[going] + plain + gained
        self.system = System(system.mass.part(going), stiffness, leak, *system.kind)
        shape = (count, len(stopped))
        extra = np.abs(links.data) * (1 / shares - 1)
        extra *= (gained / np.maximum(np.bincount(links.row, extra, count), 1e-300))[links.row]
        self._exits = sp.csr_array((extra - links.data, (links.row, ends)), shape=shape)
        self._exits -= discrete.backward_coupling[self.rest]

    def _shares(self, outside: np.ndarray, inside: np.ndarray) -> np.ndarray:
        points = self._discrete.space.points
        starts, spans = points[outside], points[inside] - points[outside]
        tests = [test for target in self._targets for test in target.tests]
        shares = np.ones(len(starts))
        for power in range(1, HALVINGS + 1) if tests and len(starts) else ():
            trial = shares - 0.5**power
            within = np.any([test(starts + trial[:, None] * spans) for test in tests], axis=0)
            shares = np.where(within, trial, shares)
        return shares

    def times(self) -> np.ndarray:
        """The mean time to stop or be absorbed, from each node."""
        times = np.zeros(self._discrete.space.size)
        if len(self.rest):
            closed = self.system.closed[self.system.piece]
            means = self._solved(self._discrete.mass.totals[self.rest] * ~closed)
            times[self.rest] = np.where(closed, np.inf, np.maximum(means, 0))
        return times

    def chances(self) -> np.ndarray:
        """The chance of stopping in the first target. A node in two counts for half."""
        counts = np.sum([target.nodes for target in self._targets], axis=0)
        values = self._targets[0].nodes / np.maximum(counts, 1)
        if len(self.rest):
            values[self.rest] = np.clip(self._solved(self._exits @ values), 0, 1)
        return values

    def _solved(self, load: np.ndarray) -> np.ndarray:
        with one_blas_thread:
            return steady(self.system, load[None], TOL)[0]


def fates(discrete: DiscreteProblem) -> dict[str, np.ndarray]:
    """For each named wall that takes walkers, the chance from each node that it does in the end."""
    mesh, nodes = discrete.mesh, discrete.space.size
    lossy = [w for w in discrete.walls if isinstance(w.condition, Fixed | Robin | Open)]
    opened = any(isinstance(wall.condition, Open) for wall in lossy)
    outlets = discrete.transport.operator().flows if opened else {}

    def losses(wall: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The area of absorbing wall at each node, and the load of the leaky walls."""
        held, load = np.zeros((2, nodes))
        for each in lossy:
            rows = (
                slice(None) if wall is None else np.flatnonzero(find_rows(each.facets, wall) >= 0)
            )
            if not len(facets := each.facets[rows]):
                continue
            if isinstance(each.condition, Robin):
                h = each.spread(each.h.fixed, nodes)
                load += wall_matrix(discrete.space, facets, h).sum(axis=1)
            elif isinstance(each.condition, Open):
                load += outlets[each.name][rows].sum(axis=0)
            else:
                np.add.at(
                    held, facets, facet_integrals(discrete.space, facets).sum(axis=1)[:, None]
                )
        return held, load

    whole = name_of_all(mesh)
    parts = {whole: losses(None)} | {name: losses(f) for name, f in mesh.boundaries.items()}
    parts = {name: each for name, each in parts.items() if name == whole or np.any(each)}
    held, loads = np.array(list(parts.values())).swapaxes(0, 1)
    values = held / np.where(held[0] > 0, held[0], 1)
    with one_blas_thread:
        loads = (loads - (discrete.backward_coupling @ values.T).T)[:, discrete.free]
        values[:, discrete.free] = steady(discrete.system.backward, loads, TOL)
    return dict(zip(parts, values, strict=True))
