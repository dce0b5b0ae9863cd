"""Spreading points by diffusion, for a time chosen by cross-validation."""

import logging
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.errors import ResolutionWarning, warn
from femwalk.fem.operator import Operator
from femwalk.geometry.mesh import Mesh
from femwalk.numerics.integrator import Integrator

logger = logging.getLogger(__name__)

FOLDS = 5
# Points located at once, which bounds the working memory.
CHUNK = 1 << 18
# Every point trains, but about this many held-out ones are plenty to score.
SCORED = 200_000
# Below this share of the cell size, the mesh and not the bandwidth sets the spread.
FINEST = 0.5


class BinnedPoints:
    """Points as loads on the nodes, `(FOLDS, nodes)`, and a sample of each fold to score with.

    A point's fold follows from its place in the mesh. So repeated points share a fold and cannot
    vouch for each other, and the order of the rows does not matter.
    """

    def __init__(self, mesh: Mesh, points: np.ndarray, weights: np.ndarray) -> None:
        self.mesh = mesh
        nodes = len(mesh.points)
        self.loads = np.zeros((FOLDS, nodes))
        outside, held = [], []
        for start in range(0, len(points), CHUNK):
            logger.debug("Placing the samples", extra={"progress": start / len(points)})
            rows = slice(start, start + CHUNK)
            location = mesh._locator.locate(points[rows])
            outside.append(start + np.flatnonzero(location.cells < 0))
            weight = np.where(location.cells < 0, 0, weights[rows])
            keys = _hash(location.cells, location.weights)
            if len(points) <= CHUNK:  # few enough to deal out evenly
                keys[weight > 0] = np.unique(keys[weight > 0], return_inverse=True)[1]
            folds = (keys % FOLDS).astype(np.int64)
            slots, shares = (
                folds[:, None] * nodes + location.nodes,
                location.weights * weight[:, None],
            )
            self.loads += np.bincount(slots.ravel(), shares.ravel(), FOLDS * nodes).reshape(
                FOLDS, -1
            )
            scored = (weight > 0) & (keys // FOLDS % -(-len(points) // SCORED) == 0)
            scored = scored if scored.any() else weight > 0
            held.append((location.matrix(nodes)[scored], folds[scored], weight[scored]))
        self.outside = np.concatenate(outside)
        matrices, all_folds, all_weights = zip(*held, strict=True)
        matrix, fold = sp.vstack(matrices, format="csr"), np.concatenate(all_folds)
        self.held_out = [
            (matrix[fold == number], np.concatenate(all_weights)[fold == number])
            for number in range(FOLDS)
        ]
        # Kish's effective number of points.
        scaled = weights / weights.max()
        self.count = float(scaled.sum() ** 2 / np.square(scaled).sum())

    def score(self, fold: int, densities: np.ndarray) -> np.ndarray:
        """The log likelihood of one fold, under `(T, nodes)` densities of integral 1 from the rest.

        One point's worth of mass is spread evenly, so that a lone outlier does not decide.
        """
        matrix, weights = self.held_out[fold]
        even = 1 / (self.count * self.mesh.measure)
        return weights @ np.log(np.maximum(matrix @ densities.T, 0) + even)


def _hash(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A well-mixed number for each place, which rounding in the coordinates seldom changes."""
    keys = cells.astype(np.uint64)
    for column in np.floor(weights[:, 1:] * 61 + 0.37).astype(np.uint64).T:
        keys = (keys + column) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def estimate(binned: BinnedPoints, bandwidth: float | None) -> tuple[np.ndarray, dict[str, Any]]:
    """The density at the nodes, and the settings behind it."""
    mesh, load = binned.mesh, binned.loads.sum(axis=0)
    ones = np.ones(len(mesh.cells))
    plain = Operator(mesh, ones, ones, {})
    size = float(
        np.sqrt(np.quantile(plain.crossing_times(), 0.5, weights=load, method="inverted_cdf"))
    )
    if bandwidth is None:
        bandwidth = _cross_validated(binned, plain, size)
    elif bandwidth < FINEST * size:
        warn(
            f"a bandwidth of {mesh._frame.length(bandwidth)} is finer than the cells, so the mesh "
            f"sets the spread. It needs a mesh size of {mesh._frame.length(bandwidth)} or less.",
            ResolutionWarning,
        )
    time = min(bandwidth, 1e6 * size) ** 2 / 2
    spread = plain.solve(sp.csr_array(load[None]), np.array([time]), Integrator(tol=1e-8))[0, 0]
    return _not_negative(plain, spread, load), {"bandwidth": bandwidth}


def _not_negative(operator: Operator, values: np.ndarray, load: np.ndarray) -> np.ndarray:
    """`values` without the solver's noise below zero, and with each piece's mass as loaded."""
    piece, values = operator.pencil.piece, np.maximum(values, 0)
    held = np.bincount(piece, values * operator.mesh._node_volumes)
    return values * (np.bincount(piece, load) / np.where(held > 0, held, 1))[piece]


def _cross_validated(binned: BinnedPoints, plain: Operator, size: float) -> float:
    """The bandwidth under which each fold is likeliest, given the other folds."""
    mesh, totals = binned.mesh, binned.loads.sum(axis=1)
    reach = mesh.measure ** (1 / mesh.dim)
    folds = np.flatnonzero(totals)
    if len(folds) < 2:  # one place: nothing can be held out
        return max(reach / 10, size)
    logger.debug("Choosing the bandwidth", extra={"progress": None})
    others = (binned.loads.sum(axis=0) - binned.loads[folds]) / (totals.sum() - totals[folds, None])
    loads, scores = sp.csr_array(others), np.empty(0)
    # Times double, seven to a factorisation, until the likelihood has clearly passed its peak.
    first = (FINEST * size) ** 2 / 2
    while True:
        times = first * 2.0 ** np.arange(len(scores), len(scores) + 7)
        densities = plain.solve(loads, times, Integrator(tol=1e-5))
        scores = np.r_[scores, sum(map(binned.score, folds.tolist(), densities))]
        if scores.argmax() < len(scores) - 3 or 2 * times[-1] > (2 * reach) ** 2:
            return float(np.sqrt(2 * first * 2 ** peak_of(scores)))


def peak_of(scores: np.ndarray) -> float:
    """The position of the largest score, between its neighbours by a parabola through the three."""
    best = int(scores.argmax())
    if best in (0, len(scores) - 1):
        return best
    before, here, after = scores[best - 1 : best + 2]
    return best + (after - before) / (2 * (2 * here - before - after))
