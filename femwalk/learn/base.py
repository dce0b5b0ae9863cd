"""What the estimators share."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from femwalk.checks import as_positive
from femwalk.density.base import DensityLike
from femwalk.errors import InputError
from femwalk.fem.problem.medium import Model
from femwalk.formats.geoframes import is_geo
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.learn.estimator import Estimator
from femwalk.learn.placement import Placement, place_rows
from femwalk.priors.ground import frame_for, width_of

SHARED = """domain : Domain or Mesh, optional
        Where walkers can go. By default it is a box round the data.
    method : "auto", "mesh" or "graph"
        "auto" takes the mesh for a domain or a prior, and for up to three columns unless the rows
        are sparse, or lie on a curve or a sheet.
        "mesh" projects more columns on two or three principal axes.
    prior : anything that a density can be, optional
        What is known beforehand of where the data lie. It is mixed into the walk's density.
    prior_weight : float
        The prior's share of the mass; 1 means the prior alone.
    model : str or Model
        The model of a walk on a mesh; see `Walk`.
    neighbors : int, "auto" or None
        The neighbours of each row on a graph; see `GraphWalk.from_points`.
    max_nodes : int, optional
        The budget of a mesh. By default it grows with the rows, up to 20,000."""

# What the estimators find, and keep to themselves.
HIDDEN = (
    "_inner",
    "_scores",
    "_values",
    "_entering",
    "_process",
    "_range",
    "_n_features_out",
    "_frame",
    "_maps",
)


@dataclass(eq=False, repr=False, kw_only=True)
class WalkEstimator(Estimator):
    """An estimator that builds a walk on its rows, and keeps it as `walk_`."""

    domain: Domain | Mesh | None = None
    method: str = "auto"
    prior: DensityLike | None = None
    prior_weight: float = 0.5
    model: str | Model = "diffusion-map"
    neighbors: int | str | None = "auto"
    max_nodes: int | None = None

    _shared: ClassVar[dict[str, str]] = {"parameters": SHARED}
    _hidden: ClassVar[tuple[str, ...]] = HIDDEN

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = (
            self.domain is None and self.prior is None and self.method != "mesh"
        )
        return tags

    def _rows(self, X: Any, *, fitting: bool = False, fewest: int = 1) -> np.ndarray:
        if not fitting:
            check_is_fitted(self, "t_")
        if fitting:
            self._frame = frame_for(self.domain, X)
        if is_geo(X):
            X = self._frame.points(X, "X", width_of(self.domain) or 2, finite=False)
        try:
            return validate_data(
                self, X, reset=fitting, dtype=float, ensure_min_samples=fewest, accept_sparse="csr"
            )
        except ValueError as error:
            first, *rest = str(error).splitlines()
            hint = "".join(f" {line}" for line in rest if line.startswith("Reshape"))
            raise InputError(f"{_place_of_gap(X)}{first}{hint}") from None

    def _training_rows(self, X: Any) -> np.ndarray:
        given = self.domain is not None or self.prior is not None
        return self._rows(X, fitting=True, fewest=1 if given else 2)

    def _build(
        self, X: np.ndarray | None, *, sampled: bool = True, whole: bool = False
    ) -> Placement:
        self._inner = place_rows(self, X, sampled=sampled, whole=whole)
        self.walk_ = self._inner.walk
        return self._inner


def as_time(t: float | str) -> float | None:
    """The checked time; None stands for "auto"."""
    return None if isinstance(t, str) and t == "auto" else as_positive(t, "t, unless 'auto',")


def _place_of_gap(X: Any) -> str:
    try:
        row, column = np.argwhere(~np.isfinite(np.asarray(X).astype(complex)))[0]
    except (TypeError, ValueError, IndexError):
        return ""
    return f"row {row}, column {column}: "
