"""Where walkers are."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from femwalk.checks import frozen
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import Display, GridFunction, MeshError
from femwalk.limits import require_memory
from femwalk.results.flux import flux_of

# A total this near 1 is 1, so that ψ is the very probability where the two are the same field.
ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class TransitionResult:
    """`phi` `(S, T, unknowns)` on a `discrete` problem, with its `mass` and `error` `(S, T)`.

    `sources` and `times` are shaped as they were given; a start from a density has no sources.
    `method` has the solver that ran, and its `tol` or `time_steps`.
    """

    discrete: DiscreteProblem
    sources: np.ndarray | None
    times: np.ndarray
    phi: np.ndarray
    mass: np.ndarray
    method: dict[str, Any]
    warnings: tuple[str, ...] = ()
    error: MeshError = field(default_factory=MeshError)

    def __post_init__(self) -> None:
        for array in (self.sources, self.times, self.phi, self.mass):
            if array is not None:
                frozen(array)

    @property
    def tol(self) -> float:
        """The share of the peak below which values are noise."""
        return self.method.get("tol", 1e-6)

    @property
    def points(self) -> np.ndarray | None:
        """The sources as rows."""
        return None if self.sources is None else np.atleast_2d(self.sources)

    @property
    def axes(self) -> tuple[str, ...]:
        """The axes that the arguments had."""
        many = self.sources is not None and self.sources.ndim == 2
        return ("source",) * many + ("time",) * self.times.ndim

    def shaped(self, values: np.ndarray) -> np.ndarray:
        """`(S, T, ...)` values, with those axes alone."""
        source, time = (slice(None) if axis in self.axes else 0 for axis in ("source", "time"))
        return values[source, time, ...]

    def flux(self) -> GridFunction:
        """−κ∇φ + w φ v."""
        times = np.tile(self.times.reshape(-1), len(self.phi))
        rows = self.phi.reshape(len(times), -1)
        return flux_of(self.discrete, self.function("phi"), rows, times, False)

    def function(self, name: str, phi: np.ndarray | None = None) -> GridFunction:
        """The field "phi", "probability" or "psi": all of it, or else from a part of `phi`."""
        discrete, values = self.discrete, self.shaped(self.phi) if phi is None else phi
        space, display = discrete.space, Display(tol=self.tol, overlay=discrete.overlay)
        if name != "phi":
            cure = "Index .phi, or take fewer sources at once."
            require_memory(16.0 * values.size, f"all of {name}", cure)
            space = discrete.amounts if name == "probability" else discrete.data
            values = values * space.node_weight
        if name == "psi":
            totals = (values @ space.weights)[..., None]
            totals[np.abs(totals - 1) < ROUNDING] = 1
            values /= np.where(totals > 0, totals, np.inf)
        if phi is not None:
            return GridFunction(space, values, name, display=display, limits=(0, None))
        if self.points is not None:
            starts = self.points[:, None].repeat(self.times.size, axis=1)
            display = display._replace(sources=self.shaped(starts))
        unit = discrete.problem.time_unit
        own: Any = {"limits": (0, None), "error": self.error if name == "phi" else None}
        times = self.times[()]
        return GridFunction(space, values, name, self.axes, times, unit, display=display, **own)
