"""Coordinates from the slow modes of a walk."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from femwalk.checks import as_count
from femwalk.errors import InputError, StiffError, warn
from femwalk.fem.fields.field import Field
from femwalk.front import unwrap
from femwalk.learn.base import WalkEstimator, as_time
from femwalk.learn.placement import is_tuned
from femwalk.markov.structure import least_share, major_modes, map_modes
from femwalk.walk.graph import GraphWalk

if TYPE_CHECKING:
    from femwalk.learn.hints import Rows

# A coordinate repeats earlier ones if they predict all but this share of its spread.
NEW = 0.5
# For each new coordinate wanted, at most this many are looked through.
LOOKED_THROUGH = 12
# The prediction is tried at this many places, from this share of them round each.
TRIED, NEAR = 2000, 0.02
# A coordinate has collapsed if so many jumps make up this share of its range.
JUMPS, STEPPED = 10, 0.9


@dataclass(eq=False, repr=False, kw_only=True)
class DiffusionMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, WalkEstimator):
    """The map in which distance is diffusion distance, cut to its slowest coordinates.

    Modes that concern only a few outliers, or empty space, are passed over. Unless `neighbors` or
    `epsilon` is given, the pieces of a graph are joined where they are nearest.

    Parameters
    ----------
    n_components : int
        The number of coordinates.
    t : float or "auto"
        The time, or the steps on a graph. "auto" is that in which the last coordinate fades to 1/e.
    alpha : float
        How much of the density's effect is taken out, from 0 to 1.
    epsilon : float, "auto" or "local"
        On a graph; see `GraphWalk.from_points`. "local" suits any density. For the data's true
        proportions use "auto", `alpha=1` and more `neighbors`.
    drop_repeats : bool
        Pass over coordinates that are functions of earlier ones, such as the overtones of a strip.
    (shared parameters)

    Attributes
    ----------
    embedding_ : (n, n_components) array
    eigenvalues_ : (n_components + 1,) array
        Those of P: the constant's 1, then one for each coordinate. On a mesh, a step is the time
        that a walker takes to cross a cell.
    coordinates_ : Field
        On a mesh, the map everywhere.
    walk_, t_

    Examples
    --------
    >>> angle = np.linspace(0, 5, 60)
    >>> X = np.c_[np.cos(angle), np.sin(angle)]  # an arc
    >>> along = fw.DiffusionMap(1, method="graph").fit_transform(X)[:, 0]
    >>> bool(abs(np.corrcoef(along, angle)[0, 1]) > 0.95)
    True
    """

    n_components: int = field(default=2, kw_only=False)
    t: float | str = "auto"
    alpha: float = 0.0
    epsilon: float | str = "local"
    drop_repeats: bool = False

    def fit(self, X: "Rows | None" = None, y: ArrayLike | None = None) -> "DiffusionMap":
        """Find the map. With a prior or a domain, `X` may be left out.

        Parameters
        ----------
        X : (n, D) array, data frame or GeoDataFrame of points, optional
            The rows to map.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        DiffusionMap
            This estimator, fitted.

        Examples
        --------
        >>> angle = np.linspace(0, 5, 60)
        >>> X = np.c_[np.cos(angle), np.sin(angle)]  # an arc
        >>> fw.DiffusionMap(2, method="graph").fit(X).embedding_.shape
        (60, 2)
        """
        self._forget()
        count, time = as_count(self.n_components, "n_components"), as_time(self.t)
        rows = None if X is None else self._training_rows(X)
        placement = self._build(rows, whole=True)
        chain, walk = placement.chain, placement.walk
        if chain.size <= count:
            raise InputError(f"{count} coordinates need over {chain.size} distinct rows or nodes.")
        tuned = is_tuned(self) and isinstance(walk, GraphWalk)
        cure = " Raise neighbors or epsilon, or leave both out." * tuned
        try:
            rates, vectors = self._modes(least_share(rows))
        except StiffError:
            if not tuned:
                raise
            raise InputError(f"the graph's links are too faint to give a map.{cure}") from None
        if (rates == 0).any() or (cure and _is_steps(vectors[0])):
            warn(
                "the walk falls into pieces between which walkers all but never pass, so the first "
                f"coordinates only tell those apart.{cure}"
            )
        elif rows is not None and (left := chain.presence[~vectors.any(axis=0)].sum()) > 0:
            warn(f"{left:.1%} of the rows lie in pieces that the map leaves at its origin.{cure}")
        slowest = rates[rates > 1e-12 / chain.step].max(initial=0)
        self.t_ = time or float(1 / slowest if slowest else chain.step)
        if isinstance(walk, GraphWalk):
            if time is not None and not time.is_integer():
                raise InputError(f"on a graph t must be a whole number of steps; got {time:g}.")
            self.t_, self.eigenvalues_ = max(1, round(self.t_)), np.r_[1, 1 - rates]
            self._values = vectors.T * (1 - rates) ** self.t_
            # A new point's first step is the one that takes it into the graph.
            self._entering = (1 - rates) ** (self.t_ - 1) * vectors.T
        else:
            self.eigenvalues_ = np.r_[1, np.exp(-rates * chain.step)]
            self._values = self._entering = vectors.T * np.exp(-rates * self.t_)
            self.coordinates_ = Field(walk.mesh, self._values.T, axes=["coordinate"], name="map")
        self._n_features_out = count
        if rows is None:
            self.n_features_in_ = self.coordinates_.mesh.points.shape[1]
        if isinstance(walk, GraphWalk):
            self.embedding_ = self._values[unwrap(walk).place]
        else:
            self.embedding_ = np.empty((0, count)) if rows is None else self._mapped(rows)
        return self

    def fit_transform(self, X: "Rows", y: ArrayLike | None = None) -> np.ndarray:
        """Find the map, and return that of `X`.

        Parameters
        ----------
        X : (n, D) array, data frame or GeoDataFrame of points
            The rows to map.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        (n, n_components) array
            A copy of `embedding_`.

        Examples
        --------
        >>> angle = np.linspace(0, 5, 60)
        >>> X = np.c_[np.cos(angle), np.sin(angle)]  # an arc
        >>> fw.DiffusionMap(1, method="graph").fit_transform(X).shape
        (60, 1)
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: "Rows") -> np.ndarray:
        """The map of any rows. One that is out of reach goes to the origin, with a warning.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.

        Returns
        -------
        (m, n_components) array
            The coordinates of each row.

        Examples
        --------
        >>> angle = np.linspace(0, 5, 60)
        >>> X = np.c_[np.cos(angle), np.sin(angle)]  # an arc
        >>> fw.DiffusionMap(1, method="graph").fit(X).transform([[0, 1], [-1, 0]]).shape
        (2, 1)
        """
        return self._mapped(self._rows(X))

    def _mapped(self, rows: np.ndarray) -> np.ndarray:
        loads = self._inner.placed(rows, "they go to the map's origin")
        at_a_node = (np.diff(loads.indptr) == 1)[:, None]
        return np.where(at_a_node, loads @ self._values, loads @ self._entering)

    def _modes(self, least: float) -> tuple[np.ndarray, np.ndarray]:
        chain, count = self._inner.chain, self.n_components
        asked = count * (4 if self.drop_repeats else 1)
        while True:
            rates, vectors = map_modes(chain, *major_modes(chain, asked + 1, least))
            if len(rates) < count:
                rates, vectors = map_modes(chain, *chain.modes(count + 1))
            new = _new(vectors, chain.presence, count) if self.drop_repeats else list(range(count))
            if len(new) == count or asked >= min(LOOKED_THROUGH * count, chain.size):
                break
            asked = LOOKED_THROUGH * count
        if len(new) < count:
            warn(
                f"only {len(new)} of the first {len(rates)} coordinates are new, so the data have "
                "no more dimensions. The others in the map are repeats."
            )
            new += [each for each in range(len(rates)) if each not in new][: count - len(new)]
        return rates[new], vectors[new]


def _is_steps(coordinate: np.ndarray) -> bool:
    """Whether a few jumps make up nearly all the range of a coordinate."""
    jumps = np.sort(np.diff(np.sort(coordinate)))
    return bool(jumps[-max(1, min(JUMPS, len(jumps) // 20)) :].sum() > STEPPED * jumps.sum())


def _new(vectors: np.ndarray, presence: np.ndarray, count: int) -> list[int]:
    """Up to `count` coordinates, none of which its neighbours in the earlier ones predict."""
    places = np.unique(np.searchsorted(np.cumsum(presence), (np.arange(TRIED) + 0.5) / TRIED))
    values, kept = vectors[:, places].T, [0]
    nearest = min(len(places) - 1, max(3, int(NEAR * len(places))))
    for number in range(1, len(vectors)):
        if len(kept) == count:
            break
        known = values[:, kept]
        near = KDTree(known).query(known, list(range(2, nearest + 2)))[1]
        value = values[:, number]
        if np.std(value - value[near].mean(axis=1)) > NEW * np.std(value):
            kept.append(number)
    return kept
