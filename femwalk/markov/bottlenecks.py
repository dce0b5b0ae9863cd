"""Groups that touch, told apart by the bottlenecks between them.

The rows are ranked by a slow mode of the walk among them, and each rank is a border. A bottleneck
is a border that fewer walkers cross than cross some border on either side of it. One blob has none,
and neither has an even cloud, but by chance.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.ndimage import uniform_filter1d

from femwalk.errors import muted
from femwalk.markov.chain import GraphChain
from femwalk.markov.joining import joined
from femwalk.markov.neighbours import Links, Neighbourhood, NeighbourSearch

NEIGHBOURS, MODES = 12, 2
# The flow across a border is a mean over this share of the ranks, and that beside it over the next.
AT, BESIDE = 0.02, 0.08
# A group has at least this share of all the rows, and so many.
LEAST_SHARE, FEWEST = 0.025, 8
# A depth that blobs and even clouds, of 1 to 30 dimensions and 60 to 2,000 rows, seldom reach.
CHANCE = 0.37
# A density that is more uneven than this has stragglers, which would pass for groups.
UNEVEN = 2.2
# A row whose density is so much below the median, in the logarithm, is an outlier.
STRAY = 12.0


class Split(NamedTuple):
    """The `depth` of a bottleneck in units of `CHANCE`, and the rows on one `side` of it."""

    depth: float
    side: np.ndarray


def splits(rows: Any, groups: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Part some `groups` of rows again and again, at the deepest bottleneck that any has.

    Yields its depth, and the groups after it. Among several groups a border may be shallow and
    still lead to a deep one, so it has at least the mean of its own depth and the next.
    """
    for (depth, parted), (following, _) in pairwise(chain(_splits(rows, groups), [(0.0, groups)])):
        yield max(depth, (depth + following) / 2), parted


def _splits(rows: Any, groups: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    least, groups = max(FEWEST, int(LEAST_SHARE * len(groups))), groups.copy()

    def best(number: int) -> Split:
        own = np.flatnonzero(groups == number)
        found = _deepest(rows[own], least) if len(own) > 2 * least else Split(0, own)
        return found._replace(side=own[found.side]) if found.depth else found

    found = [best(number) for number in range(groups.max() + 1)]
    while found[number := int(np.argmax([each.depth for each in found]))].depth > 0:
        groups[found[number].side] = len(found)
        yield found[number].depth, groups.copy()
        found[number] = best(number)
        found.append(best(len(found)))


def _deepest(rows: Any, least: int) -> Split:
    best = Split(0, np.empty(0, int))
    if not abs(rows[1:] - rows[:-1]).max():
        return best
    size = (search := NeighbourSearch(rows, "euclidean")).size
    if (count := min(NEIGHBOURS, size // 5)) < 3:
        return best
    distances, places = search.nearest(None, count, own=True)
    # Neighbours weigh much the same, so that a flow is about a count of links.
    rule = Neighbourhood(search, count, lambda d: (d / distances.max()) ** 8)
    with muted():
        weights = joined(Links(rule.weights(distances, places), rule)).weights
        rates, modes = GraphChain(weights, np.ones(size)).modes(1 + MODES)
    links, unit = sp.coo_array(sp.triu(weights, 1)), count * weights.data.mean()
    weight = np.sqrt(min(_unevenness(distances), UNEVEN))
    for mode in modes[rates > 0]:
        ranks = np.argsort(np.argsort(mode))
        first, last = np.sort([ranks[links.row], ranks[links.col]], axis=0)
        flows = np.cumsum(
            np.bincount(first, links.data, size) - np.bincount(last, links.data, size)
        )
        depths = _depths(np.maximum(flows, 0) / unit) * weight / CHANCE
        depths[: least - 1] = depths[size - least :] = 0
        if depths.max() > best.depth:
            best = Split(depths.max(), np.flatnonzero(ranks[search.place] <= depths.argmax()))
    return best


def _depths(flows: np.ndarray) -> np.ndarray:
    """At each border, from its `flows`, which are about the number of rows along it.

    The root of a count has an even noise. A long, thin cloud has more places to be unlucky in.
    """
    at, smooth = (
        np.maximum(uniform_filter1d(flows, max(1, int(share * len(flows)))), 0)
        for share in (AT, BESIDE)
    )
    beside = np.minimum(np.maximum.accumulate(smooth), np.maximum.accumulate(smooth[::-1])[::-1])
    return (np.sqrt(beside) - np.sqrt(at)) / np.log(2 + len(flows) / np.maximum(beside, 1))


def _unevenness(distances: np.ndarray) -> float:
    """The deviation of the logarithm of the density, in the dimension that the neighbours show."""
    logs = np.log(np.maximum(distances, 1e-9 * distances.max()))
    sparseness = logs[:, -1] / max((logs[:, -1:] - logs[:, :-1]).mean(), 0.02)
    return float(sparseness[sparseness < np.median(sparseness) + STRAY].std())
