"""The walks behind the live page, with what was last asked of them. Threads may share it."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from femwalk.errors import muted
from femwalk.explorer.state import NOTCHES
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.problem.medium import MODELS, DensityMedium, as_model
from femwalk.front import unwrap
from femwalk.markov.timing import default_times
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk

PATHS, PATH_STEPS = 5, 300
# Enough answers of each kind for a few tabs.
KEPT = 4

Point = tuple[float, ...]


class Walks:
    """A `first` walk under each of its `models`. `source` is where it starts, at its `times`."""

    def __init__(self, first: Walk, source: np.ndarray | None, times: np.ndarray | None) -> None:
        discrete = unwrap(first).discrete
        self.first, self.mesh, name = first, discrete.mesh, discrete.problem.medium.name
        self.models = list(dict.fromkeys([name, *MODELS * (first.model is not None)]))
        start = _central(discrete) if source is None else self.mesh.wrapped(source[None])[0]
        self.source, self.times = tuple(start.tolist()), np.ravel(() if times is None else times)
        self.under, self.ladder = cache(self._under), lru_cache(KEPT)(self._ladder)
        self.result, self.paths = lru_cache(KEPT)(self._result), lru_cache(KEPT)(self._paths)

    def _under(self, model: str) -> Walk:
        if model == self.models[0]:
            return self.first
        first, exponents = unwrap(self.first).discrete, as_model(model, self.mesh.dim)
        density, problem = Interpolant(first.density_function), first.stored()
        medium = DensityMedium(model, density, exponents, problem.medium.rate)
        return Walk(replace(problem, medium=medium))

    def _ladder(self, model: str, source: Point) -> np.ndarray:
        """The time at each notch: from just resolved at the source to nearly mixed."""
        discrete = unwrap(self.under(model)).discrete
        given = self.times if (model, source) == (self.models[0], self.source) else np.empty(0)
        ends = np.r_[default_times(discrete, discrete.space.source_loads(np.array(source))), given]
        times = np.geomspace(ends.min(), ends.max(), NOTCHES + 1)
        times = np.array([float(f"{time:.3g}") for time in times])
        times[np.abs(np.log(times / given[:, None])).argmin(axis=1)] = given
        return times

    def _result(
        self, model: str, source: Point, time: float, tol: float
    ) -> tuple[Transition, list[str]]:
        """The walk, and its warnings."""
        with muted() as said:
            result = self.under(model).transition(source, time, tol=tol, estimate_error=False)
        return result, [*result.warnings, *said]

    def _paths(self, model: str, source: Point, time: float) -> np.ndarray:
        return self.under(model).sample_paths(source, time, PATHS, steps=PATH_STEPS, seed=0)


def _central(discrete: DiscreteProblem) -> np.ndarray:
    """A place to start: in the cell that is nearest to the middle of the density."""
    mesh = discrete.mesh
    weights, centres = discrete.density * mesh.volumes, mesh.centres
    return centres[mesh.frame.distance(centres, weights @ centres / weights.sum()).argmin()]
