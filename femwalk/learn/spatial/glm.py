"""Spatial regression."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d, validate_data

from femwalk.checks import as_numbers, as_points
from femwalk.errors import InputError, note, recording, warn
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fitting.choice import as_budget
from femwalk.formats.geoframes import are_polygons, crs_of, is_geo
from femwalk.formats.tables.frames import is_frame, missing, parted, unpacked
from femwalk.formats.tables.names import ANGLES, LENGTHS, are_angles, listed, stem
from femwalk.geometry.domain import Domain
from femwalk.geometry.frame import Frame
from femwalk.learn.estimator import MeanAndStd
from femwalk.learn.placement import box_round
from femwalk.learn.spatial.base import SpatialEstimator
from femwalk.priors.covariates import Columns
from femwalk.priors.families import Binomial, Family, Gaussian, as_family
from femwalk.priors.fit import Total
from femwalk.priors.fitting.data import Values
from femwalk.priors.fitting.run import fitted
from femwalk.priors.fitting.settings import Asked
from femwalk.priors.ground import Where, as_where, frame_for, width_of

if TYPE_CHECKING:
    from femwalk.fem.space.zones import Zone
    from femwalk.learn.hints import Rows

MAP_AXES = {name for names in (*ANGLES, *LENGTHS) for name in names}


@dataclass(eq=False, repr=False, kw_only=True)
class SpatialGLM(RegressorMixin, SpatialEstimator):
    """A regression with a field:  link(mean) = intercept + covariates + a Matérn field + offset.

    The first columns of `X` are coordinates, and any others are covariates. A data frame's columns
    of text or categories get a coefficient for each class but the first. In a GeoDataFrame, the
    geometry stands for the coordinates.

    Parameters
    ----------
    family : "gaussian", "poisson", "negative-binomial", "binomial", "gamma" or "tweedie"
        The link is none for the first, the logit for "binomial", and the logarithm for the rest.
    domain : Domain, Mesh or Walk, optional
        Where the field lives. By default it is a box round the first two columns.
    (shared parameters)
    noise : float or "auto"
        The standard deviation of Gaussian noise, or else the dispersion φ in the variance: μ + φ μ²
        for the negative binomial, φ μ² for the gamma, and φ μ^power for Tweedie's family.
    power : float or "auto"
        Tweedie's, between 1 and 2.

    Attributes
    ----------
    (shared attributes)
    noise_, power_
        For the families that have them.

    Examples
    --------
    >>> x = np.linspace(0, 10, 80)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.2, 80)
    >>> model = fw.SpatialGLM(range=5, sigma=1).fit(x[:, None], y)
    >>> mean, std = model.predict([[4.7]], return_std=True)
    >>> bool(abs(mean[0] + 1) < 2 * std[0])
    True
    """

    family: str = field(default="gaussian", kw_only=False)
    domain: Where | None = None
    noise: float | str = "auto"
    power: float | str = "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        targets = replace(tags.target_tags, positive_only=self.family != Gaussian.NAME)
        return replace(
            tags, input_tags=replace(tags.input_tags, allow_nan=True), target_tags=targets
        )

    def fit(
        self,
        X: "Rows",
        y: ArrayLike,
        *,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> "SpatialGLM":
        """Learn from the values `y` at the rows `X`. Rows with a gap are left out, with a warning.

        Parameters
        ----------
        X : (n, D + covariates) array, data frame or GeoDataFrame of points
            The coordinates, and then any covariates.
        y : (n,) array
            The values. Binomial ones count successes.
        offset : float or (n,) array, optional
            Added on the scale of the link.
        exposure : float or (n,) array, optional
            Such as an area or a time, which multiplies the mean. It needs a log link.
        trials : float or (n,) array, optional
            For "binomial": the number of trials in each row, by default one.

        Returns
        -------
        SpatialGLM
            This estimator, fitted.

        Examples
        --------
        >>> X, counts = [[1], [3], [5], [7], [9]], [4, 9, 21, 12, 5]
        >>> model = fw.SpatialGLM("poisson", domain=fw.Domain.box([0], [10]), range=5, sigma=1)
        >>> model.fit(X, counts, exposure=[1, 1, 2, 1, 1]).summary_.columns.tolist()
        ['estimate', 'std', 'low', 'high']
        """
        self._forget()
        asked = Asked.of(self, kind := as_family(self.family))
        where = None if self.domain is None else as_where(self.domain, "domain")
        with recording() as warnings:
            points, columns = self._table(X, frame_for(where, X), width_of(where), True)
            angular = are_angles(list(map(str, getattr(X, "columns", [])))) and not is_geo(X)
            if where is None and (angular or crs_of(X)):
                known = points[~np.isnan(points).any(axis=1)]
                where = Domain.around(known, geographic=angular or None, crs=crs_of(X))
                note(f"the domain is one round the data, with lengths in {where.unit}")
            if y is None:
                raise InputError("SpatialGLM requires y to be passed, but the target y is None.")
            given = {"y": y, "offset": offset, "exposure": exposure, "trials": trials}
            given = {k: _column(v, k, len(points)) for k, v in given.items() if v is not None}
            rows = _complete({"the coordinates": points.sum(axis=1), **columns, **given})
            data = Values(
                kind=kind, points=points[rows], numbers=rows, **_sized(kind, given, rows),
                columns={name: each[rows] for name, each in columns.items()},
                **self._named(list(columns)),
            )  # fmt: skip
            fit = fitted(data, where or box_round(data.points), asked, as_budget(self.max_nodes))
        return self._take(fit, warnings)

    @overload
    def predict(self, X: "Rows", return_std: Literal[False] = False) -> np.ndarray: ...
    @overload
    def predict(self, X: "Rows", return_std: Literal[True]) -> MeanAndStd: ...
    @overload
    def predict(self, X: "Rows", return_std: bool) -> np.ndarray | MeanAndStd: ...
    def predict(self, X: "Rows", return_std: bool = False) -> np.ndarray | MeanAndStd:
        """The posterior mean at rows like those of `fit`, and with `return_std` its deviation.

        It is for one unit of exposure or one trial, with no offset, and has none of the data's own
        scatter. A row with a gap, or outside the domain, gets NaN and a warning.

        Parameters
        ----------
        X : (m, D + covariates) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.
        return_std : bool
            Whether to return the standard deviation too.

        Returns
        -------
        mean : (m,) array
            The posterior mean, in the unit of `y`.
        std : (m,) array
            Only with `return_std`: the posterior standard deviation.

        Examples
        --------
        >>> X, counts = [[1], [3], [5], [7], [9]], [4, 9, 21, 12, 5]
        >>> model = fw.SpatialGLM("poisson", domain=fw.Domain.box([0], [10]), range=5, sigma=1)
        >>> mean, std = model.fit(X, counts).predict([[2], [5]], return_std=True)
        >>> bool(mean[1] > 2 * mean[0])
        True
        """
        return self._predicted(*self._new_rows(X), return_std)

    @property
    def field_(self) -> Field:
        """The map of the mean, with any columns of covariates at their own means."""
        return field_of(self._inner.maps()[0])

    def total(
        self, over: "Zone | Rows | None" = None, *, weights: ArrayLike | None = None
    ) -> Total:
        """The integral of the mean, with a 95% interval.

        Parameters
        ----------
        over : a zone, or (m, D + covariates) rows, optional
            A zone as for `Field.integral`, by default the whole domain. With `weights`, it is rows
            like those of `fit`, such as a grid's cells.
        weights : float or (m,) array, optional
            The area of each row. They are needed if `X` had columns of covariates.

        Returns
        -------
        Total
            A named tuple of floats, `(estimate, low, high)`: the posterior mean and its 95%
            interval.

        Examples
        --------
        >>> X, counts = [[1], [3], [5], [7], [9]], [4, 9, 21, 12, 5]
        >>> model = fw.SpatialGLM("poisson", domain=fw.Domain.box([0], [10]), range=5, sigma=1)
        >>> estimate, low, high = model.fit(X, counts).total()
        >>> low < 100 < high
        True
        """
        fit = self._inner
        if weights is None:
            if fit.own_columns or (
                (is_frame(over) or isinstance(over, np.ndarray)) and not are_polygons(over)
            ):
                why = f"{listed(fit.own_columns)} is known only at rows. " * bool(fit.own_columns)
                raise InputError(
                    f"{why}For a total over rows, give total(rows, weights=their areas)."
                )
            if over is None and self.domain is None:
                mesh = fit.prior.ground.mesh
                warn(
                    f"with no domain, the total is over a shape round the data that measures "
                    f"{mesh.measure:.4g}, margins included. Give a domain, or a zone."
                )
            return self._integral(over)
        points, columns = self._new_rows(over)
        areas, (known, rows, unseen) = (
            _column(weights, "weights", len(points)),
            fit.rows_at(points, columns),
        )
        if len(known) < len(points) or unseen.any() or np.isnan(areas).any():
            raise InputError("some rows have a gap or lie outside the mesh, so there is no total.")
        return fit.total(rows, areas)

    def _new_rows(self, X: Any) -> tuple[np.ndarray, Columns]:
        fit = self._inner
        points, columns = self._table(
            X, fit.prior.ground.mesh.frame, fit.prior.ground.mesh.width, False
        )
        if (gaps := np.isnan(points).any(axis=1) | _gaps(columns, len(points)).any(axis=0)).any():
            points[gaps] = np.nan
            warn(
                f"{gaps.sum():,} rows have a missing value and get NaN, first row {gaps.argmax()}."
            )
        return points, dict(zip(fit.own_columns, columns.values(), strict=True))

    def _table(
        self, X: Any, frame: Frame, width: int | None, fitting: bool
    ) -> tuple[np.ndarray, Columns]:
        """The points, and the covariates by name."""
        if X is None or isinstance(X, Domain | str):
            raise InputError(f"expected rows like those of fit; got {X!r}.")
        if is_geo(X):
            X = unpacked(X, frame.points(X, "X", width or 2, finite=False))
        X = as_numbers(X, "X") if isinstance(X, np.ma.MaskedArray) else X
        try:
            X = validate_data(
                self, X, reset=fitting, skip_check_array=is_frame(X), dtype=float,
                ensure_all_finite=False, ensure_min_samples=1 + fitting,
            )  # fmt: skip
        except ValueError as error:
            hint = " Categories need a data frame." * ("string" in str(error))
            raise InputError(f"{error}{hint}") from None
        if X.shape[1] < (width := width or int(np.clip(X.shape[1], 1, 2))):
            raise InputError(f"X has {X.shape[1]} columns, but needs {width} coordinates first.")
        places, columns = parted(X, width)
        first, rest = [str(each).removeprefix("geometry ") for each in places], list(columns)
        named = [[stem(name) in MAP_AXES for name in each] for each in (first[:2], rest)]
        if fitting and not all(named[0]) and any(named[1]) and sum(map(sum, named)) > 1:
            warn(
                f"the first columns, {listed(first)}, are the coordinates, and not {listed(rest)}."
            )
        points = as_points(places, "X", width, finite=False)
        for name, each in {"X": points, **columns}.items():
            if isinstance(each, np.ndarray) and np.isinf(each).any():
                raise InputError(
                    f"{name} contains infinity, in row {np.argwhere(np.isinf(each))[0, 0]}."
                )
        return points, columns


def _column(given: Any, name: str, count: int) -> np.ndarray:
    values = as_numbers(given, name)
    if values.shape not in ((count,), (count, 1)) and (values.ndim or name == "y"):
        raise InputError(f"X has {count:,} rows, but {name} has shape {values.shape}.")
    values = column_or_1d(values, warn=True) if values.ndim else np.full(count, values)
    if np.isinf(values).any():
        raise InputError(f"{name} contains infinity, in row {np.isinf(values).argmax()}.")
    return values


def _gaps(columns: Columns, count: int) -> np.ndarray:
    return np.array([missing(each) for each in columns.values()], bool).reshape(len(columns), count)


def _complete(columns: Columns) -> np.ndarray:
    """The rows that have every value, with a warning of the others."""
    gaps = _gaps(columns, count := len(columns["y"]))
    if len(lost := np.flatnonzero(gaps.any(axis=0))):
        causes = [
            f"{n:,} in {name}" for name, n in zip(columns, gaps.sum(axis=1), strict=True) if n
        ]
        said = f"{len(lost):,} of the {count:,} rows have missing values (NaN): {', '.join(causes)}"
        if count - len(lost) < 2:
            raise InputError(f"{said}. Too few are left.")
        warn(f"{said}. They are left out: rows {listed(list(map(str, lost)))}.")
    if count < 2:
        raise InputError(f"a fit needs two or more samples; got {count}.")
    return np.flatnonzero(~gaps.any(axis=0))


def _sized(kind: type[Family], given: Columns, rows: np.ndarray) -> dict[str, Any]:
    """`y`, the whole `offset` and the `trials` of some `rows`."""
    if "trials" in given and kind is not Binomial:
        raise InputError("trials go with the family 'binomial'.")
    if "exposure" in given and not kind.LOG:
        raise InputError(
            f"an exposure needs a log link, which {kind.NAME!r} has not. Give an offset."
        )
    own = {
        name: given[name][rows] if name in given else np.ones(len(rows))
        for name in ("exposure", "trials")
    }
    for name, values in own.items():
        if values.min() <= 0:
            raise InputError(
                f"{name} must be positive; row {rows[values.argmin()]} is {values.min():g}."
            )
    offset = np.log(own["exposure"]) + (given["offset"][rows] if "offset" in given else 0)
    return {"y": given["y"][rows], "offset": offset, "trials": own["trials"]}
