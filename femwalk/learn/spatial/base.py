"""What the estimators with a Matérn field share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import numpy as np
from sklearn.utils.validation import check_is_fitted

from femwalk.checks import as_count, as_finite, as_random
from femwalk.density.base import DensityLike, as_expression
from femwalk.errors import InputError
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.space.zones import zone_weights
from femwalk.files import PathLike
from femwalk.formats.tables.frames import named_rows
from femwalk.formats.tables.names import listed
from femwalk.learn.estimator import Estimator, MeanAndStd
from femwalk.priors.covariates import Columns, check_names
from femwalk.priors.fit import Fit, Total
from femwalk.priors.folders import fit_scene, save_fit
from femwalk.priors.matern import Matern
from femwalk.view.draw import draw
from femwalk.view.style import Options, Style
from femwalk.view.summary import summary_html

if TYPE_CHECKING:
    from femwalk.fem.space.zones import Zone
    from femwalk.view.hints import Axes, Plotter

PARAMETERS = """covariates : dict of densities by name, optional
        Those that are known everywhere: rasters, fields or functions of `(m, D)` points.
    categories : list of names, optional
        The covariates whose numbers stand for classes. The first class is the baseline.
    range, sigma : float or "auto"
        Those of the field; see `Matern`. "auto" is the peak of the evidence times the prior.
    range_prior, sigma_prior : (value, chance), "auto" or None
        The chance that the range is below a value, and that σ is above one. By default it is 5%
        for a fiftieth of the shape, and for 3 (in Gaussian data, 3 of their deviations).
    max_nodes : int, optional
        About the most nodes of a domain's mesh. By default it grows with the data, to 20,000."""
ATTRIBUTES = """summary_ : pandas.DataFrame
        By name: the `estimate`, its `std`, and the `low` and `high` ends of its 95% interval.
    intercept_, coef_, range_, sigma_, log_marginal_likelihood_
    prior_ : Matern"""
# The parameters that a result folder keeps in other ways.
UNSTORED = ("domain", "covariates", "effort")
FOUND = "_found"


@dataclass(eq=False, repr=False, kw_only=True)
class SpatialEstimator(Estimator):
    """An estimator of  link(mean) = intercept + covariates + a Matérn field."""

    covariates: Mapping[str, DensityLike] | None = None
    categories: Sequence[str] | None = None
    range: float | str = "auto"
    sigma: float | str = "auto"
    range_prior: tuple[float, float] | str | None = "auto"
    sigma_prior: tuple[float, float] | str | None = "auto"
    max_nodes: int | None = None

    _shared: ClassVar[dict[str, str]] = {"parameters": PARAMETERS, "attributes": ATTRIBUTES}
    _hidden: ClassVar[tuple[str, ...]] = (FOUND,)

    def _named(self, columns: Sequence[str]) -> dict[str, Any]:
        """The checked `densities` and `classes`, for a table with these `columns` of covariates."""
        if not isinstance(self.covariates, Mapping | None):
            kind = type(self.covariates).__name__
            raise InputError(f"covariates is a dict such as {{'depth': raster}}; got {kind}.")
        densities = {str(name): each for name, each in (self.covariates or {}).items()}
        check_names(names := [*columns, *densities])
        for each in densities.values():
            as_expression(each)
        given = () if self.categories is None else self.categories
        classes = [given] if isinstance(given, str) else list(map(str, given))
        if unknown := [name for name in classes if name not in names]:
            known = listed(names) or "none"
            raise InputError(f"categories names {unknown[0]!r}, but the covariates are: {known}.")
        return {"densities": densities, "classes": classes}

    def _take(self, fit: Fit, warnings: Sequence[str]) -> Self:
        own = {key: value for key, value in self.get_params(False).items() if key not in UNSTORED}
        own = {key: np.asarray(value).tolist() for key, value in own.items()}
        columns = np.asarray(getattr(self, "feature_names_in_", None)).tolist()
        told = {"estimator": {"parameters": own, "columns": columns}, "warnings": list(warnings)}
        self.__dict__.update(attributes_of(replace(fit, told=told)))
        return self

    @property
    def _inner(self) -> Fit:
        check_is_fitted(self, "summary_")
        fit: Fit = vars(self)[FOUND]
        return fit

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A fit shows its estimates, in place of scikit-learn's diagram."""
        if FOUND not in vars(self):
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        table = self._inner.table() if FOUND in vars(self) else {}
        rows = {
            name: f"{x.estimate:.4g} ({x.low:.4g} to {x.high:.4g})" for name, x in table.items()
        }
        return summary_html(
            f"{type(self).__name__}, {'with 95% intervals' if rows else 'not fitted'}", rows
        )

    @property
    def std_(self) -> Field:
        """The standard deviation of the map."""
        return field_of(self._inner.maps()[1])

    def _predicted(
        self, points: np.ndarray, columns: Columns, return_std: bool
    ) -> np.ndarray | MeanAndStd:
        mean, std = self._inner.predicted(points, columns)
        return (mean, std) if return_std else mean

    def _integral(self, over: "Zone | None") -> Total:
        return self._inner.integral(zone_weights(self._inner.atlas.space, over))

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Field:
        """Random draws of the map, from its posterior. Each can be the density of a `Walk`.

        Parameters
        ----------
        n : int
            The number of draws.
        seed : int or numpy.random.Generator, optional
            The same seed gives the same draws.

        Returns
        -------
        Field
            With values `(n, nodes)`.

        Examples
        --------
        >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
        >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
        >>> model.sample(20, seed=0).integral().shape
        (20,)
        """
        return field_of(self._inner.draws(as_count(n, "n"), as_random(seed)))

    def exceedance(self, level: float) -> Field:
        """At each place, the chance that the map's true value is above `level`.

        Parameters
        ----------
        level : float
            In the map's own unit, and not on the scale of the link.

        Returns
        -------
        Field
            With values `(nodes,)`, from 0 to 1.

        Examples
        --------
        >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
        >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
        >>> model.exceedance(80)([[0.01], [0.5]]).round()
        array([0., 1.])
        """
        return field_of(self._inner.exceeding(as_finite(level, "level")))

    def plot(
        self,
        file: PathLike | None = None,
        *,
        plotter: "Plotter | None" = None,
        **options: Unpack[Options],
    ) -> "Axes | np.ndarray | None":
        """Draw the map beside its standard deviation.

        Parameters
        ----------
        file : path, optional
            A PNG, JPEG, PDF or SVG file. By default the picture goes to the notebook or a window.
        plotter : pyvista.Plotter, optional
            Your own, to draw into in place of a file.
        options : keywords
            Those of `Transition.plot`, such as `log`, `cmap` or `ax`.

        Returns
        -------
        Axes, array of Axes, or None
            The axes, if they were given as `ax`.

        Examples
        --------
        >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
        >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
        >>> model.plot("intensity.svg")
        """
        return draw(fit_scene(self._inner, Style.of(options)), file, plotter)

    def save(
        self, folder: PathLike, *, resolution: float | None = None, picture: bool = True
    ) -> None:
        """Write the maps, the estimates and a report to a result folder, which `load` opens.

        Parameters
        ----------
        folder : path
            A new or empty folder, or an earlier result, which is replaced.
        resolution : float, optional
            The side of a pixel, in the mesh's unit, for a plane domain in 2D. With it, or with a
            CRS, the maps are GeoTIFFs too.
        picture : bool
            Whether to write the picture and the report.

        Examples
        --------
        >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
        >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
        >>> model.save("fit", picture=False)
        >>> fw.load("fit").range_
        0.5
        """
        save_fit(self._inner, folder, resolution, picture)


def attributes_of(fit: Fit) -> dict[str, Any]:
    """Those of an estimator that has found this `fit`."""
    table = fit.table()
    intercept, *slopes = [each.estimate for each in table.values()][: 1 + len(fit.design.names)]
    found = {
        FOUND: fit,
        "summary_": named_rows(table),
        "prior_": Matern(fit.prior, fit.prior.range),
    }
    found |= {"intercept_": intercept, "coef_": np.nan_to_num(slopes)}
    found |= {f"{name}_": each.estimate for name, each in fit.parameters.items()}
    return found | {"log_marginal_likelihood_": fit.evidence}
