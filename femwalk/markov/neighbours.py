"""The weights of eq. 1 between points and their neighbours."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from femwalk.checks import as_count, as_numbers, as_positive
from femwalk.errors import InputError
from femwalk.geometry.cells.topology import ragged
from femwalk.limits import require_memory
from femwalk.numerics.parallel.threads import cores

Cost = Callable[[np.ndarray], np.ndarray]

# The default, until ln n is more: about so many neighbours keep n even points connected.
NEIGHBOURS = 8
# Along a curve, one chance gap is enough to cut the graph, unless it has more.
ON_CURVES = 24
# A local ε gives the last neighbour the weight exp(−REACH).
REACH = 4.0
# While a graph is made, each weight takes about this many bytes.
FULL_BYTES = 80.0
# Points this near, as a share of the data's extent, are one place to single precision.
SAME_PLACE = 1e-7
# In more dimensions, a tree is slower than comparing all pairs.
TREE_AXES = 8
# Among more rows than this, in this range of dimensions, a tree's neighbours may be further off
# than the true ones by the share `SLACK`. Few of them are, and it is several times quicker.
EXACT_ROWS, EXACT_AXES, ROUGH_AXES, SLACK = 50_000, 5, 16, 1.0


def as_rows(given: Any, name: str, width: int | None = None) -> np.ndarray:
    """`given` as finite rows `(m, width)`, in any dimension."""
    rows = as_numbers(given, name)
    if rows.ndim != 2 or not rows.shape[1] or rows.shape[1] != (width or rows.shape[1]):
        raise InputError(
            f"{name} must have shape (m, {width or 'D'}), one point to a row; got {rows.shape}."
        )
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(f"{name} must be finite; row {row}, column {column} is not.")
    return rows


def as_sparse_rows(given: Any, name: str) -> sp.csr_array:
    """`given` as finite rows, of which equal ones are stored alike."""
    rows = sp.csr_array(given, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if not np.isfinite(rows.data).all():
        row, column = (each[np.isfinite(rows.data).argmin()] for each in rows.tocoo().coords)
        raise InputError(f"{name} must be finite; row {row}, column {column} is not.")
    return sp.csr_array((rows.data, *sp.safely_cast_index_arrays(rows)), rows.shape)


def _largest(rows: Any) -> np.ndarray:
    sizes = abs(rows).max(axis=1)
    return np.ravel(sizes.toarray() if sp.issparse(sizes) else sizes)


def as_matrix(given: Any, name: str) -> sp.csr_array:
    """`given`, dense or sparse, as a finite matrix with no negative entry."""
    matrix = given if sp.issparse(given) else as_rows(given, name)
    matrix = sp.csr_array(matrix, dtype=float, copy=True)
    matrix.sum_duplicates()
    bad = ~((matrix.data >= 0) & (matrix.data < np.inf))
    if bad.any():
        entries, at = matrix.tocoo(), bad.argmax()
        raise InputError(
            f"{name} must be finite and not negative; row {entries.row[at]}, column "
            f"{entries.col[at]} is {entries.data[at]:g}."
        )
    return matrix


class Stretch(NamedTuple):
    """The Euclidean metric of dense rows times a `matrix`."""

    matrix: np.ndarray


class NeighbourSearch:
    """A search among the distinct rows of `X`. `place` has the number of each given row's."""

    def __init__(self, X: Any, metric: Any) -> None:
        self._stretch = metric.matrix if isinstance(metric, Stretch) else None
        metric = metric if self._stretch is None else "euclidean"
        self.precomputed = isinstance(metric, str) and metric == "precomputed"
        if self.precomputed:
            rows = as_matrix(X, "the distances") if sp.issparse(X) else as_rows(X, "the distances")
            if rows.shape[0] != rows.shape[1]:
                raise InputError(f"the distances must be a square matrix; got shape {rows.shape}.")
            self.place: np.ndarray = np.arange(rows.shape[0])
        else:
            rows, self.place = _distinct(
                as_sparse_rows(X, "X") if sp.issparse(X) else as_rows(X, "X")
            )
        self.size, self.width = rows.shape
        if self.size < 2:
            raise InputError(f"a graph needs two distinct points or more; X has {self.size}.")
        if not self.precomputed:
            # Euclidean distances come from dot products, which cancel far from the origin.
            self._origin = (
                None if sp.issparse(rows) else np.median(rows, axis=0) * (metric == "euclidean")
            )
            self.places = self.moved(rows)
            self._search, self.extent = indexed(self.places, metric)

    def moved(self, rows: Any) -> Any:
        """Points in the form and the coordinates of the `places`."""
        if self._origin is None:
            return sp.csr_array(rows)
        rows = (rows.toarray() if sp.issparse(rows) else rows) - self._origin
        return rows if self._stretch is None else rows @ self._stretch

    def nearest(self, rows: Any, count: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
        """Distances and places `(m, k)`, nearest first. A missing neighbour is infinitely far."""
        count = min(count, self.size - own)
        if not (self.precomputed and sp.issparse(rows)):
            asked = self.size if own else rows.shape[0]
            what = f"a graph with {count:,} neighbours for each of {asked:,} points"
            require_memory(FULL_BYTES * asked * count, what, "Give neighbors= a smaller number.")
        if not self.precomputed:
            return self._search.kneighbors(None if own else self.moved(rows), count)
        if sp.issparse(rows):
            entries = rows.tocoo()
            kept = (entries.row != entries.col) | (not own)
            lengths = np.bincount(entries.row[kept], minlength=rows.shape[0])
            row, slot = ragged(lengths)
            distances = np.full((rows.shape[0], max(lengths.max(), 1)), np.inf)
            places = np.zeros(distances.shape, int)
            distances[row, slot], places[row, slot] = entries.data[kept], entries.col[kept]
        else:
            if (rows < 0).any():
                raise InputError(f"distances cannot be negative; got {rows.min():g}.")
            distances, places = rows.copy(), np.broadcast_to(np.arange(self.size), rows.shape)
            if own:
                np.fill_diagonal(distances, np.inf)
        order = np.argsort(distances, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(places, order, 1)


class Neighbourhood(NamedTuple):
    """How points are linked to at `most` so many. With no `epsilon`, each has its own."""

    search: NeighbourSearch
    most: int
    g: Cost | None
    epsilon: float | None = None

    def _costs(self, distances: np.ndarray) -> np.ndarray:
        if self.g is None:
            return np.square(distances)
        costs, known = np.full(distances.shape, np.inf), np.isfinite(distances)
        values = as_numbers(self.g(distances[known]), "the values of g")
        if values.shape != (known.sum(),) or not (values >= 0).all():
            raise InputError("g must return a number, not negative, for each distance.")
        costs[known] = values
        return costs

    def _local(self, costs: np.ndarray) -> np.ndarray:
        """Each row's own ε, as a column."""
        near = costs if self.most < self.search.size else costs[:, :NEIGHBOURS]
        last = np.max(near, axis=1, where=np.isfinite(near), initial=0, keepdims=True)
        return np.maximum(last / REACH, np.finfo(float).tiny)

    def typical_epsilon(self, distances: np.ndarray) -> float:
        """The ε at which the typical last neighbour weighs 1/e, leaving room for sparser places."""
        return REACH * float(np.median(self._local(self._costs(distances))))

    def _logs(self, distances: np.ndarray) -> np.ndarray:
        costs = self._costs(distances)
        with np.errstate(over="ignore"):
            return -costs / (self.epsilon or self._local(costs))

    def _matrix(self, values: np.ndarray, places: np.ndarray) -> sp.csr_array:
        entries = values.flatten(), places.flatten(), places.shape[1] * np.arange(len(places) + 1)
        matrix = sp.csr_array(entries, shape=(len(places), self.search.size))
        matrix.eliminate_zeros()
        return matrix

    def weights(self, distances: np.ndarray, places: np.ndarray) -> sp.csr_array:
        """The symmetric weights between the places, given the nearest to each."""
        one_way = self._matrix(np.exp(self._logs(distances)), places)
        # A local weight is the mean of the two ends' views. With one ε for both, as in the usual
        # exp(−d²/σσ′), a few outliers would be cut off, and take over the slow modes.
        both = (one_way + one_way.T) / 2 if self.epsilon is None else one_way.maximum(one_way.T)
        return sp.csr_array(both)

    def entries(self, given: Any, name: str) -> sp.csr_array:
        """Weights from new points, up to a factor for each. One at a place weighs that alone.

        A point further from all places than they are from each other has no weights.
        """
        sparse, width = sp.issparse(given), self.search.width
        checked = as_matrix if self.search.precomputed else as_sparse_rows
        rows = checked(given, name) if sparse else as_rows(given, name, width)
        if rows.shape[1] != width:
            raise InputError(f"{name} must be an array of shape (m, {width}).")
        if not rows.shape[0]:
            return sp.csr_array((0, self.search.size))
        distances, places = self.search.nearest(rows, self.most, own=False)
        logs = self._logs(distances)
        best = logs.max(axis=1, keepdims=True)
        values = np.exp(logs - np.where(np.isfinite(best), best, 0))
        known = distances[:, 0] == 0
        if not self.search.precomputed:
            gaps = _largest(self.search.moved(rows) - self.search.places[places[:, 0]])
            known |= gaps <= SAME_PLACE * np.median(_largest(self.search.places))
            values[distances[:, 0] > self.search.extent] = 0
        values[known] = np.arange(values.shape[1]) == 0
        return self._matrix(values, places)


class Links(NamedTuple):
    """The `weights` between the places of a `neighbourhood`."""

    weights: sp.csr_array
    neighbourhood: Neighbourhood


def linked(
    X: Any, neighbors: int | str | None, epsilon: float | str, g: Cost | None, metric: Any
) -> Links:
    """See `GraphWalk.from_points`."""
    if isinstance(epsilon, str) and epsilon not in ("auto", "local"):
        raise InputError(f"epsilon must be 'auto', 'local' or a number; got {epsilon!r}.")
    search = NeighbourSearch(X, metric)
    sparse = search.precomputed and sp.issparse(X)
    rows = None if not search.precomputed else (as_matrix if sparse else as_rows)(X, "X")
    count = _neighbour_count(neighbors, search.size, sparse)
    nearest = search.nearest(rows, count, own=True)
    if neighbors == "auto" and not sparse and _on_curves(nearest[0]):
        count = max(count, min(ON_CURVES, search.size // 10))
        nearest = search.nearest(rows, count, own=True)
    rule = Neighbourhood(search, count, g)
    if not isinstance(epsilon, str):
        rule = rule._replace(epsilon=as_positive(epsilon, "epsilon"))
    elif epsilon == "auto":
        rule = rule._replace(epsilon=rule.typical_epsilon(nearest[0]))
    return Links(rule.weights(*nearest), rule)


def indexed(places: Any, metric: Any) -> tuple[Any, float]:
    """A search among `places`, and a bound on the distance between any two."""
    dense, many = not sp.issparse(places), places.shape[0] > EXACT_ROWS
    extent = 2 * float(np.linalg.norm(places - places[0], axis=1).max()) if dense else np.inf
    if metric == "euclidean" and dense and places.shape[1] <= (ROUGH_AXES if many else TREE_AXES):
        return _Tree(places, SLACK * (many and places.shape[1] > EXACT_AXES)), extent
    from sklearn.neighbors import NearestNeighbors  # which is slow to import

    try:
        search = NearestNeighbors(metric=metric, n_jobs=cores()).fit(places)
    except ValueError as error:
        raise InputError(f"the metric {metric!r} cannot be used: {error}") from None
    if metric != "euclidean" or not dense:
        extent = 2 * float(search.kneighbors(places[:1], places.shape[0])[0].max())
    return search, extent


class _Tree:
    """SciPy's search, twice as quick in few dimensions, with the face of scikit-learn's."""

    def __init__(self, places: np.ndarray, slack: float) -> None:
        self._tree, self._slack = KDTree(places, balanced_tree=False), slack

    def kneighbors(self, rows: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
        tree, ranks = self._tree, np.arange(1, count + 1)
        if rows is not None:
            return tree.query(rows, ranks, self._slack, workers=cores())
        # In the tree's own order, each search starts where the last one ended.
        distances, places = tree.query(
            tree.data[tree.indices], ranks + 1, self._slack, workers=cores()
        )
        back = np.argsort(tree.indices)
        return distances[back], places[back]


def _on_curves(distances: np.ndarray) -> bool:
    """Whether the distance grows with the number of neighbours as in under 1.5 dimensions."""
    half, gain = distances.shape[1] // 2, 2 ** (1 / 1.5)
    return bool(half and np.median(distances[:, 2 * half - 1] - gain * distances[:, half - 1]) > 0)


def places_of(rows: Any) -> np.ndarray:
    """For each of some dense or sparse `rows`, a number that it shares with those equal to it."""
    return _distinct(as_sparse_rows(rows, "X") if sp.issparse(rows) else rows)[1]


def _distinct(rows: Any) -> tuple[Any, np.ndarray]:
    """The distinct rows in the order that they first come, and the number of each row's."""
    if sp.issparse(rows):
        spans = (slice(*pair) for pair in pairwise(rows.indptr))
        keys = np.array(
            [rows.indices[at].tobytes() + rows.data[at].tobytes() for at in spans], object
        )
    else:
        keys = np.ascontiguousarray(rows + 0.0).view(np.dtype((np.void, 8 * rows.shape[1]))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[np.sort(first)], np.argsort(np.argsort(first))[inverse]


def _neighbour_count(neighbors: int | str | None, size: int, sparse: bool) -> int:
    if isinstance(neighbors, str) and neighbors == "auto":
        # A small set must still be able to fall apart into groups.
        return size if sparse else min(max(NEIGHBOURS, int(np.log(size)) + 1), max(2, size // 4))
    if neighbors is None:
        if not sparse:
            what = f"a full graph on {size:,} points"
            require_memory(FULL_BYTES * size**2, what, "Give neighbors= a number.")
        return size
    return as_count(neighbors, "neighbors, unless 'auto' or None,")
