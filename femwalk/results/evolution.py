"""What a simulation gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import frozen
from femwalk.errors import muted
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import Display, GridFunction, MeshError
from femwalk.fem.forms import facet_integrals
from femwalk.fem.problem.walls import name_of_all, twins
from femwalk.fem.space.space import Space, Weighted
from femwalk.geometry.cells.topology import find_rows
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.results.flux import flux_of


class MassBalance(NamedTuple):
    """At each time: what there is, and since the start what has come and gone.

    `flow` is the rate out through each named wall, and `outflow` its sum over time.
    """

    total: np.ndarray
    supplied: np.ndarray
    decayed: np.ndarray
    flow: Mapping[str, np.ndarray]
    outflow: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class EvolutionResult:
    """`values` `(T, unknowns)` of "phi" or "amount" on a `discrete` problem, good to `tol`.

    `times` are shaped as they were given. The `balance` costs more than the field, and is found
    only when it is called. If the run needed cells of its `own`, the values are on that space,
    and it was `solved_on` that. Its clock started at `epoch`. If it is `positive`, functions were
    shown no φ below zero. At `wells`, which are point supplies in 2D or 3D, it is infinite.
    """

    discrete: DiscreteProblem
    name: str
    times: np.ndarray
    values: np.ndarray
    tol: float
    balance: Callable[[], MassBalance]
    warnings: tuple[str, ...]
    error: MeshError
    own: Space | None = None
    epoch: float = 0.0
    solver: str = "chebyshev"
    positive: bool = False
    solved_on: DiscreteProblem | None = None
    wells: np.ndarray | None = None

    @cached_property
    def _cells(self) -> DiscreteProblem:
        """The problem on the space of the values."""
        if self.solved_on is not None or self.own is None:
            return self.solved_on or self.discrete
        with muted():  # it was said of the run
            return DiscreteProblem(self.discrete.problem, self.own.unweighted)

    @property
    def phi(self) -> np.ndarray:
        """φ `(T, unknowns)`, whichever the values are."""
        space = self.function.space
        return self.values / space.node_weight if isinstance(space, Weighted) else self.values

    def flux(self) -> GridFunction:
        """−κ∇φ + w φ v."""
        times = self.epoch + self.times.reshape(-1)
        return flux_of(self._cells, self.function, self.phi, times, self.positive)

    def walls(self) -> dict[str, tuple[float, np.ndarray]]:
        """By name, each wall's area, and the mean of φ on it at each time."""
        space, found = self.function.space.unweighted, {}
        for name, facets in {name_of_all(space.mesh): None, **space.mesh.boundaries}.items():
            facets = _outer(space.mesh, self.discrete) if facets is None else facets
            weights = (
                facet_integrals(space, facets).sum(axis=0) if len(facets) else np.zeros(space.size)
            )
            doubled = len(facets) and twins(space.mesh, facets).size == facets.size
            area = float(weights.sum())
            found[name] = area / (2 if doubled else 1), self.phi @ weights / (area or np.nan)
        return found

    @property
    def function(self) -> GridFunction:
        """The field, with an axis of time if the times had one."""
        discrete, times, levelled = self.discrete, frozen(self.times), self.name == "phi"
        space = self.own or (discrete.space if levelled else discrete.amounts)
        values, axes = (self.values, ("time",)) if times.ndim else (self.values[0], ())
        labels = self.name, axes, times[()], discrete.problem.time_unit
        display = Display(levelled, self.tol, discrete.overlay, wells=self.wells)
        own: Any = {
            "epoch": self.epoch,
            "error": self.error,
            "shown_on": None if self.own is None else discrete.space.front,
        }
        return GridFunction(space, values, *labels, display=display, **own)


def _outer(mesh: Triangulation, discrete: DiscreteProblem) -> np.ndarray:
    """The walls, less the sides of contacts, which a mesh from a file takes for walls."""
    inner = [mesh.boundaries[gap.wall.name] for gap in discrete.transport.gaps]
    return mesh.true_walls[find_rows(mesh.true_walls, np.vstack([mesh.walls[:0], *inner])) < 0]
