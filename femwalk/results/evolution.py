"""What a simulation gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from femwalk.checks import frozen
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import Display, GridFunction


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
    only when it is called.
    """

    discrete: DiscreteProblem
    name: str
    times: np.ndarray
    values: np.ndarray
    tol: float
    balance: Callable[[], MassBalance]
    warnings: tuple[str, ...]

    @property
    def function(self) -> GridFunction:
        """The field, with an axis of time if the times had one."""
        discrete, times, levelled = self.discrete, frozen(self.times), self.name == "phi"
        space, unit = discrete.space if levelled else discrete.amounts, discrete.problem.time_unit
        values, axes = (self.values, ("time",)) if times.ndim else (self.values[0], ())
        display = Display(levelled, self.tol, discrete.overlay)
        return GridFunction(space, values, self.name, axes, times[()], unit, display=display)
