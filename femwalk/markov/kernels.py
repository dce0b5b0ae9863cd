"""The heat kernel between many points of a mesh, by solves or from the slow modes."""

import logging
from functools import partial
from math import gamma, pi
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from femwalk.errors import InputError
from femwalk.fem.accuracy.answers import meeting
from femwalk.fem.space.space import Space
from femwalk.markov import gram
from femwalk.markov.chain import MeshChain
from femwalk.markov.gram import KernelBlock, Loads
from femwalk.markov.timing import as_times, check_resolution
from femwalk.numerics.linear.system import Needs
from femwalk.numerics.time.integrator import SMALLEST_TOL, Integrator

logger = logging.getLogger(__name__)

# The bound on the modes that are left out rests on this.
NEEDS = (Needs.SYMMETRY,)
SOLVERS = ("auto", "chebyshev", "spectrum")
# Costs, in solves with one right-hand side: a source in a block, for each digit of `tol`; the
# search for modes, at first and for each; and keeping k of them orthogonal, for each of k².
SOURCE_COST, SEARCH_COST, MODE_COST, PAIR_COST = 1.2, 100, 4, 0.02
# Values in the modes of one kernel: 400 MB, and about three times that while they are found.
MODE_VALUES = 50_000_000
# The fields of so many sources are solved for as well, to test the modes' own error.
CHECKED = 4


class Located(NamedTuple):
    """Points and their loads."""

    points: np.ndarray
    loads: Loads

    @classmethod
    def of(cls, space: Space, given: Any, name: str) -> "Located":
        """A user's points, which must be inside."""
        points = space.mesh.as_points(given, name)
        return cls(points, space.source_loads(points, f"{name}'s point"))

    @classmethod
    def pair(cls, space: Space, X: Any, Y: Any) -> tuple["Located", "Located"]:
        """Two sets of points, which are one object if they are equal, or `Y` is None."""
        first = cls.of(space, X, "X")
        second = first if Y is None else cls.of(space, Y, "Y")
        return first, first if np.array_equal(first.points, second.points) else second


class Kernels:
    """The kernel of one walk at one time, to `tol` of the peak of each source's field."""

    def __init__(
        self, chain: MeshChain, t: Any, tol: float, solver: str = "auto", client: Any = None
    ) -> None:
        if (time := as_times(t)).ndim:
            raise InputError(f"t must be one time here; got {len(time)}.")
        if solver not in SOLVERS:
            raise InputError(f"unknown solver {solver!r}. Use one of: {', '.join(SOLVERS)}.")
        self._integrator = meeting(
            chain.discrete, Integrator(solver.replace("spectrum", "auto"), tol, client=client)
        )
        self._chain, self._time, self._solver, self._tol = (
            chain,
            float(time),
            solver,
            float(self._integrator.tol),
        )
        if solver == "spectrum":
            chain.system.require(NEEDS, "a kernel from the spectrum")

    def between(self, first: Located, second: Located) -> np.ndarray:
        """k_t. Only the fewer points are sources, and need cells that resolve the time."""
        if len(second.points) < len(first.points):
            return gram.between(self._read, *self._resolved(second, first)).T
        return gram.between(self._read, *self._resolved(first, second))

    def with_diagonals(self, first: Located, second: Located) -> tuple[np.ndarray, ...]:
        """k_t(x, y), k_t(x, x) and k_t(y, y)."""
        return gram.with_diagonals(self._read, *self._resolved(first, second))

    def distances(self, first: Located, second: Located) -> np.ndarray:
        chain, loads = self._chain, self._resolved(first, second)
        doubled = Kernels(chain, 2 * self._time, self._tol, self._solver, self._integrator.client)
        found = gram.distances(partial(doubled._read, decaying=True), chain.system, *loads)
        found[cdist(first.points, second.points, "chebyshev") == 0] = 0
        return found * np.sqrt(chain.discrete.mass.totals.sum() / chain.system.mass.totals.sum())

    def block(self, sources: Located, targets: Located) -> KernelBlock:
        """The kernel from `sources`."""
        return self._read(*self._resolved(sources, targets))

    def _resolved(self, first: Located, second: Located) -> tuple[Loads, Loads]:
        """The loads on the free nodes, with a warning if the time is too short for their cells."""
        discrete = self._chain.discrete
        if discrete.problem.accuracy is None:
            check_resolution(discrete, first.loads, first.points, self._time)
        loads = discrete.restricted(first.loads)
        return loads, loads if first is second else discrete.restricted(second.loads)

    def _read(self, loads: Loads, readings: Loads, decaying: bool = False) -> KernelBlock:
        gram.check_room(loads, readings)
        if self._solver != "chebyshev" and loads.shape[0] and not self._chain.system.lacks(NEEDS):
            if (block := self._from_modes(loads, readings, decaying)) is not None:
                logger.debug("The kernel comes from the spectrum")
                return block
            if self._solver == "spectrum":
                raise InputError("the slow modes cannot meet tol at this t. Use solver='auto'.")
        return self._from_solves(loads, readings, decaying, self._integrator)

    def _from_solves(
        self, loads: Loads, readings: Loads, decaying: bool, integrator: Integrator
    ) -> KernelBlock:
        block, times = gram.empty_block(loads, readings), np.array([self._time])
        finish = partial(_read_first, loads, readings)  # so that no field leaves its worker
        system = self._chain.system
        for _, which, part, _ in integrator.blocks(system, loads, times, decaying, finish):
            block.enter(which, part)
        return block

    def _from_modes(self, loads: Loads, readings: Loads, decaying: bool) -> KernelBlock | None:
        """The sum over the slow modes; None if that is dearer than solves, or misses `tol`.

        The modes left out add at most exp(−λ t) √(k₀(x, x) k₀(y, y)), where λ is the last rate.
        """
        chain, tol = self._chain, self._tol
        mass, inverse = chain.system.mass.totals, 1 / chain.system.mass.lower_bound
        sizes, others = (np.sqrt(each.power(2) @ inverse) for each in (loads, readings))
        sizes *= np.maximum(sizes, others.max(initial=0))
        count = self._modes_below(np.log(max(sizes.max() * mass.sum(), 2) / tol) / self._time)
        while self._affordable(count, loads.shape[0]):
            try:
                rates, vectors = chain.modes(max(count, chain.known_modes))
            except InputError:  # too stiff for modes, though not for solves
                return None
            decay = np.exp(-rates * self._time) * ((rates > 0) | (not decaying))
            at_sources = loads @ vectors.T
            own = np.square(at_sources) @ decay  # which no field's peak is below
            left_out = 0 if len(rates) == chain.size else np.exp(-rates[-1] * self._time) * sizes
            if (left_out <= tol / 2 * own).all():
                at_sources *= decay
                worst = np.argsort(own / np.maximum(sizes, 1e-300))
                rows = worst[np.linspace(0, len(worst) - 1, CHECKED).astype(int)]
                if not self._agrees(loads[rows], at_sources[rows] @ vectors, decaying):
                    return None
                values = at_sources @ (readings @ vectors.T).T
                return KernelBlock(values, own, _peaks(at_sources, vectors))
            count = 2 * len(rates)
        return None

    def _agrees(self, loads: Loads, fields: np.ndarray, decaying: bool) -> bool:
        tol, every = self._tol, sp.eye_array(self._chain.size, format="csr")
        finer = Integrator(tol=max(tol / 10, SMALLEST_TOL))
        exact = self._from_solves(loads, every, decaying, finer)
        return bool((np.abs(fields - exact.values).max(axis=1) <= 0.7 * tol * exact.peaks).all())

    def _modes_below(self, rate: float) -> int:
        """Weyl's estimate, with room for the walls' share."""
        discrete, dim = self._chain.discrete, self._chain.discrete.mesh.dim
        with np.errstate(over="ignore"):
            waves = (rate * discrete.capacity / discrete.conductivity) ** (dim / 2)
            count = discrete.mesh.volumes @ waves / (gamma(dim / 2 + 1) * (4 * pi) ** (dim / 2))
        count = min(count, self._chain.size)
        return int(count + 2 * count ** (1 - 1 / dim) + len(self._chain.system.closed) + 4)

    def _affordable(self, modes: int, sources: int) -> bool:
        chain, modes = self._chain, min(modes, self._chain.size)
        if modes * chain.size > MODE_VALUES:
            return False
        unknown = modes > chain.known_modes
        search = (SEARCH_COST + MODE_COST * modes + PAIR_COST * modes**2) * unknown
        solves = SOURCE_COST * -np.log10(self._tol) * (sources - 2 * CHECKED)
        if self._integrator.client is not None:
            solves /= len(self._integrator.client.nthreads()) or 1
        return self._solver == "spectrum" or bool(search < solves)


def _read_first(
    loads: Loads, readings: Loads, which: np.ndarray, states: np.ndarray
) -> KernelBlock:
    return KernelBlock.of(states[0], loads[which], readings)


def _peaks(coefficients: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A bound on the peak of each sum of modes, without the sums."""
    return np.abs(coefficients) @ np.abs(vectors).max(axis=1)
