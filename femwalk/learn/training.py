"""The three ways to set P(y | start). Each result has a row for each class, over the nodes."""

import numpy as np

from femwalk.markov.chain import Chain
from femwalk.markov.gram import MARGIN
from femwalk.markov.labels import Choice, Labels, winners

# EM stops once a round adds less than this to the mean log likelihood of the labels.
EM_GAIN, EM_ROUNDS = 1e-3, 50
# Among more labels than this in a class, an isolated one is likelier noise than a group of its own.
FEW = 10


def by_labels(labels: Labels, choice: Choice) -> np.ndarray:
    """Each class's score, if the starts are the labelled points; zero where none reaches."""
    return _fields(labels, labels.says(choice.balanced)[labels.codes], choice.time)


def by_margin(labels: Labels, choice: Choice, isolation: float) -> np.ndarray:
    """The weights with the largest average margin: each start takes its likeliest class."""
    fields, codes = by_labels(labels, choice), labels.codes
    if isolation and labels.counts.max() > 1:
        crowding, strength = _own(labels, fields), np.minimum(FEW / labels.counts[codes], 1)
        weights = (crowding / crowding.max() + 1e-12) ** (-isolation * strength)
        totals = labels.says(choice.balanced) * labels.counts
        weights *= totals[codes] / np.bincount(codes, weights)[codes]
        fields = _fields(labels, weights, choice.time)
    return 1.0 * (winners(fields, 1, np.zeros(1)) == np.arange(len(fields))[:, None])


def by_em(labels: Labels, choice: Choice) -> np.ndarray:
    """The weights under which the labels are likeliest, by EM from equal ones."""
    says, score = labels.says(choice.balanced)[labels.codes], -np.inf
    starts = np.full((len(labels.counts), labels.chain.size), 1 / len(labels.counts))
    for _ in range(EM_ROUNDS):
        chances = np.maximum(_own(labels, read_out(labels.chain, starts, choice.time)), 1e-12)
        score, before = np.average(np.log(chances), weights=says), score
        if score < before + EM_GAIN:
            break
        starts *= _fields(labels, says / chances, choice.time)
        starts /= np.maximum(starts.sum(axis=0), 1e-300)
    return starts


def read_out(chain: Chain, starts: np.ndarray, time: float) -> np.ndarray:
    """Σ_i P(y | start i) P(start i | x) at the nodes; zero where no trained start reaches."""
    scores = np.maximum(chain.propagate(chain.system.mass.apply(starts), np.array([time]))[0], 0)
    return scores * (scores.sum(axis=0) > MARGIN * chain.tol)


def _fields(labels: Labels, weights: np.ndarray, time: float) -> np.ndarray:
    fields = labels.chain.propagate(labels.gathered(weights), np.array([time]))[0]
    return fields * (fields > labels.noise(fields))


def _own(labels: Labels, fields: np.ndarray) -> np.ndarray:
    """At each labelled point, the field of its own class."""
    return (labels.loads @ fields.T)[np.arange(len(labels.codes)), labels.codes]
