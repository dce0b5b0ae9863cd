"""A density in cells of high order, where it may be smooth, or jump in any way."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from femwalk.fem.space.quadrature import CHUNK, Averages, Change, Quadrature
from femwalk.geometry.mesh.curved import CurvedCells, part_of
from femwalk.numerics.lagrange import values_at
from femwalk.numerics.quadrature import box_rule, gauss_rule, subdivision

# The box round each Gauss point is sampled so often along each axis.
SPLITS = {1: 16, 2: 3, 3: 2}
# A cell is rough if a polynomial misses its values by this share of their range, …
MISFIT = 0.2
# … unless that range is only this share of them.
EVEN = 1e-9
# A cell that was cut along a jump of over this factor is all of the material that fills most of it.
STARK = 100.0
# A cell holds a barrier if its mean conductivity is this many times the harmonic one.
BARRIER = 4.0


def points_in(curved: CurvedCells, cells: np.ndarray, places: np.ndarray) -> Quadrature:
    """The same `places` in each of `cells`, as expressions take them: each in its linear cell."""
    parts, weights = curved.in_parts(cells, places)
    points = curved.points(cells, places).reshape(len(parts), -1)
    return Quadrature(curved.linear, parts, weights[:, None], exact=points)


class CurvedAverages(Averages):
    """The values that `sample` gives at places in some of the `curved` cells.

    They are taken at Gauss's points, and at the centres of the linear cells. If it is `unresolved`,
    they are also taken all over, and in rough cells their means round each point stand in. Some
    cells may have been `cut` along its jumps. One that is `wary` takes a barrier in a cell to lie
    across the flow, where a mean takes it to lie along: between the two is the truth.
    """

    def __init__(
        self,
        curved: CurvedCells,
        sample: Callable[[np.ndarray, np.ndarray], np.ndarray],
        at_gauss: np.ndarray,
        unresolved: bool = False,
        cut: np.ndarray | None = None,
        wary: bool = False,
    ) -> None:
        self.mesh, self._curved, self._sample, self._wary = curved.linear, curved, sample, wary
        self._values, self._centres = at_gauss, at_gauss[:, :0]
        dim, every = self.mesh.dim, np.arange(len(at_gauss))
        boxes = box_rule(dim, curved.order + 1, SPLITS[dim])
        fit, rough, found = (
            _operators(dim, curved.order)[0],
            [every[:0]],
            [np.empty((0, boxes[..., 0].size))],
        )
        step = max(1, CHUNK // boxes[..., 0].size)
        for cells in np.split(every, every[step::step]) if unresolved else ():
            fine = sample(cells, boxes.reshape(-1, dim + 1))
            spans, misses = np.ptp(fine, axis=1), np.abs(fine - at_gauss[cells] @ fit).max(axis=1)
            rows = (misses > MISFIT * spans) & (spans > EVEN * np.abs(fine).max(axis=1))
            rough.append(cells[rows])
            found.append(fine[rows])
        self._rough, fine = np.concatenate(rough), np.concatenate(found)
        self.smallest = min(at_gauss.min(), fine.min(initial=np.inf))
        self.largest = max(at_gauss.max(), fine.max(initial=0))
        self._fine = fine.reshape(len(fine), *boxes.shape[:2])
        self._cut = np.zeros(len(fine), bool) if cut is None else cut[self._rough]

    def _boxes(self, function: Change) -> np.ndarray:
        """The values `(rough cells, points, samples)`."""
        values = np.array(function(self._fine), float)
        stark = self._cut & (values.max(axis=(1, 2)) > STARK * values.min(axis=(1, 2)))
        shares = gauss_rule(self.mesh.dim, self._curved.order + 1)[1]
        if stark.any():
            weights = np.broadcast_to(shares[:, None], values[stark].shape)
            options: Any = {"weights": weights, "method": "inverted_cdf", "keepdims": True}
            values[stark] = np.quantile(values[stark], 0.5, (1, 2), **options)
        return values

    def mean(self, function: Change = np.asarray) -> np.ndarray:
        curved, dim = self._curved, self.mesh.dim
        if self._values.shape[1] == 1:
            return 1.0 * function(self._values[:, 0]).repeat(curved.parts)
        if not self._centres.size:
            centres = subdivision(dim, curved.order).mean(axis=1)
            self._centres = self._sample(np.arange(len(self._values)), centres)
        means, shares = np.array(function(self._centres), float), _operators(dim, curved.order)[1]
        means[self._rough] = self._boxes(function).reshape(-1, len(shares)) @ shares
        return means.ravel()

    def coefficient(self, function: Change = np.asarray, conducts: bool = False) -> np.ndarray:
        shares = gauss_rule(self.mesh.dim, self._curved.order + 1)[1]
        values = np.broadcast_to(function(self._values), (len(self._values), len(shares))).copy()
        boxes = self._boxes(function)
        values[self._rough] = boxes.mean(axis=2)
        if conducts and self._wary:
            harmonic = 1 / ((1 / boxes).mean(axis=2) @ shares)
            barred = (values[self._rough] @ shares > BARRIER * harmonic) & ~self._cut
            values[self._rough[barred]] = harmonic[barred, None]
        return values.ravel()


@cache
def _operators(dim: int, order: int) -> tuple[np.ndarray, np.ndarray]:
    """From Gauss's points to their polynomial at the samples; from those to each part's mean."""
    (places, shares), boxes = gauss_rule(dim, order + 1), box_rule(dim, order + 1, SPLITS[dim])
    samples, roots = boxes.reshape(-1, dim + 1), np.sqrt(shares)
    fit = values_at(order, samples) @ (
        np.linalg.pinv(values_at(order, places) * roots[:, None]) * roots
    )
    means = np.zeros((len(samples), order**dim))
    means[np.arange(len(samples)), part_of(samples, order)[0]] = shares.repeat(boxes.shape[1])
    return fit.T, means / means.sum(axis=0)
