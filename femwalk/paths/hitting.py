"""First passage: how soon walkers reach a target, whether they do, and which wall takes them."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.checks import call_on_points
from femwalk.errors import InputError, ResolutionWarning, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.forms import wall_matrix
from femwalk.fem.problem.walls import EVERY_WALL, Fixed, Robin, name_of_all
from femwalk.front import unwrap
from femwalk.geometry.cells.simplices import volumes
from femwalk.geometry.cells.topology import edges_of, find_rows
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.linear.factor import one_blas_thread
from femwalk.numerics.linear.steady import steady
from femwalk.numerics.linear.system import System

TOL = 1e-10
# A target's border is found on each edge to one part in 2^this.
HALVINGS = 12
# A target is thin if, for each of its nodes, so many edges pass through it with neither end in it.
PIERCED = 0.25


class Target(NamedTuple):
    """The nodes in a target, and tests for the parts of it whose border may cut through cells."""

    nodes: np.ndarray
    tests: list[Any]


def as_target(
    mesh: Triangulation, given: Any, name: str, spared: np.ndarray | None = None
) -> Target:
    """The target that a name, a `Domain`, a rule, or a list of those stands for.

    "boundary" leaves out the facets whose nodes are all `spared`.
    """
    nodes, tests = np.zeros(len(mesh.points), bool), []
    for part in given if isinstance(given, list | tuple | set) else [given]:
        if isinstance(part, str | int | np.integer):
            rows = _named(mesh, str(part), name)
            if spared is not None and part == EVERY_WALL:
                rows = rows[~spared[rows].all(axis=1)]
            nodes[rows] = True
            continue
        if isinstance(part, Domain):
            test: Any = unwrap(part).on(mesh, name).contains
        elif callable(part):
            test = partial(_passing, part, name)
        else:
            raise InputError(
                f"{name} is the name of a wall or a region, a Domain, a rule, or a list of those; "
                f"got {part!r}. For a point, use a small Domain.ball."
            )
        if not (inside := test(mesh.points)).any():
            raise InputError(
                f"{name} holds no node of the mesh: it lies outside, or is smaller than the cells. "
                "For a small one, mesh the domain with conform=."
            )
        met: Any = unwrap(part).cells_met(mesh) if isinstance(part, Domain) else []
        if _is_thin(mesh, inside, test, met):
            warn(
                f"part of {name} is thinner than the cells, so walkers can miss it. Mesh the "
                "domain with conform=, or more finely.",
                ResolutionWarning,
            )
        nodes |= inside
        tests.append(test)
    if not nodes.any():
        raise InputError(f"{name} is empty.")
    return Target(nodes, tests)


def _is_thin(mesh: Triangulation, inside: np.ndarray, test: Any, met: Any) -> bool:
    """Whether edges pass through a target, or it meets cells that are far from all its nodes."""
    near = np.zeros(len(inside), bool)
    near[mesh.cells[inside[mesh.cells].any(axis=1)]] = True
    edges = edges_of(mesh.cells[near[mesh.cells].any(axis=1)]).reshape(-1, 2)
    edges = np.unique(np.sort(edges[~inside[edges].any(axis=1)], axis=1), axis=0)
    pierced = test(mesh.points[edges].mean(axis=1)).sum() if len(edges) else 0
    return bool(pierced > 2 + PIERCED * inside.sum() or not near[mesh.cells[met]].any(axis=1).all())


def _passing(rule: Any, name: str, points: np.ndarray) -> np.ndarray:
    return call_on_points(rule, points.copy(), name) != 0


def _named(mesh: Triangulation, part: str, name: str) -> np.ndarray:
    if part in mesh.boundaries:
        return mesh.boundaries[part]
    if part in mesh.regions:
        return mesh.cells[mesh.regions[part]]
    if part != EVERY_WALL:
        known = ", ".join([*mesh.boundaries, *mesh.regions, f"{EVERY_WALL} (every wall)"])
        raise InputError(f"{name}: there is no wall or region {part!r}. The names are: {known}.")
    if not len(mesh.walls):
        raise InputError(f"{name}: the mesh is closed, and has no wall.")
    return mesh.walls


class Passage:
    """The walk that stops in the `targets`. `rest` are the nodes where it goes on."""

    def __init__(self, discrete: DiscreteProblem, targets: list[Target]) -> None:
        self._discrete, self._targets = discrete, targets
        system, free = discrete.system, discrete.free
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
        self.system = System(system.mass.part(going), stiffness, leak, system.dim, system.symmetric)
        shape = (count, len(stopped))
        extra = np.abs(links.data) * (1 / shares - 1)
        extra *= (gained / np.maximum(np.bincount(links.row, extra, count), 1e-300))[links.row]
        self._exits = sp.csr_array((extra - links.data, (links.row, ends)), shape=shape)
        self._exits -= discrete.coupling[self.rest]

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
    lossy = [w for w in discrete.walls if isinstance(w.condition, Fixed | Robin)]

    def losses(wall: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The area of absorbing wall at each node, and the load of the leaky walls."""
        held, load = np.zeros((2, nodes))
        for _, facets, condition, *_ in lossy:
            facets = facets if wall is None else facets[find_rows(facets, wall) >= 0]
            if not len(facets):
                continue
            if isinstance(condition, Robin):
                load += condition.h * wall_matrix(discrete.space, facets).sum(axis=1)
            else:
                np.add.at(held, facets, volumes(mesh.flat_facets(facets))[:, None])
        return held, load

    whole = name_of_all(mesh)
    parts = {whole: losses(None)} | {name: losses(f) for name, f in mesh.boundaries.items()}
    parts = {name: each for name, each in parts.items() if name == whole or np.any(each)}
    held, loads = np.array(list(parts.values())).swapaxes(0, 1)
    values = held / np.where(held[0] > 0, held[0], 1)
    with one_blas_thread:
        loads = (loads - (discrete.coupling @ values.T).T)[:, discrete.free]
        values[:, discrete.free] = steady(discrete.system, loads, TOL)
    return dict(zip(parts, values, strict=True))
