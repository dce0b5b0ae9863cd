"""Gaussian-process regression with a walk's own kernels."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from femwalk.checks import as_numbers, as_positive
from femwalk.errors import InputError, warn
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.fem.problem.medium import Model
from femwalk.front import unwrap
from femwalk.learn.base import WalkEstimator, as_time
from femwalk.learn.estimator import MeanAndStd
from femwalk.learn.open_process import MOST, open_process
from femwalk.learn.process import KernelSearch, ModeProcess, Process
from femwalk.learn.sparse_process import sparse_process
from femwalk.markov.neighbours import places_of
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
# With fewer rows, all the modes that they can show are quickly found.
FEWEST_ROUGH = 250


@dataclass(eq=False, repr=False, kw_only=True)
class WalkRegressor(RegressorMixin, WalkEstimator):
    """A Gaussian process that smooths round walls and along surfaces, and not across them.

    Its covariance is Σ_j S(λ_j) v_j(x) v_j(y) over the walk's slow modes, with S = exp(−λ t) for
    the heat kernel, and S = (1 + λ t / ν)^−(ν + d/2) for the Matérn kernel. √(2 D t) is the length
    scale of both. The mean is an unknown constant. The density is uniform, but for any prior.
    With no domain and no prior the walk is in open space, where that sum has a closed form; with 4
    to 50 columns, each then has a D of its own. Rough values in a plane or on a surface are fitted
    by sparse solves, at ν = 1.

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
        "auto" takes as many as the data can show, up to 1,024. Finer detail counts as noise. A
        number asks for a sum of modes in any case.
    (shared parameters)

    Attributes
    ----------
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
        y = _as_values(y, rows.shape[0])
        placement = self._build(rows, sampled=False)
        warned = placement.box is None  # rows outside a user's domain have been reported
        loads = placement.loads(rows) if warned else placement.placed(rows, "they are left out")
        placed = loads.sum(axis=1) > 0
        if placed.sum() < 2:
            raise InputError("fewer than two rows are inside the domain.")
        loads, y = loads[placed], y[placed]
        y = _agreeing(rows[placed], y) if noise == 0 else y
        self._range, self._entering = float(np.ptp(y)) or 1.0, 0.0
        nus = [np.inf] if self.kernel == "heat" else [nu] if nu else SMOOTHNESSES
        variance = None if noise is None else max(noise / self._range, EXACT) ** 2
        count = None if modes is None else int(modes)
        search = KernelSearch(nus, time, variance, count, bool(self.through_walls))
        self._process = self._process_of(
            search, loads, placement.points(rows[placed]), y / self._range
        )
        chosen = self._process.chosen
        self.t_, self.nu_, self.n_modes_ = chosen.time, chosen.nu, chosen.functions
        self.noise_ = self._range * float(np.sqrt(chosen.noise))
        self.log_marginal_likelihood_ = chosen.log - (len(y) - 1) * np.log(self._range)
        if isinstance(self._process, ModeProcess) and not isinstance(placement.walk, Walk):
            nodes = sp.eye_array(placement.chain.size, format="csr")
            # A new row is only near nodes, so it errs as one does that is read from others.
            weights = unwrap(placement.walk).weights
            steps = weights / weights.sum(axis=1)[:, None]
            misses = loads @ (steps @ self._at(nodes, nodes, False)[0]) - y
            self._entering = max(float(np.mean(misses**2)) - self.noise_**2, 0)
        return self

    @cached_property
    def _maps(self) -> list[Field]:
        if not isinstance(self.walk_, Walk):
            raise AttributeError("a regressor on a graph has no field_ and no std_.")
        space, display = unwrap(self.walk_).discrete.space, Display(levelled=True)
        found = self._at(sp.eye_array(space.size, format="csr"), space.points, True)
        named = zip(found, ("prediction", "std"), strict=True)
        return [field_of(GridFunction(space, *each, display=display)) for each in named]

    @property
    def field_(self) -> Field:
        """On a mesh, the prediction everywhere."""
        return self._maps[0]

    @property
    def std_(self) -> Field:
        """Its standard deviation."""
        return self._maps[1]

    def _process_of(
        self, search: KernelSearch, loads: sp.csr_array, points: Any, y: np.ndarray
    ) -> Process:
        walk, chain = self._inner.walk, self._inner.chain
        plain = (self.method, self.neighbors, self.n_modes) == ("auto",) * 3
        meshed = isinstance(walk, Walk)
        few = len(y) <= MOST or not meshed or points.shape[1] > 2
        if plain and few and self.domain is None and self.prior is None:
            return open_process(search, points, y)
        free = len(search.smoothnesses) > 1 and search.time is None and search.modes is None
        if isinstance(walk, Walk) and walk.mesh.dim == 2 and free and len(y) >= FEWEST_ROUGH:
            own = (
                self._inner.box if self.domain is None else self.domain
            )  # for a mesh that suits it
            where: Any = walk if self.prior is not None else own
            return search.run(
                chain, loads, y, partial(sparse_process, where, points, y, search.noise)
            )
        return search.run(chain, loads, y, None)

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
        mean, std = self._at(loads, self._inner.points(rows), return_std)
        lost, beyond = loads.sum(axis=1) == 0, np.minimum(self._inner.beyond(rows), 1)
        if (held := (beyond > 0) & ~lost).any():
            warn(
                f"{held.sum():,} of the {len(held):,} rows lie beyond the data, and get the value "
                "at their edge. To predict further out, give a wider domain."
            )
        unknown = self._range**2 * (lost * self._process.chosen.unknown + (SLOPE * beyond) ** 2)
        unknown += self._entering * (np.diff(loads.indptr) > 1)
        return (mean, np.sqrt(std**2 + unknown)) if return_std else mean

    def _given(self, name: str) -> float | None:
        value = getattr(self, name)
        if isinstance(value, str) and value == "auto":
            return None
        return as_positive(value, f"{name}, unless 'auto',", or_zero=name == "noise")

    def _at(self, loads: sp.csr_array, points: Any, with_std: bool) -> np.ndarray:
        parts = (slice(start, start + CHUNK) for start in range(0, loads.shape[0], CHUNK))
        mean, variance = np.hstack(
            [self._process.at(loads[at], points[at], with_std) for at in parts]
        )
        return self._range * np.array([mean, np.sqrt(variance)])


def _agreeing(rows: Any, y: np.ndarray) -> np.ndarray:
    """With no noise, one place has one value."""
    places = places_of(rows)
    means = (np.bincount(places, y) / np.bincount(places))[places]
    if (torn := np.abs(y - means) > EXACT * np.ptp(y)).any():
        warn(f"noise is 0, but {torn.sum():,} rows repeat others with other values; means count.")
    return means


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
