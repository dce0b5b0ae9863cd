"""Laplace's approximation: the mode of the field and the coefficients, and the evidence there."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.linalg

from femwalk.numerics.linear.cholesky import Cholesky
from femwalk.numerics.linear.factor import SingularError
from femwalk.priors.families import Family, Terms
from femwalk.priors.field import MaternField
from femwalk.priors.posterior import RINGS, Posterior, Rows, loose_variances

STEPS, HALVINGS = 200, 40
# Twice the log density that is left to gain: at the mode, where rounding may stop the way there,
# and where a whole step is safe.
AT_MODE, ROUNDING, SAFE = 1e-7, 1e-4, 1e-2
# An old factor serves so long as each step leaves less than this share of that.
SLOW = 0.05
# The spread of the posterior and its mean are fitted to each other so many times.
ROUNDS = 3
# Under a log link, the coefficients may leave the η of a row this unsure, as a deviation; or more,
# if it stays so many deviations below the data's level.
LOOSEST, CLEAR = 2.0, 6.0


class Solver(Protocol):
    def solve(self, gradient: np.ndarray, /) -> np.ndarray: ...


class Slope(NamedTuple):
    """A log density's `value` and `gradient`, and the rows' `weights` in its Hessian."""

    value: float
    gradient: np.ndarray
    weights: np.ndarray


def climb(
    at: Callable[[np.ndarray], Slope],
    curvature: Callable[[np.ndarray], Solver],
    place: np.ndarray,
    solver: Solver | None = None,
) -> tuple[np.ndarray, Slope]:
    """The peak of a concave function, by Newton's method. An old `solver` may serve at first."""
    with np.errstate(over="ignore", invalid="ignore"):
        slope, before = at(place), np.inf
        for _ in range(STEPS):
            if not np.isfinite(slope.value):
                break
            step = solver.solve(slope.gradient) if solver else np.nan * place
            if not (gain := step @ slope.gradient) < max(SLOW * before, AT_MODE):
                step = (solver := curvature(slope.weights)).solve(slope.gradient)
                if ROUNDING > (gain := step @ slope.gradient) > before / 2:
                    return place, slope
            for _ in range(HALVINGS):
                if (found := at(place + step)).value > slope.value or gain < SAFE:
                    break
                step /= 2
            place, slope, before = place + step, found, gain
            if gain < AT_MODE:
                return place, slope
    raise SingularError


class Dense:
    """The factor of a small positive definite matrix."""

    def __init__(self, matrix: np.ndarray) -> None:
        try:
            self.root = scipy.linalg.inv(scipy.linalg.cholesky(matrix))
        except (scipy.linalg.LinAlgError, ValueError):
            raise SingularError from None

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        return self.root @ (gradient @ self.root)


class Curvature:
    """The Hessian H of u and β, with β eliminated last."""

    def __init__(
        self, rows: Rows, prior: np.ndarray, ridge: np.ndarray, weights: np.ndarray
    ) -> None:
        self.values, weighed = prior + weights @ rows.pairs, weights[:, None] * rows.design
        self._parts = rows.projector.T @ weighed, rows.design.T @ weighed + np.diag(ridge)
        self.factor = Cholesky(rows.ground.pattern(RINGS), self.values)

    @cached_property
    def loose(self) -> np.ndarray:
        """A root of what β adds to the covariance."""
        across, own = self._parts
        answers = self.factor.solve(across)
        return np.vstack([-answers @ (root := Dense(own - across.T @ answers).root), root])

    @property
    def log_det(self) -> float:
        root = self.loose[-self.loose.shape[1] :]
        return self.factor.log_det - 2 * float(np.log(root.diagonal()).sum())

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        size, found = len(self._parts[0]), self.loose @ (gradient @ self.loose)
        found[:size] += self.factor.solve(gradient[:size])
        return found


class Laplace:
    """The posterior of `rows` with an `offset`, for any range, σ and family.

    The coefficients have the prior precisions `ridge`, where 0 is flat. Each search for a mode goes
    on from the last, and the first from the coefficients `first`.
    """

    def __init__(
        self, rows: Rows, offset: np.ndarray, ridge: np.ndarray, first: np.ndarray
    ) -> None:
        self._rows, self._offset, self._ridge = rows, offset, ridge
        self.place, self._size = (
            np.r_[np.zeros(rows.ground.space.size), first],
            rows.ground.space.size,
        )
        self._curvature: Curvature | None = None
        self._unit_prior = lru_cache(4)(self._prior)

    def _prior(self, length: float) -> tuple[np.ndarray, float]:
        """The values and the log determinant of the precision for σ = 1."""
        ground, every = self._rows.ground, np.arange(self._size)
        field, pattern = (
            MaternField(ground, length, 1, 2 - ground.mesh.dim / 2),
            ground.pattern(RINGS),
        )
        factor, values = field.factor((0.0,) * RINGS)
        deviations = np.sqrt(factor.inverse[pattern.find(every, every)])
        values = values * deviations[pattern.rows] * deviations[pattern.columns]
        return values, factor.log_det + 2 * float(np.log(deviations).sum())

    def _mode(
        self, prior: np.ndarray, terms: Callable[[np.ndarray], Terms], quadratic: bool = False
    ) -> Slope:
        rows, size = self._rows, self._size
        precision, made = rows.ground.pattern(RINGS).matrix(prior), list[Curvature]()

        def at(place: np.ndarray) -> Slope:
            logs, scores, weights = terms(self._offset + rows.times(place))
            pull = np.r_[precision @ place[:size], self._ridge * place[size:]]
            return Slope(logs.sum() - pull @ place / 2, rows.gathered(scores) - pull, weights)

        def curvature(weights: np.ndarray) -> Curvature:
            if not (quadratic and made):
                made[:] = [Curvature(rows, prior, self._ridge, weights)]
            return made[0]

        place, slope = climb(at, curvature, self.place, None if quadratic else self._curvature)
        self.place, self._curvature = place, curvature(slope.weights)
        return slope

    def evidence(
        self, length: float, sigma: float, family: Family, guess: np.ndarray | None = None
    ) -> tuple[float, np.ndarray]:
        """The log of the marginal likelihood, and the mode, which is near any `guess`."""
        self.place = self.place if guess is None else guess
        unit, log_det = self._unit_prior(length)
        value = self._mode(unit / sigma**2, family.terms, family.QUADRATIC).value
        own: Any = self._curvature
        value += family.constant() + (log_det - own.log_det) / 2 - self._size * np.log(sigma)
        scales = np.where(self._ridge > 0, self._ridge, 2 * np.pi)
        return float(value + np.log(scales).sum() / 2), self.place

    @property
    def root(self) -> np.ndarray:
        """That of the coefficients' covariance, at the last mode."""
        assert self._curvature is not None
        return self._curvature.loose[self._size :]

    def posterior(
        self, length: float, sigma: float, family: Family, unsure: np.ndarray
    ) -> Posterior:
        """The posterior after a call of `evidence`, with columns of what else is `unsure`.

        A skewed posterior has its mean away from its mode. So this is the normal one whose mean
        score is zero, and whose precision is the mean curvature (Opper and Archambeau, 2009).
        """
        rows, prior = self._rows, self._unit_prior(length)[0] / sigma**2
        level = family.level(self._offset) if family.LOG else -np.inf
        for _ in range(ROUNDS):
            own: Any = self._curvature
            loose, eta = np.hstack([own.loose, unsure]), rows.times(self.place)
            root = loose[self._size :]
            if family.QUADRATIC:
                break
            if family.LOG:
                loose = _reined(loose, rows, np.maximum((level - eta) / CLEAR, LOOSEST))
            variances = rows.pairs @ own.factor.inverse + loose_variances(rows, loose, level - eta)
            self._mode(prior, partial(family.expected, deviations=np.sqrt(variances)))
        return Posterior(rows.ground, self.place, own.values, loose, root, level)


def _reined(loose: np.ndarray, rows: Rows, allowed: np.ndarray) -> np.ndarray:
    """`loose`, drawn in until it leaves no row of the data a larger deviation than is `allowed`.

    Where a covariate leads only to zeros, η is open downwards but not upwards. A normal η would be
    open both ways, and its exponential would have absurd draws.
    """
    seen = rows.times(loose) / allowed[:, None]
    for _ in range(10 * loose.shape[1]):
        sizes = np.linalg.norm(seen, axis=1)
        if sizes.max() < 1.05:
            break
        along, cut = seen[sizes.argmax()] / sizes.max(), 1 - 1 / sizes.max()
        seen, loose = (each - cut * np.outer(each @ along, along) for each in (seen, loose))
    return loose
