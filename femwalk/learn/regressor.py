"""Gaussian-process regression with a walk's own kernels."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from femwalk.checks import as_numbers, as_positive
from femwalk.errors import InputError, warn
from femwalk.fem.fields.field import field_of
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.fem.problem.medium import Model
from femwalk.front import unwrap
from femwalk.learn.base import WalkEstimator, as_time
from femwalk.learn.estimator import MeanAndStd
from femwalk.learn.process import KernelSearch
from femwalk.walk.walk import Walk

if TYPE_CHECKING:
    from femwalk.learn.hints import Rows

KERNELS = ("matern", "heat")
SMOOTHNESSES = (0.5, 1.0, 1.5, 2.5, 5.0)
# No noise is taken as this share of the range of the values.
EXACT = 1e-6
# Beyond the data, values may change by this many times their range across the width of the box.
SLOPE = 1.5
# Rows predicted at once.
CHUNK = 4096


@dataclass(eq=False, repr=False, kw_only=True)
class WalkRegressor(RegressorMixin, WalkEstimator):
    """A Gaussian process that smooths round walls and along surfaces, and not across them.

    Its covariance is Σ_j S(λ_j) v_j(x) v_j(y) over the walk's slow modes, with S = exp(−λ t) for
    the heat kernel, and S = (1 + λ t / ν)^−(ν + d/2) for the Matérn kernel. √(2 D t) is the length
    scale of both. The mean is an unknown constant. The density is uniform, but for any prior.

    Parameters
    ----------
    kernel : "matern" or "heat"
        The form of S. The heat kernel is the smoother one.
    t, nu, noise : float or "auto"
        The time, the Matérn smoothness, and the standard deviation of the noise. "auto" is the
        value with the largest marginal likelihood; predictions average the kernels by theirs.
    through_walls : bool
        Add, as far as the likelihood asks for it, the steady field of a smooth flow through the
        walls. Without it every prediction is level where it meets a wall.
    n_modes : int or "auto"
        "auto" takes as many as the data can show, up to 1,024. Finer detail counts as noise.
    (shared parameters)

    Attributes
    ----------
    field_, std_ : Field
        On a mesh, the prediction and its standard deviation everywhere.
    walk_, t_, nu_, noise_, n_modes_, log_marginal_likelihood_

    Examples
    --------
    >>> X = np.linspace(0, 6, 40)[:, None]
    >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.05, 40)
    >>> model = fw.WalkRegressor("heat", t=1.0, n_modes=16).fit(X, y)
    >>> model.predict([[1.6], [4.7]]).round(1)
    array([ 1., -1.])
    """

    kernel: str = field(default="matern", kw_only=False)
    t: float | str = "auto"
    nu: float | str = "auto"
    noise: float | str = "auto"
    through_walls: bool = True
    n_modes: int | str = "auto"
    prior_weight: float = 1.0
    model: str | Model = "yeang-szummer"

    def fit(self, X: "Rows", y: ArrayLike) -> "WalkRegressor":
        """Learn from the values `y` at the rows `X`.

        Parameters
        ----------
        X : (n, D) array, data frame or GeoDataFrame of points
            Where the values were measured.
        y : (n,) array
            The values, which must be finite.

        Returns
        -------
        WalkRegressor
            This estimator, fitted.

        Examples
        --------
        >>> X = np.linspace(0, 6, 40)[:, None]
        >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.05, 40)
        >>> model = fw.WalkRegressor("heat", t=1.0, n_modes=16).fit(X, y)
        >>> 0.03 < model.noise_ < 0.07
        True
        """
        self._forget()
        if self.kernel not in KERNELS:
            raise InputError(f"unknown kernel {self.kernel!r}. Use one of: {', '.join(KERNELS)}.")
        time, nu, noise, modes = as_time(self.t), *map(self._given, ("nu", "noise", "n_modes"))
        rows = self._rows(X, fitting=True, fewest=2)
        y = _as_values(y, len(rows))
        placement = self._build(rows, sampled=False)
        warned = placement.box is None  # rows outside a user's domain have been reported
        loads = placement.loads(rows) if warned else placement.placed(rows, "they are left out")
        placed = loads.sum(axis=1) > 0
        if placed.sum() < 2:
            raise InputError("fewer than two rows are inside the domain.")
        loads, y, chain = loads[placed], y[placed], placement.chain
        self._range, self._entering = float(np.ptp(y)) or 1.0, 0.0
        nus = [np.inf] if self.kernel == "heat" else [nu] if nu else SMOOTHNESSES
        variance = None if noise is None else max(noise / self._range, EXACT) ** 2
        count = None if modes is None else int(modes)
        search = KernelSearch(nus, time, variance, count, bool(self.through_walls))
        self._process = process = search.run(chain, loads, y / self._range)
        vectors, evidence = process.vectors, process.best.evidence
        self.t_, self.nu_, self.n_modes_ = process.best.time, process.best.nu, len(vectors)
        self.noise_ = self._range * float(np.sqrt(evidence.scale * evidence.ratio))
        self.log_marginal_likelihood_ = evidence.log - (len(y) - 1) * np.log(self._range)
        if isinstance(placement.walk, Walk):
            space, display = unwrap(placement.walk).discrete.space, Display(levelled=True)
            mean, std = self._at(vectors.T, True)
            self.field_ = field_of(GridFunction(space, mean, "prediction", display=display))
            self.std_ = field_of(GridFunction(space, std, "std", display=display))
        else:  # a new row is only near nodes, so it errs as one does that is read from others
            weights = unwrap(placement.walk).weights
            steps = weights / weights.sum(axis=1)[:, None]
            misses = loads @ (steps @ self._at(vectors.T, False)[0]) - y
            self._entering = max(float(np.mean(misses**2)) - self.noise_**2, 0)
        return self

    @overload
    def predict(self, X: "Rows", return_std: Literal[False] = False) -> np.ndarray: ...
    @overload
    def predict(self, X: "Rows", return_std: Literal[True]) -> MeanAndStd: ...
    @overload
    def predict(self, X: "Rows", return_std: bool) -> np.ndarray | MeanAndStd: ...
    def predict(self, X: "Rows", return_std: bool = False) -> np.ndarray | MeanAndStd:
        """The prediction at any rows, and with `return_std` its standard deviation, less noise.

        A row that is out of reach gets the mean and the prior's deviation, with a warning.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.
        return_std : bool
            Whether to return the standard deviation too.

        Returns
        -------
        mean : (m,) array
            The prediction.
        std : (m,) array
            Only with `return_std`: its standard deviation, without the noise.

        Examples
        --------
        >>> X = np.linspace(0, 6, 40)[:, None]
        >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.05, 40)
        >>> model = fw.WalkRegressor("heat", t=1.0, n_modes=16).fit(X, y)
        >>> mean, std = model.predict([[1.6]], return_std=True)
        >>> bool(abs(mean[0] - 1) < 3 * std[0])
        True
        """
        rows = self._rows(X)
        loads = self._inner.placed(rows, "they get the mean")
        parts = (loads[i : i + CHUNK] @ self._process.vectors.T for i in range(0, len(rows), CHUNK))
        mean, std = np.hstack([self._at(part, return_std) for part in parts])
        lost, beyond = loads.sum(axis=1) == 0, np.minimum(self._inner.beyond(rows), 1)
        if (held := (beyond > 0) & ~lost).any():
            warn(
                f"{held.sum():,} of the {len(rows):,} rows lie beyond the data, and get the value "
                "at their edge. To predict further out, give a wider domain."
            )
        unknown = self._range**2 * (lost * self._process.unknown + (SLOPE * beyond) ** 2)
        unknown += self._entering * (np.diff(loads.indptr) > 1)
        return (mean, np.sqrt(std**2 + unknown)) if return_std else mean

    def _given(self, name: str) -> float | None:
        value = getattr(self, name)
        if isinstance(value, str) and value == "auto":
            return None
        return as_positive(value, f"{name}, unless 'auto',", or_zero=name == "noise")

    def _at(self, features: np.ndarray, with_std: bool) -> np.ndarray:
        mean, variance = self._process.posterior.at(features, with_std)
        return self._range * np.array([mean, np.sqrt(variance)])


def _as_values(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise InputError("WalkRegressor requires y to be passed, but the target y is None.")
    values = as_numbers(y, "y")
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"X has {rows:,} rows, but y has shape {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(
            f"y contains NaN or infinity, first in row {np.isfinite(values).argmin()}. "
            "Leave such rows out."
        )
    return column_or_1d(values, warn=True)
