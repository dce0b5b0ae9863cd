"""Walks from labelled points, and the time that suits them."""

from itertools import repeat
from numbers import Real
from operator import is_
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, progress
from femwalk.markov.chain import Chain
from femwalk.markov.gram import MARGIN
from femwalk.markov.structure import major_modes

FOLDS = 5
# Times are tried in doublings, this many at once, up to so many times the slowest mode's.
BATCH, LAST = 7, 2.0
MOST_TIMES = 35
# More labels than this would not change the choice.
SCORED = 5000
# Holding a label out costs a class about 1/count of what it knows. So errors on the labels that
# trained count too, with this weight over the class's count.
TRAINED = 2.0
# Shares of the data that differ by less than this are alike.
ALIKE = 0.01


def unlabelled(labels: np.ndarray, mark: Any = -1) -> np.ndarray:
    """Which of `labels` are None, NaN or `mark`, even once an array of text has spelt them."""
    if labels.dtype.kind in "biuf":
        return np.isnan(labels) | (labels == mark if isinstance(mark, Real) else False)
    blanks = {"", "nan", "<NA>", "NaT"}
    if mark is not None:
        blanks |= {str(mark), f"{mark}.0"}
    missing = np.fromiter(map(is_, labels, repeat(None)), bool)
    return missing | np.isin(labels.astype(str), list(blanks))


def class_codes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, in order, and each label's number among them."""
    if not len(labels):
        raise InputError("no row has a label: -1, None and NaN mark unlabelled rows.")
    try:
        if labels.dtype == object and not isinstance(labels[0], str):
            numbers = np.array(labels.tolist())
            labels = numbers if numbers.dtype.kind in "biuf" else labels
        return np.unique(labels, return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in labels})
        raise InputError(f"the labels must be of one type; got {' and '.join(kinds)}.") from None


class Choice(NamedTuple):
    """A time, and whether every class has the same say, however many labels it has."""

    time: float
    balanced: bool


class Labels:
    """Labelled points on a chain: their `loads`, and the number of each one's class."""

    def __init__(self, chain: Chain, loads: sp.csr_array, codes: np.ndarray, classes: int) -> None:
        self.chain, self.loads, self.codes = chain, loads, codes
        self.counts = np.bincount(codes, minlength=classes)

    def gathered(self, weights: np.ndarray) -> np.ndarray:
        """The load of each class `(classes, n)`, with `weights` for the labels."""
        shape = (len(self.counts), len(self.codes))
        members = sp.csr_array((weights, (self.codes, np.arange(shape[1]))), shape=shape)
        return (members @ self.loads).toarray()

    def says(self, balanced: bool) -> np.ndarray:
        """The weight of one label of each class."""
        return 1 / np.maximum(self.counts, 1) if balanced else np.ones(len(self.counts))

    def choose(self, times: np.ndarray | None, balances: tuple[bool, ...]) -> Choice:
        """The best of these choices; with no `times`, of all from one step to mixed.

        Of those that predict the labels about as well as any, and reach about as much of the
        data, it is the one whose classes have the least normalised cut. So one label a class is
        enough: the unlabelled data decide.
        """
        times = self._ladder() if times is None else times
        balances = balances if np.ptp(self.counts) else balances[:1]
        if len(times) == len(balances) == 1:
            return Choice(float(times[0]), balances[0])
        choices, scores = [], []
        for start in range(0, len(times), BATCH):
            progress("Choosing the time", start / len(times))
            batch = times[start : start + BATCH]
            choices += [Choice(float(time), each) for time in batch for each in balances]
            scores += self._scores(batch, balances)
        errors, lost, cuts = np.transpose(scores)
        fair = errors <= errors.min() + np.sqrt(errors.min()) / 4
        fair &= lost <= lost[fair].min() + ALIKE
        best = np.flatnonzero(fair & (cuts <= cuts[fair].min() * (1 + 1e-9)))
        return choices[best[len(best) // 2]]

    def _ladder(self) -> np.ndarray:
        chain = self.chain
        rates = major_modes(chain.inhabited, int(chain.system.closed.sum()) + 1)[0]
        slowest = rates[rates > 0].min(initial=1 / chain.step)
        count = int(np.clip(np.log2(LAST / slowest / chain.step) + 1.5, 1, MOST_TIMES))
        return chain.step * 2.0 ** np.arange(count)

    def _scores(
        self, times: np.ndarray, balances: tuple[bool, ...]
    ) -> list[tuple[float, float, float]]:
        """For each choice: the errors on the labels, the share of data not reached, and the cut."""
        chain, codes = self.chain, self.codes
        order = np.argsort(codes, kind="stable")
        ranks = np.empty(len(codes), int)
        ranks[order] = np.arange(len(codes)) - (np.cumsum(self.counts) - self.counts)[codes[order]]
        folds = ranks % FOLDS
        scored = np.flatnonzero(ranks // FOLDS % -(-len(codes) // SCORED) == 0)
        readings, truth = self.loads[scored], codes[scored]
        fields = np.zeros((len(times), len(self.counts), chain.size))
        own_fold = np.zeros((len(times), len(self.counts), len(scored)))
        trained = np.zeros(own_fold.shape[1:])
        for fold in range(folds.max() + 1):
            part = chain.propagate(self.gathered(1.0 * (folds == fold)), times)
            here = folds[scored] == fold
            fields += part
            own_fold[:, :, here] = [(readings[here] @ each.T).T for each in part]
            trained[:, here] = np.bincount(codes, folds != fold, len(self.counts))[:, None]
        scores, counts = [], self.counts[truth]
        trust = np.where(counts > 1, np.minimum(TRAINED / counts, 0.5), 1)
        for field, own in zip(fields, own_fold, strict=True):
            noise, seen = self.noise(field), (readings @ field.T).T
            for balanced in balances:
                says = self.says(balanced)[:, None]
                fitted = winners(seen, says, noise)
                held_out = winners(seen - own, 1 / np.maximum(trained, 1) if balanced else 1, noise)
                errors = (1 - trust) * (held_out != truth) + trust * (fitted != truth)
                parts = winners(field, says, noise)
                scores.append((errors.sum(), chain.presence[parts < 0].sum(), self.cut(parts)))
        return scores

    def noise(self, fields: np.ndarray) -> np.ndarray:
        """For the field of each class, as a column, the level below which it says nothing."""
        return MARGIN * self.chain.tol * fields.max(axis=1, keepdims=True)

    def cut(self, parts: np.ndarray) -> float:
        """The sum over the classes of what leaves each, for each unit of its mass."""
        links, slots = self.chain.links, len(self.counts) + 1
        ends = [parts[end] + 1 for end in links.coords]
        cut = np.bincount(np.ravel(ends), np.tile(links.data * (ends[0] != ends[1]), 2), slots)
        masses = np.bincount(parts + 1, self.chain.system.mass.totals, slots)
        present = np.r_[False, self.counts > 0]
        if not masses[present].all():
            return np.inf
        return float(np.abs(cut[present] / masses[present]).sum())


def winners(fields: np.ndarray, says: np.ndarray | float, noise: np.ndarray) -> np.ndarray:
    """The class with the largest weighted field at each place; −1 where none is above its noise."""
    heard = fields > noise
    return np.where(heard.any(axis=0), (fields * heard * says).argmax(axis=0), -1)


def labelled_time(chain: Chain, loads: sp.csr_array, labels: Any) -> float:
    """The time that suits the `labels` of the points with these `loads`."""
    labels = np.asarray(labels)
    if labels.shape != loads.shape[:1]:
        raise InputError(
            f"there are {loads.shape[0]:,} points, but labels of shape {labels.shape}."
        )
    known = ~unlabelled(labels)
    classes, codes = class_codes(labels[known])
    return Labels(chain, loads[known], codes, len(classes)).choose(None, (True, False)).time
