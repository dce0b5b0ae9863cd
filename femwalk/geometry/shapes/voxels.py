"""Labelled pixels or voxels, with smooth borders between the labels."""

import zlib
from base64 import b64decode, b64encode
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

# For each round of smoothing: its blur in voxels, and the loss that may be mere steps.
ROUNDS = [(1.8, 0.0)] * 4 + [(0.7, 0.2)] * 4
# A voxel's centre is at least this clear of a border, where the deepest have 1.
CLEAR = 0.02
# The smoothing reaches so many voxels.
REACH = 5
# A voxel that only fills a gap has this little say.
FAINT = 1e-3
# A border is worth more the smaller its region is, up to so many times.
DEAREST = 300.0
CHUNK = 1 << 16


class Voxels:
    """`labels` with x along the last axis, placed by a `transform` as `Pixels` are.

    A point has the label that the voxels round it vote for, each by its `depth`. So every voxel's
    centre keeps its label, and no channel closes. They are a mask of 0 and 1, unless `filled`:
    then 0 is a gap, which takes the nearest label.
    """

    def __init__(self, labels: np.ndarray, transform: np.ndarray, filled: bool = False) -> None:
        self.labels, self.transform, self.filled = labels, transform, filled

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("labels", "transform", "filled")}

    def state(self) -> dict[str, Any]:
        packed = b64encode(zlib.compress(self.labels.astype("<u2").tobytes())).decode()
        placing = {"counts": self.labels.shape, "transform": self.transform.tolist()}
        return {"labels": packed, "filled": self.filled, **placing}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Voxels":
        labels = np.frombuffer(zlib.decompress(b64decode(state["labels"])), "<u2")
        return cls(labels.reshape(state["counts"]), np.array(state["transform"]), state["filled"])

    @property
    def counts(self) -> np.ndarray:
        """The voxels along each of the grid's axes, x first."""
        return np.array(self.labels.shape[::-1])

    @property
    def steps(self) -> np.ndarray:
        """A voxel's length along each of those."""
        return np.linalg.norm(self.transform[:, :-1], axis=0)

    def placed(self, places: np.ndarray) -> np.ndarray:
        """The points that are so many voxels from the grid's corner."""
        return places @ self.transform[:, :-1].T + self.transform[:, -1]

    def places(self, points: np.ndarray) -> np.ndarray:
        """The inverse of that."""
        return (points - self.transform[:, -1]) @ np.linalg.inv(self.transform[:, :-1]).T

    @cached_property
    def _level(self) -> np.ndarray:
        return smoothed(self.labels > 0)

    @cached_property
    def votes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's label, and its depth."""
        labels, depth = self.labels, np.full(self.labels.shape, FAINT * CLEAR, np.float32)
        if not self.filled:
            return labels, np.abs(self._level)
        if not labels.all():
            labels = labels[tuple(ndimage.distance_transform_edt(labels == 0, None, False, True))]
        for label, box in enumerate(ndimage.find_objects(self.labels), 1):
            if box is not None:
                box = grown(box, REACH)
                np.copyto(
                    depth[box], smoothed(labels[box] == label), where=self.labels[box] == label
                )
        return labels, depth

    def _corners(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels `(2^D, m)` round some points, and their shares of the vote."""
        (labels, depth), last = self.votes, self.counts - 1
        places = np.clip(np.nan_to_num(self.places(points)) - 0.5, 0, last).T
        lows = np.minimum(places.astype(int), np.maximum(last - 1, 0)[:, None])
        strides = np.r_[1, np.cumprod(self.counts[:-1])] * (last > 0)
        offsets = np.array(list(product((0, 1), repeat=len(last)))) @ strides
        weights = np.ones((1, len(points)))
        for share in places - lows:
            weights = (weights[:, None] * [1 - share, share]).reshape(2 * len(weights), -1)
        found = strides @ lows + offsets[:, None]
        return labels.ravel()[found], weights * depth.ravel()[found]

    def lead(self, points: np.ndarray, label: int) -> np.ndarray:
        """By how much a `label` wins the vote at `points`; near its border, about in voxels."""
        if not self.filled:
            places = self.places(points).T[::-1] - 0.5
            return np.asarray(ndimage.map_coordinates(self._level, places, float, 1, "nearest"))
        found = []
        for part in np.split(points, range(CHUNK, len(points), CHUNK)):
            labels, shares = self._corners(part)
            own = (shares * (labels == label)).sum(axis=0)
            found.append(own - _tallies(labels, shares * (labels != label)).max(axis=0))
        return np.concatenate(found)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The labels at `points`."""
        found = []
        for part in np.split(points, range(CHUNK, len(points), CHUNK)):
            labels, shares = self._corners(part)
            found.append(labels[_tallies(labels, shares).argmax(axis=0), np.arange(len(part))])
        return np.concatenate(found)

    @cached_property
    def _facing(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For ever larger blocks: their voxels, and the sums of normals, area and its worth."""
        (labels, depth), dim = self.votes, self.labels.ndim
        found, ranks = [], labels.astype(np.int32)
        for axis in range(dim):
            jumps = np.sign(np.diff(ranks, axis=dim - 1 - axis)) * np.float32(1)
            margins = [(0, int(each == dim - 1 - axis)) for each in range(dim)]
            jumps = np.pad(jumps, margins) * (depth > FAINT * CLEAR)
            found.append(ndimage.gaussian_filter(jumps, 0.6) / np.float32(self.steps[axis]))
        areas, counts = np.linalg.norm(found, axis=0), np.bincount(self.labels.ravel())
        worth = np.clip(counts[1:].sum() / np.maximum(counts, 1), 1, DEAREST).astype(np.float32)
        worth = ndimage.maximum_filter(worth[labels], 3) if self.filled else np.float32(1)
        sums = np.array([*found, areas, areas * worth])
        levels, blocks = [], np.ones(dim)
        while max(sums.shape[1:]) > 1:
            lengths = np.where(np.array(sums.shape[:0:-1]) > 1, blocks * self.steps, np.inf)
            for axis in np.flatnonzero(lengths < 1.5 * lengths.min()).tolist():
                sums = np.add.reduceat(sums, np.arange(0, sums.shape[dim - axis], 2), dim - axis)
                blocks = blocks * np.where(np.arange(dim) == axis, 2, 1)
            levels.append((blocks, sums))
        return levels

    def _width(self, blocks: np.ndarray) -> float:
        return float(np.prod(blocks * self.steps) ** (1 / len(blocks)))

    def turns(self, points: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The angle by which borders turn over `lengths` round `points`; their area, and its worth.

        Normals that point different ways cancel, so a thin layer counts as a sharp turn.
        """
        found = np.zeros((3, len(points)))
        widths = np.array([self._width(blocks) for blocks, _ in self._facing])
        nearest = np.abs(np.log(0.7 * lengths[:, None] / widths)).argmin(axis=1)
        for number in np.unique(nearest):
            (blocks, sums), rows = self._facing[number], nearest == number
            places = (self.places(points[rows]) / blocks - 0.5).T[::-1]
            *normal, area, worth = (
                ndimage.map_coordinates(s, places, float, 1, "nearest") for s in sums
            )
            stretch = lengths[rows] / widths[number]
            found[0, rows] = stretch * _turn(np.linalg.norm(normal, axis=0), area)
            found[1:, rows] = (
                np.array([area, worth]) * self.steps.prod() * stretch ** (len(blocks) - 1)
            )
        return found

    def detail(self, turn: float) -> int:
        """About how many blocks have borders that turn by more than this angle."""
        counts = (
            (_turn(np.linalg.norm(sums[:-2], axis=0), sums[-2]) > turn)
            & (sums[-2] * self.steps.prod() > 0.3 * self._width(blocks) ** (len(blocks) - 1))
            for blocks, sums in self._facing
        )
        return int(sum(each.sum() for each in counts))


def _turn(normal: np.ndarray, area: np.ndarray) -> np.ndarray:
    """From the length of the normals' sum, as it is on a sphere."""
    return 2 * np.sqrt(np.maximum(area - normal, 0) / np.maximum(area, 1e-30))


def _tallies(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each voter, the sum of the `shares` of all with its label."""
    found, mixed = np.tile(shares.sum(axis=0), (len(labels), 1)), (labels != labels[0]).any(axis=0)
    own, shares = labels[:, mixed], shares[:, mixed]
    found[:, mixed] = [(shares * (own == each)).sum(axis=0) for each in own]
    return found


def grown(box: tuple[slice, ...], by: int) -> tuple[slice, ...]:
    return tuple(slice(max(each.start - by, 0), each.stop + by) for each in box)


def smoothed(mask: np.ndarray) -> np.ndarray:
    """A smooth function that is positive at just the voxels of `mask`, and holds their volume.

    Blurring alone would shrink every grain. So what each neighbourhood has lost is added again:
    first smoothly, and then sharply where much is still missing, as in a thin layer.
    """
    signs = np.where(mask, np.float32(1), np.float32(-1))
    blurred = partial(ndimage.gaussian_filter, mode="nearest", truncate=2.5)
    level = blurred(signs, ROUNDS[0][0])
    for blur, noise in ROUNDS:
        means = level + ndimage.laplace(level, mode="nearest") / 8  # over each voxel
        lost = blurred(signs - _filling(means), blur)
        level += 0.7 * (lost - np.clip(lost, -noise, noise))
    return signs * np.maximum(np.abs(level), CLEAR)


def _filling(level: np.ndarray) -> np.ndarray:
    """How much of each voxel is where `level` is positive, from −1 for none to 1."""
    squares = np.full_like(level, 1e-12)
    for axis in range(level.ndim):
        own, steps = (
            np.moveaxis(squares, axis, 0),
            np.diff(np.moveaxis(level, axis, 0), axis=0) ** 2,
        )
        own[1:-1] += (steps[1:] + steps[:-1]) / 2
        if len(steps):
            own[[0, -1]] += steps[[0, -1]] / 2
    return np.clip(2 * level / np.sqrt(squares), -1, 1)
