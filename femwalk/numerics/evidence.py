"""Bayesian linear regression with a flat prior on the mean, and its marginal likelihood.

    y = mean + features · c + noise,    c ~ N(0, scale × C),    noise ~ N(0, scale × ratio)

C is a diagonal of `variances`, plus a `share` of one fixed matrix. The scale has a closed form,
and one eigendecomposition serves every ratio.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr

# The noise's variance lies within these shares of the signal's largest.
RATIOS = np.geomspace(1e-12, 1e4, 321)
# So many priors, evenly drawn by their likelihood, stand for all.
DRAWS = 32


class Evidence(NamedTuple):
    """A prior, and the log marginal likelihood at its best `scale` and `ratio`."""

    log: float
    scale: float
    ratio: float
    variances: np.ndarray
    share: float


class Posterior(NamedTuple):
    """The mean and covariance of c, with the constant mean as one more entry."""

    mean: np.ndarray
    covariance: np.ndarray

    def at(self, features: np.ndarray, with_variance: bool) -> np.ndarray:
        """The mean and the variance, or zeros, of the function at `features`: `(2, m)`."""
        rows = np.c_[features, np.ones(len(features))]
        variance = np.zeros(len(rows))
        if with_variance:
            variance = np.maximum(np.einsum("mk,mk->m", rows @ self.covariance, rows), 0)
        return np.array([rows @ self.mean, variance])


class Regression:
    """Observations `y` at `features` `(m, k)`, reduced to at most k + 1 rows.

    `fixed` is the fixed matrix of the prior. A known `noise` variance sets scale × ratio.
    """

    def __init__(
        self, features: np.ndarray, y: np.ndarray, fixed: np.ndarray, noise: float | None
    ) -> None:
        self._count, self._centres, self._level = len(y), features.mean(axis=0), y.mean()
        triangle = qr(np.c_[features - self._centres, y - self._level], mode="raw")[1]
        self._features, self._y = triangle[:, :-1], triangle[:, -1]
        self._fixed, self._noise = fixed, noise
        self._fixed_gram = self._features @ fixed @ self._features.T

    def _decomposed(self, variances: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        gram = self._features * variances @ self._features.T + share * self._fixed_gram
        values, vectors = eigh(gram, driver="evd", check_finite=False)
        return np.maximum(values, 0), vectors

    def evidence(self, variances: np.ndarray, share: float) -> Evidence:
        """How likely this prior makes the observations."""
        values, vectors = self._decomposed(variances, share)
        ratios, free = RATIOS * (values[-1] or 1), self._count - 1
        misfit = (np.square(self._y @ vectors) / (values + ratios[:, None])).sum(axis=1)
        volume = np.log1p(values / ratios[:, None]).sum(axis=1) + free * np.log(ratios)
        scales = np.maximum(misfit / free, 1e-200) if self._noise is None else self._noise / ratios
        logs = -(misfit / scales + volume + free * np.log(2 * np.pi * scales)) / 2
        best = logs.argmax()
        return Evidence(float(logs[best]), scales[best], ratios[best], variances, share)

    def posterior(self, priors: Sequence[Evidence]) -> Posterior:
        """The coefficients given the observations, under priors that count by their likelihood."""
        weights = np.exp([each.log - max(each.log for each in priors) for each in priors])
        ticks = (np.arange(DRAWS) + 0.5) / DRAWS * weights.sum()
        drawn, weights = np.unique(np.searchsorted(weights.cumsum(), ticks), return_counts=True)
        priors, weights = [priors[each] for each in drawn], weights / DRAWS
        means, scatter, noise = [], np.zeros_like(self._fixed), 0.0
        for weight, prior in zip(weights, priors, strict=True):
            values, vectors = self._decomposed(prior.variances, prior.share)
            whitening = vectors / np.sqrt(values + prior.ratio)
            before = np.diag(prior.variances) + prior.share * self._fixed
            gains = before @ (self._features.T @ whitening)
            means.append(gains @ (self._y @ whitening))
            scatter += weight * prior.scale * (before - gains @ gains.T)
            noise += weight * prior.scale * prior.ratio
        mean = weights @ np.array(means)
        scatter += (means - mean).T * weights @ (means - mean)
        lifting = np.vstack([np.eye(len(mean)), -self._centres])
        covariance = lifting @ scatter @ lifting.T
        covariance[-1, -1] += noise / self._count
        return Posterior(np.r_[mean, self._level - self._centres @ mean], covariance)
