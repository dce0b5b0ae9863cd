"""The classifier of Szummer and Jaakkola, on a continuous or a discrete walk."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from femwalk.checks import as_numbers, as_positive
from femwalk.errors import InputError, muted, note, warn
from femwalk.fem.fields.field import Field
from femwalk.front import unwrap
from femwalk.learn.base import WalkEstimator, as_time
from femwalk.learn.metric import within_classes
from femwalk.learn.placement import Placement, check_options, is_tuned, on_graph, place_rows
from femwalk.learn.training import by_em, by_labels, by_margin, read_out
from femwalk.markov.labels import Choice, Labels, class_codes, unlabelled
from femwalk.markov.structure import major_modes
from femwalk.walk.graph import GraphWalk
from femwalk.walk.walk import Walk

if TYPE_CHECKING:
    from femwalk.learn.hints import Rows

WEIGHTS, METRICS = ("margin", "labels", "em"), ("auto", "euclidean")
# Between these numbers of columns a second metric is tried. It may multiply the cut by this.
COLUMNS, LEEWAY = (4, 300), 1.1
# Of over twice so many rows, so many choose the metric and the time.
TRIED = 3000


class Trained(NamedTuple):
    """The classes' `scores` at the nodes, and the normalised `cut` between them."""

    placement: Placement
    cut: float
    loads: sp.csr_array
    scores: np.ndarray
    choice: Choice


def _pace(placement: Placement, values: np.ndarray) -> float:
    """The mean square by which a step on a graph changes some `values` at its rows."""
    assert isinstance(placement.walk, GraphWalk)
    chain, at_nodes = placement.chain, values @ unwrap(placement.walk).shares()
    changes = np.subtract(*(at_nodes[end] for end in chain.links.coords))
    return float(chain.links.data @ changes**2 / chain.system.mass.totals.sum())


@dataclass(eq=False, repr=False, kw_only=True)
class WalkClassifier(ClassifierMixin, WalkEstimator):
    """P(y | x) = Σ_i P(y | start i) P(start i | x), where the unlabelled rows shape the walk.

    Parameters
    ----------
    weights : "margin", "labels" or "em"
        How P(y | start) is set. With "labels" the starts are the labelled rows, each with its own
        label. With the others every node is a start, trained for the labels' largest average
        margin or, by EM, for their likelihood.
    t : float or "auto"
        The time of the walks from the labels. "auto" is as in `Walk.suggest_time`.
    readout : float
        The time of the walks from trained starts, as a share of `t`. At 1, as in the paper, a
        small class beside a large one is washed out.
    isolation : float
        For "margin": within a class, a label's say falls with this power of the class's field at
        it, so that one alone in a group of its own is heard. The power fades beyond ten labels a
        class. At 0, as in the paper, all are equal.
    balanced : bool or "auto"
        Whether each class has the same say, or each label. "auto" is chosen with the time.
    unlabelled : a label, or None
        What marks an unlabelled row, beside None and NaN. Give None if −1 is a class.
    alpha : float
        How much of the density's effect is taken out, from 0 to 1.
    metric : "auto" or "euclidean"
        With 4 to 300 columns, and `method`, `neighbors` and `t` left at "auto", "auto" also tries
        the metric in which the classes are roundest. It is kept unless fewer walkers then stay in
        their class.
    (shared parameters)

    Attributes
    ----------
    classes_, class_prior_ : (classes,) arrays
        The prior is each class's share of the labels. A point that no label reaches gets it.
    transduction_ : (n,) array
        The class of each training row; a labelled one keeps its label.
    probability_ : Field
        On a mesh, the probability of each class everywhere.
    walk_, t_, balanced_

    Examples
    --------
    >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
    >>> y = [0] + [-1] * 28 + [1]  # only the first and the last row have labels
    >>> model = fw.WalkClassifier(method="graph", t=20).fit(X, y)
    >>> model.predict([[0.8], [3.2]])
    array([0, 1])
    """

    weights: str = field(default="margin", kw_only=False)
    t: float | str = "auto"
    readout: float = 0.25
    isolation: float = 0.5
    balanced: bool | str = "auto"
    unlabelled: Hashable = -1
    alpha: float = 0.0
    metric: str = "auto"

    def fit(self, X: "Rows", y: ArrayLike) -> "WalkClassifier":
        """Learn from the rows `X`, of which `y` labels some or all.

        Parameters
        ----------
        X : (n, D) array, data frame or GeoDataFrame of points
            All the rows, with or without labels.
        y : (n,) array of numbers or text
            The class of each row. None, NaN or the value of `unlabelled` marks a row with no label.

        Returns
        -------
        WalkClassifier
            This estimator, fitted.

        Examples
        --------
        >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
        >>> y = [0] + [-1] * 28 + [1]  # only the first and the last row have labels
        >>> model = fw.WalkClassifier(method="graph", t=20).fit(X, y)
        >>> np.bincount(model.transduction_)
        array([20, 10])
        """
        self._forget()
        if self.weights not in WEIGHTS:
            raise InputError(f"unknown weights {self.weights!r}. Use one of: {', '.join(WEIGHTS)}.")
        if self.balanced not in (True, False, "auto"):
            raise InputError(f"balanced must be True, False or 'auto'; got {self.balanced!r}.")
        as_positive(self.readout, "readout")
        as_positive(self.isolation, "isolation", or_zero=True)
        if not (isinstance(self.metric, str) and self.metric in METRICS):
            raise InputError(f"unknown metric {self.metric!r}. Use one of: {', '.join(METRICS)}.")
        time, rows = as_time(self.t), self._training_rows(X)
        y, known = self._labels(y, rows.shape[0])
        self.classes_, codes = class_codes(y[known])
        self._check_classes(y)
        self.class_prior_ = np.bincount(codes) / len(codes)
        marks = np.full(len(known), -1)
        marks[known] = codes
        placement, _, loads, self._scores, choice = self._best(rows, marks, time)
        self._inner, self.walk_, (self.t_, self.balanced_) = placement, placement.walk, choice
        if isinstance(placement.walk, Walk):
            chances = self._chances(self._scores)[0].T
            self.probability_ = Field(placement.walk.mesh, chances, axes=["class"], name="chance")
        found = np.empty(rows.shape[0], int)
        found[known], found[~known] = codes, self._reported(loads[~known] @ self._scores).argmax(1)
        self.transduction_ = self.classes_[found]
        return self

    def _best(self, rows: Any, marks: np.ndarray, time: float | None) -> "Trained":
        """On the plain walk; or in the metric of its classes, if they are then better parted."""
        check_options(self)
        few = self._few(rows, marks)
        if few is None:
            plain = self._trained(place_rows(self, rows), rows, marks, time)
        else:
            with muted():
                plain = self._trained(on_graph(self, rows[few], True), rows[few], marks[few], None)
        metric: Any = "euclidean"
        best, own = plain, slice(None) if few is None else few
        free = (self.metric, self.method, time) == ("auto", "auto", None) and not is_tuned(self)
        if free and not sp.issparse(rows) and COLUMNS[0] <= rows.shape[1] <= COLUMNS[1]:
            stretch = within_classes(rows[own], (plain.loads @ plain.scores).argmax(axis=1))
            with muted():
                other = self._trained(
                    on_graph(self, rows[own], True, stretch), rows[own], marks[own], None
                )
            if other.cut <= LEEWAY * plain.cut:
                note("the walk is in the metric in which the classes are roundest")
                best, metric = other, stretch
        if few is None:
            return best
        placement = on_graph(self, rows, True, metric)
        # Steps are shorter among more rows, in the direction in which walkers mix last.
        slowest = best.loads @ major_modes(best.placement.chain, 2)[1][-1]
        along = rows @ ((slowest - slowest.mean()) @ rows[few])
        longer = _pace(best.placement, along[few]) / _pace(placement, along)
        return self._trained(
            placement, rows, marks, best.choice._replace(time=best.choice.time * longer)
        )

    def _few(self, rows: Any, marks: np.ndarray) -> np.ndarray | None:
        """Of very many rows on a graph, some on which to choose."""
        meshed = self.method == "mesh" or self.domain is not None or self.prior is not None
        if (
            meshed
            or sp.issparse(rows)
            or self.t != "auto"
            or rows.shape[0] < 2 * TRIED
            or rows.shape[1] <= 3
        ):
            return None
        order = np.random.default_rng(0).permutation(len(marks))
        kept = [
            order[marks[order] == code][: TRIED // len(self.classes_) // 2]
            for code in range(len(self.classes_))
        ]
        return np.union1d(np.concatenate(kept), order[:TRIED])

    def _trained(
        self, placement: Placement, rows: Any, marks: np.ndarray, given: Choice | float | None
    ) -> "Trained":
        loads, known = placement.own_loads(rows), marks >= 0
        placed = known & (loads.sum(axis=1) > 0)
        if not placed.any():
            raise InputError("every labelled row is outside the domain, or far from the others.")
        labels = Labels(placement.chain, loads[placed], marks[placed], len(self.classes_))
        if not labels.counts.all():
            warn(
                f"every row of the class {self.classes_.tolist()[labels.counts.argmin()]!r} is "
                "outside the domain, or far from the others, so no point will get that class."
            )
        balances = (True, False) if self.balanced == "auto" else (bool(self.balanced),)
        choice = (
            given
            if isinstance(given, Choice)
            else labels.choose(None if given is None else np.array([given]), balances)
        )
        if self.weights == "labels":
            scores = by_labels(labels, choice)
        else:
            train = by_em if self.weights == "em" else partial(by_margin, isolation=self.isolation)
            scores = read_out(placement.chain, train(labels, choice), self.readout * choice.time)
        return Trained(placement, labels.cut(scores.argmax(axis=0)), loads, scores.T, choice)

    def predict_proba(self, X: "Rows") -> np.ndarray:
        """The probability of each class at any rows.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.

        Returns
        -------
        (m, classes) array
            In the order of `classes_`. A row that no label reaches gets `class_prior_`, and a
            warning.

        Examples
        --------
        >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
        >>> y = [0] + [-1] * 28 + [1]  # only the first and the last row have labels
        >>> model = fw.WalkClassifier(method="graph", t=20).fit(X, y)
        >>> model.predict_proba([[0.8]]).round(2)
        array([[1., 0.]])
        """
        rows = self._rows(X)
        return self._reported(self._inner.loads(rows) @ self._scores)

    def predict(self, X: "Rows") -> np.ndarray:
        """The likeliest class at any rows.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.

        Returns
        -------
        (m,) array
            One of `classes_` for each row.

        Examples
        --------
        >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
        >>> y = ["reed"] + [None] * 28 + ["sand"]
        >>> model = fw.WalkClassifier(method="graph", t=20).fit(X, y)
        >>> model.predict([[0.8], [3.2]]).tolist()
        ['reed', 'sand']
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: "Rows", y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the labelled rows; NaN, with a warning, if there are none.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.
        y : (m,) array
            The true classes. Unlabelled rows are left out.
        sample_weight : (m,) array, optional
            The weight of each row. By default all are equal.

        Returns
        -------
        float
            The share that is predicted correctly, from 0 to 1.

        Examples
        --------
        >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
        >>> y = [0] + [-1] * 28 + [1]  # only the first and the last row have labels
        >>> model = fw.WalkClassifier(method="graph", t=20).fit(X, y)
        >>> model.score(X, [0] * 20 + [1] * 10)
        1.0
        """
        rows = self._rows(X)
        y, known = self._labels(y, rows.shape[0])
        if not known.any():
            warn("none of the rows has a label, so there is no score.")
            return np.nan
        found = self._reported(self._inner.loads(rows[known]) @ self._scores).argmax(axis=1)
        weights = None if sample_weight is None else as_numbers(sample_weight, "weights")[known]
        return float(np.average(self.classes_[found] == y[known], weights=weights))

    def _labels(self, y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
        if y is None:
            raise InputError("WalkClassifier requires y to be passed, but the target y is None.")
        y = np.asarray(y)
        if y.shape not in ((rows,), (rows, 1)):
            raise InputError(f"X has {rows:,} rows, but y has shape {y.shape}.")
        y = y[column_or_1d(np.arange(rows).reshape(y.shape), warn=True)].reshape(-1)
        return y, ~unlabelled(y, self.unlabelled)

    def _check_classes(self, y: np.ndarray) -> None:
        classes = self.classes_
        if classes.dtype.kind == "f" and not np.isfinite(classes).all():
            raise InputError("y contains infinity, which is no label.")
        if classes.dtype.kind == "f" and type_of_target(classes) == "continuous":
            raise InputError("y is continuous, and not labels. For values use WalkRegressor.")
        if len(classes) == 1:
            hint = " If -1 is a class, give unlabelled=None." * ("-1" in y.astype(str))
            warn(f"only one class has labels, {classes.tolist()[0]!r}.{hint}")

    def _chances(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = scores.sum(axis=1, keepdims=True)
        lost = totals <= 0
        return np.where(lost, self.class_prior_, scores / np.where(lost, 1, totals)), lost

    def _reported(self, scores: np.ndarray) -> np.ndarray:
        chances, lost = self._chances(scores)
        if lost.any():
            warn(
                f"no label reaches {lost.sum():,} of {len(lost):,} rows, so they get the class "
                "priors. They are cut off from the labelled rows, or outside the domain, or t is "
                "too short. On a graph, more neighbors may join them."
            )
        return chances
