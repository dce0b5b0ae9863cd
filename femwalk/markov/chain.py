"""A walk as the learning methods see it, whether on a mesh or on a graph."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import frozen
from femwalk.errors import progress
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.forms import mass_matrix
from femwalk.numerics.eigen.graphs import bounded_modes, is_slender
from femwalk.numerics.eigen.slowest import Modes, slowest_modes
from femwalk.numerics.linear.mass import DiagonalMass
from femwalk.numerics.linear.system import System
from femwalk.numerics.quadrature import quantile
from femwalk.numerics.time.integrator import Integrator
from femwalk.numerics.time.polynomial import exponentials

# Beyond this many steps, a slender graph's factor is cheaper than products.
LONG_WALK = 2000
# Space with no data, if it holds under the first share of the walkers, is made this much lighter.
EMPTY_SHARE, LIGHTER = 0.02, 1e-3


class Chain(ABC):
    """M u' + K u = 0 on nodes. `presence` is the share of the data at each, and sums to 1."""

    # The error of `propagate`, relative to the peak of each state.
    tol: float
    _known: Modes = (np.empty(0), np.empty((0, 0)))

    def __init__(self, system: System | None, presence: np.ndarray) -> None:
        self._system, self.presence = system, presence / presence.sum()

    @property
    def system(self) -> System:
        assert self._system is not None
        return self._system

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_known"}

    @property
    def size(self) -> int:
        return len(self.presence)

    @property
    def known_modes(self) -> int:
        """How many modes cost nothing to ask for."""
        return len(self._known[0])

    def modes(self, count: int) -> Modes:
        """The rates of the slowest modes, and their M-orthonormal vectors as rows."""
        rates, vectors = self._known
        if len(rates) < min(count, self.size):
            progress("Finding modes")
            rates, vectors = self._find_modes(min(count, self.size))
            found = frozen(rates), frozen(vectors)
            self._known = found if self.system.may_keep(vectors.nbytes) else self._known
        return rates[:count], vectors[:count]

    def propagate(self, loads: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The states `(times, count, n)` at ascending `times`, from each row of `loads`."""
        states = np.empty((len(times), *loads.shape))
        integrator = Integrator(tol=self.tol)
        for when, which, block, _ in integrator.blocks(self.system, sp.csr_array(loads), times):
            states[when, which] = block
        return states

    @cached_property
    def links(self) -> sp.coo_array:
        """For each pair of neighbours, what it costs to part them."""
        return sp.coo_array(-sp.triu(self.system.stiffness, 1))

    @property
    def inhabited(self) -> "Chain":
        """A chain with about the same slow modes where there are data, and none elsewhere."""
        return self

    @property
    @abstractmethod
    def step(self) -> float:
        """The time in which a walker typically gets to a neighbouring node."""

    @abstractmethod
    def _find_modes(self, count: int) -> Modes: ...


class MeshChain(Chain):
    """The free unknowns of a `discrete` problem. Its data are the density above the floor."""

    tol = 1e-9

    def __init__(self, discrete: DiscreteProblem, system: System | None = None) -> None:
        excess = np.maximum(discrete.density - (discrete.settings.get("floor") or 0), 0)
        data = excess if excess.any() else discrete.density
        presence = discrete.mesh.lumped(data)[discrete.free] + 1e-300
        super().__init__(system, presence)
        self.discrete, self._empty = discrete, (data == 0) & (system is None)

    @property
    def system(self) -> System:
        """Only now is a walk refused that does not stay as it is."""
        return self._system or self.discrete.system

    @cached_property
    def inhabited(self) -> Chain:
        discrete, system = self.discrete, self.system
        weights = discrete.capacity * discrete.mesh.volumes
        if not 0 < weights[self._empty].sum() < EMPTY_SHARE * weights.sum():
            return self
        # Walkers that hurry through empty space have no slow modes there.
        lighter = discrete.capacity * np.where(self._empty, LIGHTER, 1)
        mass = mass_matrix(discrete.space, discrete.space.at_quadrature(lighter)).part(
            discrete.free
        )
        rest = system.stiffness, system.leak, system.dim, system.symmetric
        return MeshChain(discrete, System(mass, *rest))

    @cached_property
    def links(self) -> sp.coo_array:
        # Times the length, a conductance is κ times an area, whatever the size of the cells.
        links, mesh = sp.coo_array(-sp.triu(self.system.stiffness, 1)), self.discrete.mesh
        ends = (self.discrete.space.points[self.discrete.free[end]] for end in links.coords)
        links.data *= mesh.frame.distance(*ends)
        return links

    @cached_property
    def step(self) -> float:
        times = self.discrete.crossing_times[self.discrete.free]
        return quantile(times, self.presence) / 2

    def _find_modes(self, count: int) -> Modes:
        return slowest_modes(self.system, count)


class GraphChain(Chain):
    """The walk on symmetric `weights` whose number of steps is Poisson, with the mean t."""

    tol = 1e-12
    step = 1.0

    def __init__(self, weights: sp.csr_array, presence: np.ndarray) -> None:
        degrees = weights.sum(axis=1)
        moves = weights - sp.diags_array(weights.diagonal())
        stiffness = sp.csr_array(sp.diags_array(moves.sum(axis=1)) - moves)
        super().__init__(System(DiagonalMass(degrees), stiffness, np.zeros(len(degrees))), presence)
        self.root, self._weights = np.sqrt(degrees), weights

    @cached_property
    def symmetric(self) -> sp.csr_array:
        """The symmetric form of P."""
        scaling = sp.diags_array(1 / self.root)
        return sp.csr_array(scaling @ self._weights @ scaling)

    @cached_property
    def _banded(self) -> tuple[np.ndarray, sp.csr_array]:
        """With neighbours side by side, a product is several times quicker."""
        order = self.system.order
        return order, self.symmetric[order][:, order]

    @cached_property
    def _slender(self) -> bool:
        return is_slender(self.system)

    def propagate(self, loads: np.ndarray, times: np.ndarray) -> np.ndarray:
        if times[-1] > LONG_WALK and (self._slender or self.size < LONG_WALK):
            return super().propagate(loads, times)
        order, symmetric = self._banded
        states = np.empty((len(times), *loads.shape))
        columns = np.ascontiguousarray((loads / self.root).T[order])
        states[..., order] = exponentials(symmetric, columns, times).swapaxes(1, 2)
        return states / self.root

    def _find_modes(self, count: int) -> Modes:
        return slowest_modes(self.system, count, bounded_modes)
