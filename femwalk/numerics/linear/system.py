"""The pair (M, K) of the equation M u' + K u = 0, which is all that the solvers see.

Vectors are rows, and come in blocks of shape `(count, n)`.
"""

import threading
from collections.abc import Iterable
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components, reverse_cuthill_mckee

from femwalk.errors import InputError
from femwalk.limits import capacity
from femwalk.numerics.linear import multigrid
from femwalk.numerics.linear.factor import (
    HEAVY,
    PEAK_BYTES,
    SOLVE,
    Analysis,
    Factor,
    SingularError,
    factor_size,
)
from femwalk.numerics.linear.mass import DiagonalMass, Mass
from femwalk.numerics.linear.triangle import Triangle, places, ranks

# Factors and modes kept between calls. The newest factor stays whatever its size.
CACHE_BYTES = 1 << 30
CACHE_ENTRIES = 8
# A factor may take this share of the memory. Under the second number of bytes, it is always made.
CROWDING, LARGE = 0.6, 1.5e9
# Multigrid takes so many times longer on cells of high order.
HIGH_ORDER = 3.0
# The solves of whoever cannot say.
MANY = 1000.0
# Iterative refinement gains this factor a step at worst. A solve less exact is of no use.
ROUNDING_LIMIT = 1e-2
# The error seen on the constant vector has been up to ten times smaller than that on others.
ROUNDING_MARGIN = 10
# These bring the bound on the rates from twice the truth to within a few tenths of it.
BOUNDING_STEPS = 8
# The order of fewer nodes does not matter, as their values stay in the fastest cache.
CACHED_NODES = 5000
# A sheet of fewer unknowns keeps the ordering of its factors. Elsewhere memory matters more.
ANALYSED = 80_000
# A solid has longer rows than this, and a sheet is at most this many times √n across.
SOLID_ROW, SHEET_WIDTH = 10, 9


class Needs(Enum):
    """What a solver may rest on. Each method that can be chosen lists its `NEEDS`."""

    SYMMETRY = "a symmetric stiffness matrix (no drift)"
    LUMPING = "a diagonal mass matrix"


class System:
    """A `mass`, diagonal or sparse, and a `stiffness`, `symmetric` or not, on `size` unknowns.

    `leak` holds the row sums of the stiffness. They are given, not summed, because exact zeros
    matter: a connected piece that leaks nowhere is *closed*, and keeps its total for ever.
    With a drift they are the column sums, unless it is the `adjoint` of such a system.
    `dim` is the dimension of the mesh, from which costs are estimated; 0 if there is none. Systems
    with one pattern may share its `analysis`.
    """

    def __init__(
        self,
        mass: Mass,
        stiffness: sp.csr_array,
        leak: np.ndarray,
        dim: int = 0,
        symmetric: bool = True,
        adjoint: bool = False,
        analysis: Analysis | None = None,
    ) -> None:
        self.adjoint = adjoint
        self.mass, self.stiffness, self.leak, self.dim = mass, stiffness, leak, dim
        self.size, self.symmetric, self._spent = len(leak), symmetric, 0.0
        self._resolvents: dict[float, Resolvent] = {}
        self._lock, self._modes_bytes = threading.Lock(), 0
        self.analysis = analysis or Analysis() if self.size < ANALYSED and dim in (1, 2) else None

    def __reduce__(self) -> tuple[Any, ...]:  # without its factors
        return System, (self.mass, self.stiffness, self.leak, *self.kind)

    @property
    def kind(self) -> tuple[int, bool, bool]:
        """What its parts have in common with it."""
        return self.dim, self.symmetric, self.adjoint

    @property
    def backward(self) -> "System":
        """The system of what is expected from each start, whose K is transposed."""
        return self if self.symmetric else self._transposed

    @cached_property
    def _transposed(self) -> "System":
        return System(self.mass, sp.csr_array(self.stiffness.T), self.leak, self.dim, False, True)

    def lacks(self, needs: Iterable[Needs]) -> list[str]:
        """What the system would have to be, for a solver with these `needs`."""
        has = {Needs.SYMMETRY: self.symmetric, Needs.LUMPING: isinstance(self.mass, DiagonalMass)}
        return [need.value for need in needs if not has[need]]

    def require(self, needs: Iterable[Needs], solver: str) -> None:
        """Refuse a solver that would be wrong on this system."""
        if lacking := self.lacks(needs):
            raise InputError(f"{solver} needs {' and '.join(lacking)}, which this walk has not.")

    def part(self, unknowns: np.ndarray, leak: np.ndarray | None = None) -> "System":
        """The system of some unknowns. Unless they are whole pieces, they have a new `leak`."""
        stiffness = self.stiffness[unknowns][:, unknowns]
        leak = self.leak[unknowns] if leak is None else leak
        return System(self.mass.part(unknowns), stiffness, leak, *self.kind)

    def losing(self, loss: sp.csr_array) -> "System":
        """The system with a symmetric `loss` added to K."""
        stiffness, leak = sp.csr_array(self.stiffness + loss), self.leak + loss.sum(axis=1)
        return System(self.mass, stiffness, leak, *self.kind)

    def spent(self, more: float = 0.0) -> float:
        """The cost of the series that have run with no factor, after so much `more`."""
        self._spent += more
        return self._spent

    @cached_property
    def piece(self) -> np.ndarray:
        """The number of each node's connected piece."""
        # Most have one piece, which a search shows several times sooner.
        if not self.size or len(breadth_first_order(self.stiffness, 0)[0]) == self.size:
            return np.zeros(self.size, np.int32)
        return connected_components(self.stiffness, directed=False)[1]

    @cached_property
    def node_rates(self) -> np.ndarray:
        """The rate at which a walker leaves each node."""
        return self.stiffness.diagonal() / self.mass.diagonal

    @cached_property
    def fastest(self) -> float:
        """With a diagonal mass, a bound on every rate: Collatz and Wielandt's, for |M⁻¹K|."""
        order, stiffness = self.banded
        sizes, vector, bound = abs(stiffness), np.ones(len(order)), np.inf
        for _ in range(BOUNDING_STEPS):
            image = sizes @ vector / self.mass.diagonal[order]
            bound = min(bound, float((image / vector).max()))
            vector = np.maximum(image / (image.max() or 1), 1e-200)
        return bound or 1.0

    @cached_property
    def order(self) -> np.ndarray:
        """The unknowns, so that neighbours are near each other."""
        if self.size < CACHED_NODES:
            return np.arange(self.size, dtype=np.int32)
        return reverse_cuthill_mckee(self.stiffness, symmetric_mode=True)

    @cached_property
    def banded(self) -> tuple[np.ndarray, sp.csr_array]:
        """That order, and the stiffness in it."""
        order, small = self.order, self.size < CACHED_NODES
        return order, self.stiffness if small else self.stiffness[order][:, order]

    @property
    def bulky(self) -> bool:
        """Whether it is more like a solid than a sheet or a line."""
        if self.dim or self.stiffness.nnz <= SOLID_ROW * self.size:
            return self.dim == 3
        return self.width > SHEET_WIDTH * np.sqrt(self.size)

    @cached_property
    def width(self) -> float:
        """About the most nodes in a cut across the mesh."""
        rows, columns = places(self.stiffness, ranks(self.order))
        return float(np.abs(columns - rows).max(initial=1))

    @cached_property
    def closed(self) -> np.ndarray:
        """For each piece, whether it keeps its total."""
        return np.bincount(self.piece, self.leak != 0) == 0

    @cached_property
    def rate(self) -> float:
        """The rate of exchange between neighbours in the fastest piece: the unit of 1/time."""
        # A leak does not count: however large, it cancels against nothing.
        exchange = np.maximum(self.stiffness.diagonal() - np.abs(self.leak), 0)
        rates = np.bincount(self.piece, exchange) / self._piece_mass
        return float(rates.max() or self.node_rates.max()) or 1.0

    @cached_property
    def _piece_mass(self) -> np.ndarray:
        totals, whole = self.mass.totals, len(self.closed) == 1  # a plain sum rounds far less
        return totals.sum(keepdims=True) if whole else np.bincount(self.piece, totals)

    @cached_property
    def _members(self) -> sp.csr_array:
        nodes = np.arange(self.size)
        return sp.csr_array((np.ones(len(nodes)), (self.piece, nodes)))

    def sums(self, rows: np.ndarray) -> np.ndarray:
        """At each node, the sum of some `rows` over its piece."""
        return (self._members @ rows.T).T[:, self.piece]

    def restore(self, states: np.ndarray, totals: np.ndarray) -> None:
        """Give closed pieces back their `totals`, in place, in step with the states' sizes."""
        if self.closed.any() and not self.adjoint:
            weights = self.mass.totals
            sizes = np.abs(states) * (weights > 0)
            missing = (totals - self.sums(states * weights)) * self.closed[self.piece]
            states += sizes * missing / np.maximum(self.sums(sizes * weights), 1e-300)

    def equilibrium(self, loads: np.ndarray) -> np.ndarray:
        """Where states with M u = `loads` end up. One piece gives a column, which broadcasts."""
        level = self.closed / self._piece_mass
        if len(level) == 1:
            return loads.sum(axis=1, keepdims=True) * level
        return ((self._members @ loads.T).T * level)[:, self.piece]

    def deflated(self, loads: np.ndarray) -> np.ndarray:
        """`loads`, less the part that never decays."""
        rest = self.equilibrium(loads) * self.mass.totals
        return np.subtract(loads, rest, out=rest)

    def deflate(self, states: np.ndarray) -> None:
        """Remove, in place, the part of `states` that never decays."""
        if self.closed.any():
            whole = len(self.closed) == 1  # which needs no copy of the states
            totals = self.mass.totals
            states -= self.equilibrium((states @ totals)[:, None] if whole else states * totals)

    @cached_property
    def _edges(self) -> tuple[sp.csr_array, np.ndarray]:
        upper = sp.triu(self.stiffness, 1, format="coo")
        count = upper.nnz
        ends = np.c_[upper.row, upper.col].ravel()
        entries = np.tile([1.0, -1.0], count), ends, 2 * np.arange(count + 1)
        differences = sp.csr_array(entries, shape=(count, self.size))
        return differences, -upper.data

    def apply(self, states: np.ndarray) -> np.ndarray:
        """K u, from differences between neighbours, which do not cancel when u is smooth."""
        if not self.symmetric:
            return (self.stiffness @ states.T).T
        differences, weights = self._edges
        flows = weights[:, None] * (differences @ states.T)
        return (differences.T @ flows).T + self.leak * states

    def decay_rates(self, states: np.ndarray) -> np.ndarray:
        """The Rayleigh quotient of each state: no later decay of its M norm is faster."""
        differences, weights = self._edges
        energy = weights @ np.square(differences @ states.T) + np.square(states) @ self.leak
        return energy / np.maximum(self.mass.norm(states) ** 2, np.finfo(float).tiny)

    def cached_steps(self) -> list[float]:
        """The steps whose resolvents cost nothing to ask for."""
        with self._lock:
            return list(self._resolvents)

    @property
    def iterable(self) -> bool:
        """Whether multigrid can stand in for its factor."""
        return self.dim == 3 and self.symmetric and multigrid.is_installed()

    def multigrid_cost(self, solves: float) -> float:
        """The seconds for so many solves, if they are better done without a factor; else ∞.

        That is so if the factor would crowd the memory, or if it is large and would take longer.
        """
        if not self.iterable or PEAK_BYTES * factor_size(self.size, 3)[0] < min(
            LARGE, CROWDING * capacity()
        ):
            return np.inf
        entries, making = factor_size(self.size, 3, self.width)
        cost = self.stiffness.nnz * (multigrid.SETTING_UP + solves * multigrid.SOLVING)
        cost *= 1 if isinstance(self.mass, DiagonalMass) else HIGH_ORDER
        sooner = PEAK_BYTES * entries > LARGE and cost < making + solves * SOLVE * entries
        return cost if sooner or PEAK_BYTES * entries > CROWDING * capacity() else np.inf

    def resolvent(self, step: float, solves: float = MANY) -> "Resolvent":
        """(M + step K)⁻¹, for about so many `solves`; from the cache where possible.

        Raises `SingularError` if the step is so long that rounding in K drowns M.
        """
        iterative = self.multigrid_cost(solves) < np.inf
        with self._lock:
            found = self._resolvents.pop(step, None)
            if found is None or found.iterative > iterative:
                found = Resolvent(self, step, iterative)
            self._resolvents[step] = found
            self._make_room()
            return found

    def may_keep(self, nbytes: int) -> bool:
        """Whether modes of this size fit in the cache. Factors then give way to them."""
        with self._lock:
            self._modes_bytes = nbytes if nbytes <= CACHE_BYTES else self._modes_bytes
            self._make_room()
        return nbytes <= CACHE_BYTES

    def _make_room(self) -> None:
        kept = self._resolvents
        for oldest in list(kept)[:-1]:
            held = self._modes_bytes + sum(each.factor.nbytes for each in kept.values())
            if len(kept) > CACHE_ENTRIES or held > CACHE_BYTES:
                del kept[oldest]


class Resolvent:
    """One backward-Euler step of length `step`, on the part of a state that decays.

    It holds no reference to its system, so that dropping a system frees its factors at once.
    """

    def __init__(self, system: System, step: float, iterative: bool = False) -> None:
        self.step, self.iterative = step, iterative
        with np.errstate(over="ignore"):  # Factor names the cause
            matrix = sp.csr_array(step * system.stiffness + system.mass.matrix)
        # The exact solution is 1 everywhere, so this measures what rounding does to slow modes.
        trial = system.mass.totals + step * system.leak if system.symmetric else matrix.sum(axis=1)
        self.factor: multigrid.Multigrid | Factor
        if iterative:
            matrix = matrix[system.order]
            matrix = matrix[:, system.order].sorted_indices()
            self.factor = multigrid.Multigrid(matrix, trial, system.order)
        else:
            if system.symmetric and system.analysis is None and matrix.nnz > HEAVY:
                matrix = Triangle.of(matrix, system.order)
            self.factor = Factor(matrix, trial, system.bulky, system.symmetric, system.analysis)
        self.rounding = max(
            float(np.abs(self.factor.trial_solution - 1).max()), iterative * multigrid.ACCURACY
        )
        if not self.rounding < ROUNDING_LIMIT:
            raise SingularError

    def refinements(self, accuracy: float) -> int:
        """The steps of iterative refinement that make one solve good to `accuracy`."""
        error = ROUNDING_MARGIN * self.rounding
        return 0 if error <= accuracy else int(np.ceil(np.log(accuracy) / np.log(error))) - 1

    def solve(
        self, system: System, loads: np.ndarray, refinements: int = 0, spare: bool = False
    ) -> np.ndarray:
        """(M + step K)⁻¹ loads, less each closed piece's mean if K is symmetric.

        Loads that are `spare` may be overwritten.
        """
        states = self.factor.solve(loads, spare and not refinements)
        for _ in range(refinements):
            residual = loads - system.mass.apply(states) - self.step * system.apply(states)
            states += self.factor.solve(residual)
        if system.symmetric:
            system.deflate(states)
        return states
