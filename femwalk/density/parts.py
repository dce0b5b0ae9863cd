"""Samples in parts: arrays in memory, or the partitions of a Dask table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from femwalk.checks import as_points, frozen
from femwalk.density.observations import as_weights
from femwalk.errors import InputError
from femwalk.numerics.parallel.cluster import check_client, distribute
from femwalk.numerics.parallel.threads import mapped

# Points handled at once, which bounds the working memory.
CHUNK = 1 << 18

# Points, and their weights.
Part = tuple[np.ndarray, np.ndarray]


class Partitions:
    """`count` points. `some` has them all, or every so-manyth of very many, with the same weight.

    `effective` is Kish's effective number of points.
    """

    def __init__(self, points: Any, weights: Any, client: Any) -> None:
        if client is not None:
            check_client(client)
        self._client = client
        self.whole: Part | None = None
        if hasattr(points, "to_delayed"):
            self._parts: list[Any] = _partitions(points, weights)
        else:
            rows = frozen(as_points(points, "the samples"))
            self.whole = (rows, as_weights(weights, len(rows)) if len(rows) else np.empty(0))
            starts = range(0, len(rows), CHUNK)
            self._parts = [tuple(each[i : i + CHUNK] for each in self.whole) for i in starts]
        here = self.whole is not None
        tallies = np.array(list(self._each(_tally, None, self._parts, here))).reshape(-1, 4)
        counts, peaks, sums, squares = tallies.T
        self.count, self._offsets = int(counts.sum()), (np.cumsum(counts) - counts).astype(int)
        if not self.count or not peaks.any():
            raise InputError("the weights are all zero." if self.count else "there are no samples.")
        shares = peaks / peaks.max()
        self.effective = float((sums @ shares) ** 2 / (squares @ shares**2))
        items = list(zip(self._offsets.tolist(), self._parts, strict=True))
        taken = self._each(_thinned, -(-self.count // CHUNK), items, here)
        few, kept = (np.concatenate(each) for each in zip(*taken, strict=True))
        self.some: Part = (frozen(few), kept * (sums @ peaks / kept.sum() if kept.any() else 1))
        if self.count <= CHUNK:  # folds are then dealt evenly, which takes all points at once
            self._client, self._parts = None, [(few, kept)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_client": None}

    def each(self, function: Callable[[Any, Part], Any], shared: Any) -> Iterator[Any]:
        """`function(shared, part)` for each part, in order."""
        return self._each(function, shared, self._parts, False)

    def __len__(self) -> int:
        return len(self._parts)

    def _each(
        self, function: Callable[[Any, Any], Any], shared: Any, items: list[Any], here: bool
    ) -> Iterator[Any]:
        in_memory = not self._parts or isinstance(self._parts[0], tuple)
        if self._client is not None and not here:
            return distribute(self._client, shared, function, items, together=not in_memory)
        if in_memory:
            return mapped(partial(function, shared), items)
        from dask import compute, delayed

        return iter(compute(*map(delayed(partial(function, shared), pure=False), items)))


def _partitions(table: Any, weights: Any) -> list[Any]:
    from dask import delayed

    names = list(getattr(table, "columns", ()))
    if not (weights is None or (isinstance(weights, str) and weights in names)):
        raise InputError(f"the weights of a Dask table must name one of its columns: {names}.")
    if not names and table.ndim == 2:
        table = table.rechunk({1: -1})
    return [delayed(_checked)(part, weights) for part in np.array(table.to_delayed(), object).flat]


def _checked(partition: Any, weights: str | None) -> Part:
    coordinates = partition if weights is None else partition.drop(columns=weights)
    points = as_points(coordinates, "the samples of a partition")
    given = None if weights is None else partition[weights]
    return points, as_weights(given, len(points), all_zero=True)


def _tally(_: None, part: Part) -> tuple[float, ...]:
    """The count, the greatest weight, and in units of that the weights' sum and sum of squares."""
    peak = part[1].max(initial=0)
    shares = part[1] / (peak or 1)
    return len(shares), peak, shares.sum(), float(shares @ shares)


def _thinned(stride: int, item: tuple[int, Part]) -> Part:
    offset, (points, weights) = item
    return points[-offset % stride :: stride], weights[-offset % stride :: stride]
