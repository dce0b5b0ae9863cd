"""A density at quadrature points, from which its integrals on a mesh follow."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.quadrature import quantile, simplex_rule

# Where a density changes by more than this factor among a cell and its neighbours, it may jump
# inside the cell, …
ROUGH = 1.25
# … which is then sampled at about 100 points, by splitting its edges this often, …
FINE_SPLITS = {1: 48, 2: 6, 3: 3}
# … or less often, where that would take more points than this in all.
FINE_POINTS = 1 << 23
# Points handed to a density at once.
CHUNK = 1 << 19


@dataclass(frozen=True)
class Quadrature:
    """The points of a barycentric `rule` in some `cells` of a mesh.

    The rule is `(q, corners)`, or `(cells, q, corners)` for points of its own in each cell.
    Values there may be negative only if it is `signed`. With a `corner`, values that are given at
    nodes are taken from that corner throughout each cell, which lumps them. In curved
    cells the points have their `exact` coordinates.
    """

    mesh: Triangulation
    cells: np.ndarray
    rule: np.ndarray
    signed: bool = False
    corner: int | None = None
    exact: np.ndarray | None = None

    def part(self, rows: np.ndarray) -> "Quadrature":
        """The points in some of the cells."""
        rule = self.rule if self.rule.ndim == 2 else self.rule[rows]
        exact = None if self.exact is None else self.exact[rows]
        return replace(self, cells=self.cells[rows], rule=rule, exact=exact)

    def interpolated(self, corners: np.ndarray) -> np.ndarray:
        """The values `(cells, q)` of what is linear between `corners`, `(cells, corners)`."""
        if self.rule.ndim == 2:
            return corners @ self.rule.T
        return np.einsum("ck,cqk->cq", corners, self.rule)

    @cached_property
    def points(self) -> np.ndarray:
        """`(cells × q, D)`, cell by cell."""
        if self.exact is not None:
            return self.exact
        nodes = self.mesh.cells[self.cells]
        return np.stack([self.interpolated(x[nodes]).ravel() for x in self.mesh.points.T], axis=1)

    def checked(self, values: np.ndarray, name: str) -> np.ndarray:
        """`values` at these points, which must be finite and, unless `signed`, ≥ 0."""
        good = np.isfinite(values) & (self.signed | (values >= 0))
        if not good.all():
            row, column = np.unravel_index(good.argmin(), good.shape)
            value, point = values[row, column], self.points[row * self.rule.shape[-2] + column]
            fault = "negative" if -np.inf < value < 0 else "not finite"
            raise InputError(f"{name} is {fault} at {show(point)}: {value:g}.")
        return values


Change = Callable[[np.ndarray], np.ndarray]


class Averages(ABC):
    """A density's values throughout a `mesh`, which lie between `smallest` and `largest`."""

    mesh: Triangulation
    smallest: float
    largest: float

    @abstractmethod
    def mean(self, function: Change = np.asarray) -> np.ndarray:
        """The average in each cell of a function of the density."""

    def coefficient(self, function: Change = np.asarray, conducts: bool = False) -> np.ndarray:
        """The same, as the space's forms take it for a capacity, or for what `conducts`."""
        return self.mean(function)

    def slopes(self, floor: float) -> np.ndarray:
        """About |∇ log ρ| in each cell. A jump along or close to a cell's side does not count."""
        raise NotImplementedError

    def typical(self) -> float:
        """The median of the density, weighted by its own mass."""
        masses, peak = self.mean() * self.mesh.volumes, self.largest
        held = np.flatnonzero(masses)
        # The mean value that the mass in a cell sees, which a partly empty cell does not lower.
        levels = peak * self.mean(lambda x: (x / peak) ** 2)[held] / (self.mean()[held] / peak)
        return quantile(levels, masses[held])


class Projection(Averages):
    """The values of `at` throughout `mesh`, which must be finite and, unless `signed`, ≥ 0.

    Every cell gets a rule that is exact for quadratics. Unless `doubtful` is None, those cells,
    and any where the values change fast, get a fine one in its place.
    """

    def __init__(
        self,
        mesh: Triangulation,
        at: Callable[[Quadrature], np.ndarray],
        doubtful: np.ndarray | None,
        name: str = "the density",
        signed: bool = False,
        corner: int | None = None,
    ) -> None:
        self.mesh, self._at, self._name, self._options = mesh, at, name, (signed, corner)
        everywhere, rule = np.arange(len(mesh.cells)), simplex_rule(mesh.dim)
        values = self._sample(everywhere, rule)
        self._coarse, self._groups = values, [(everywhere, rule, values)]
        if doubtful is not None:
            rough = self._rough(np.abs(values))
            rough[doubtful] = True
            if rough.any():
                cells = np.flatnonzero(rough)
                affordable = (FINE_POINTS / (len(cells) * len(rule))) ** (1 / mesh.dim)
                fine = simplex_rule(mesh.dim, int(np.clip(affordable, 2, FINE_SPLITS[mesh.dim])))
                smooth = everywhere[~rough], rule, values[~rough]
                self._groups = [smooth, (cells, fine, self._sample(cells, fine))]
        self.smallest = min(values.min(initial=np.inf) for _, _, values in self._groups)
        self.largest = max(values.max(initial=0) for _, _, values in self._groups)

    def _sample(self, cells: np.ndarray, rule: np.ndarray) -> np.ndarray:
        step, parts = max(1, CHUNK // len(rule)), []
        for start in range(0, len(cells), step):
            quadrature = Quadrature(self.mesh, cells[start : start + step], rule, *self._options)
            parts.append(quadrature.checked(self._at(quadrature), self._name))
        return np.concatenate(parts)

    def _rough(self, values: np.ndarray) -> np.ndarray:
        cells = self.mesh.cells
        low, high = np.full(len(self.mesh.points), np.inf), np.zeros(len(self.mesh.points))
        for corner, value in zip(cells.T, np.broadcast_to(values, cells.shape).T, strict=True):
            np.minimum.at(low, corner, value)  # point i of the rule is the one nearest corner i
            np.maximum.at(high, corner, value)
        within = np.maximum.reduce(list(values.T)) > ROUGH * np.minimum.reduce(list(values.T))
        return within | (high > ROUGH * low)[cells].any(axis=1)

    def mean(self, function: Change = np.asarray) -> np.ndarray:
        result = np.empty(len(self.mesh.cells))
        for cells, _, values in self._groups:
            result[cells] = function(values) @ np.full(values.shape[1], 1 / values.shape[1])
        return result

    def slopes(self, floor: float) -> np.ndarray:
        # A linear function's deviation in a simplex is about a fifth of its change along an edge.
        return 5 * np.log(np.maximum(self._coarse, floor)).std(axis=1) / self.mesh.sizes

    def corner_loads(self) -> np.ndarray:
        """∫ ρ N_i over each cell, `(cells, corners)`."""
        loads = np.empty(self.mesh.cells.shape)
        for cells, rule, values in self._groups:
            loads[cells] = np.broadcast_to(values, (len(cells), len(rule))) @ rule / len(rule)
        return loads * self.mesh.volumes[:, None]
