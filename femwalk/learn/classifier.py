"""The classifier of Szummer and Jaakkola, on a continuous or a discrete walk."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from femwalk.checks import as_numbers, as_positive
from femwalk.errors import InputError, warn
from femwalk.fem.fields.field import Field
from femwalk.learn.base import WalkEstimator, as_time
from femwalk.learn.training import by_em, by_labels, by_margin, read_out
from femwalk.markov.labels import Labels, class_codes, unlabelled
from femwalk.walk.walk import Walk

if TYPE_CHECKING:
    from femwalk.learn.hints import Rows

WEIGHTS = ("margin", "labels", "em")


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
        time, readout = as_time(self.t), as_positive(self.readout, "readout")
        isolation = as_positive(self.isolation, "isolation", or_zero=True)
        rows = self._training_rows(X)
        y, known = self._labels(y, len(rows))
        self.classes_, codes = class_codes(y[known])
        self._check_classes(y)
        self.class_prior_ = np.bincount(codes) / len(codes)
        placement = self._build(rows)
        loads = placement.loads(rows)
        placed = loads[known].sum(axis=1) > 0
        if not placed.any():
            raise InputError("every labelled row is outside the domain, or far from the others.")
        labels = Labels(placement.chain, loads[known][placed], codes[placed], len(self.classes_))
        if not labels.counts.all():
            warn(
                f"every row of the class {self.classes_.tolist()[labels.counts.argmin()]!r} is "
                "outside the domain, or far from the others, so no point will get that class."
            )
        self.t_, self.balanced_ = choice = labels.choose(
            None if time is None else np.array([time]),
            (True, False) if self.balanced == "auto" else (bool(self.balanced),),
        )
        if self.weights == "labels":
            self._scores = by_labels(labels, choice).T
        else:
            train = by_em if self.weights == "em" else partial(by_margin, isolation=isolation)
            starts = train(labels, choice)
            self._scores = read_out(placement.chain, starts, readout * self.t_).T
        if isinstance(placement.walk, Walk):
            chances = self._chances(self._scores)[0].T
            self.probability_ = Field(placement.walk.mesh, chances, axes=["class"], name="chance")
        found = np.empty(len(rows), int)
        found[known], found[~known] = codes, self._reported(loads[~known] @ self._scores).argmax(1)
        self.transduction_ = self.classes_[found]
        return self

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
        y, known = self._labels(y, len(rows))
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
