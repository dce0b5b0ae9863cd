"""What a simulation gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import frozen
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import Display, GridFunction, MeshError
from femwalk.fem.space.space import Space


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
    only when it is called. If the run needed cells of its `own`, the values are on that space.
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

    @property
    def function(self) -> GridFunction:
        """The field, with an axis of time if the times had one."""
        discrete, times, levelled = self.discrete, frozen(self.times), self.name == "phi"
        space = self.own or (discrete.space if levelled else discrete.amounts)
        values, axes = (self.values, ("time",)) if times.ndim else (self.values[0], ())
        labels = self.name, axes, times[()], discrete.problem.time_unit
        display, shown = Display(levelled, self.tol, discrete.overlay), discrete.space.front
        own: Any = {"error": self.error, "shown_on": None if self.own is None else shown}
        return GridFunction(space, values, *labels, display=display, **own)
