"""A Gaussian process on a walk's slow modes, with its kernel chosen by marginal likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from femwalk.errors import note, progress
from femwalk.fem.forms import wall_matrix
from femwalk.markov.chain import Chain, MeshChain
from femwalk.numerics.evidence import Evidence, Posterior, Regression

# Modes are doubled from the first number until the last of them show this little beside the noise.
FIRST_MODES, MOST_MODES, UNSEEN = 128, 1024, 0.02
# They are enough too if the faster half of them adds less than this to the log likelihood.
NEEDLESS = 1.0
# Modes beyond so many for each row only mimic noise.
MODES_PER_ROW = 1.5
# Times are tried in steps of this factor, up to so many times the slowest mode's.
TIME_STEP, LONGEST = 1.3, 20.0
# Kernels that are averaged lie this many steps apart.
STRIDE = 3
# The variance that comes through the walls, as shares of the kernel's own.
WALL_SHARES = (0.0, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5, 1e6)
# The flow through the walls varies about as fast as this mode does.
WALL_MODE = 3
# A kernel this much less likely than the best, in the logarithm, has no say.
UNLIKELY = 4.0
# Up to this smoothness, modes converge slowly.
ROUGH = 1.5


Place = tuple[int, int]


class Fit(NamedTuple):
    """A kernel: its smoothness, its time, its place in the grid, and its likelihood."""

    nu: float
    time: float
    place: Place
    evidence: Evidence


class Chosen(NamedTuple):
    """The likeliest kernel: its noise's variance, its log likelihood, the functions that it is made
    of, and the variance that is typically `unknown` with no data."""

    time: float
    nu: float
    noise: float
    log: float
    functions: int
    unknown: float


class Process(Protocol):
    @property
    def chosen(self) -> Chosen: ...

    def at(self, loads: sp.csr_array, points: Any, with_variance: bool) -> np.ndarray:
        """The mean and the variance `(2, m)` at `points`; with no `loads`, the level's."""


class ModeProcess(NamedTuple):
    """The modes, and their coefficients' posterior."""

    chosen: Chosen
    vectors: np.ndarray
    posterior: Posterior

    def at(self, loads: sp.csr_array, points: Any, with_variance: bool) -> np.ndarray:
        return self.posterior.at(loads @ self.vectors.T, with_variance)


@dataclass(frozen=True)
class KernelSearch:
    """The kernels to choose from; the heat kernel's smoothness is infinite. None is unknown."""

    smoothnesses: Sequence[float]
    time: float | None
    noise: float | None
    modes: int | None
    through_walls: bool

    def run(
        self, chain: Chain, loads: sp.csr_array, y: np.ndarray, rough: Callable[[], Process] | None
    ) -> Process:
        """The process for the values `y` at the points with these `loads`.

        If they have rough detail that the first modes miss, it is the `rough` one, if any.
        """
        # On a mesh, only the slower modes are those of the shape.
        most = int(np.clip(MODES_PER_ROW * len(y), 2 * FIRST_MODES, MOST_MODES))
        most = min(most, chain.size // (4 if isinstance(chain, MeshChain) else 1))
        count = max(2, self.modes or min(FIRST_MODES + int(chain.system.closed.sum()), most))
        starts: list[tuple[float, Fit | None]] = [(nu, None) for nu in self.smoothnesses]
        while True:
            rates, vectors = chain.modes(count)
            progress("Fitting the kernel")
            features, film = loads @ vectors.T, self._film(chain, rates, vectors)
            regression = Regression(features, y, film, self.noise)
            grids = [KernelGrid(chain, regression, rates, nu, self.time, film) for nu, _ in starts]
            fits = [grid.climb(start) for grid, (_, start) in zip(grids, starts, strict=True)]
            best = max(fits, key=lambda fit: fit.evidence.log)
            least = best.evidence.log - UNLIKELY
            variances = best.evidence.variances + best.evidence.share * film.diagonal()
            shown = variances * np.square(features).sum(axis=0) / best.evidence.ratio
            if self.modes or shown[-len(rates) // 10 :].mean() < UNSEEN:
                break
            slower = best.evidence.variances * (np.arange(len(rates)) < len(rates) // 2)
            if (
                len(y) > len(rates)
                and regression.evidence(slower, best.evidence.share).log
                > best.evidence.log - NEEDLESS
            ):
                break
            if rough and best.nu <= ROUGH:
                return rough()
            if count >= most:
                if count < chain.size:
                    note(f"detail finer than the {count:,} slowest modes counts as noise")
                break
            count = 2 * count if 3 * count < most else most
            # More modes can only help a rougher kernel.
            smoothest = max(fit.nu for fit in fits if fit.evidence.log > least)
            starts = [(fit.nu, fit) for fit in fits if fit.nu <= smoothest]
        likely = [each for g, fit in zip(grids, fits, strict=True) for each in g.round(fit, least)]
        unknown = best.evidence.scale * variances @ (np.square(vectors) @ chain.presence)
        noise, log = best.evidence.scale * best.evidence.ratio, best.evidence.log
        chosen = Chosen(best.time, best.nu, noise, log, len(vectors), unknown)
        return ModeProcess(chosen, vectors, regression.posterior(likely))

    def _film(self, chain: Chain, rates: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The covariance of the steady field that a smooth, random flow through the walls makes.

        Every mode is level at the walls, and so without this is every function of the process.
        """
        moving = rates > 1e-12 * rates[-1]
        if not (self.through_walls and isinstance(chain, MeshChain) and moving.any()):
            return np.zeros((len(rates),) * 2)
        mesh = chain.discrete.mesh
        if not len(mesh.walls):
            return np.zeros((len(rates),) * 2)
        on_walls = wall_matrix(chain.discrete.space, mesh.walls)
        flows = vectors @ (on_walls @ vectors.T) / (1 + rates / rates[moving][: WALL_MODE + 1][-1])
        fields = flows * (moving / np.where(moving, rates, 1))[:, None]
        fields /= np.linalg.norm(fields)
        return fields @ fields.T


class KernelGrid:
    """The kernels of one smoothness, by the number of their time and of their wall share."""

    def __init__(
        self,
        chain: Chain,
        regression: Regression,
        rates: np.ndarray,
        nu: float,
        time: float | None,
        film: np.ndarray,
    ) -> None:
        self._regression, self._rates, self._nu = regression, rates, nu
        # A graph has no dimension of its own.
        self._power = nu + (chain.discrete.mesh.dim if isinstance(chain, MeshChain) else 2) / 2
        self._moving, self._times = rates > 1e-12 * rates[-1], np.array([time or 1.0])
        if time is None and self._moving.any():
            longest = LONGEST / rates[self._moving][0]
            steps = np.log(longest * rates[-1]) / np.log(TIME_STEP)
            self._times = longest / TIME_STEP ** np.arange(steps)
        self._shape = len(self._times), len(WALL_SHARES) if film.any() else 1
        self._fits: dict[Place, Fit] = {}

    def _fit(self, place: Place) -> Fit:
        if place not in self._fits:
            nu, time = self._nu, float(self._times[place[0]])
            scaled = self._rates * time
            variances = np.exp(-scaled if nu == np.inf else -self._power * np.log1p(scaled / nu))
            share = WALL_SHARES[place[1]] * variances[self._moving].sum()
            self._fits[place] = Fit(nu, time, place, self._regression.evidence(variances, share))
        return self._fits[place]

    def _inside(self, places: list[Place]) -> list[Place]:
        return [(i, j) for i, j in places if 0 <= i < self._shape[0] and 0 <= j < self._shape[1]]

    def _beside(self, place: Place, stride: int) -> list[Place]:
        i, j = place
        return self._inside([place, (i - stride, j), (i + stride, j), (i, j - 1), (i, j + 1)])

    def _best(self, places: list[Place]) -> Place:
        return max(places, key=lambda place: self._fit(place).evidence.log)

    def climb(self, start: Fit | None) -> Fit:
        """The likeliest kernel, by steps uphill from `start` or from the best of a rough scan."""
        scan = [(i, j) for i in range(0, self._shape[0], 2 * STRIDE) for j in (0, 3)]
        if start is not None:
            nearest = int(np.abs(np.log(self._times / start.time)).argmin())
            scan = [(nearest, min(start.place[1], self._shape[1] - 1))]
        place = self._best(self._inside(scan))
        for stride in (STRIDE, 1):
            while (better := self._best(self._beside(place, stride))) != place:
                place = better
        return self._fit(place)

    def round(self, top: Fit, least: float) -> list[Evidence]:
        """The evenly spaced kernels round `top` whose log likelihood is above `least`."""
        found, waiting = {}, [top.place]
        while waiting:
            place = waiting.pop()
            if place not in found and self._fit(place).evidence.log > least:
                found[place] = self._fit(place).evidence
                waiting += self._beside(place, STRIDE)
        return list(found.values())
