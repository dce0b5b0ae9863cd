"""An answer beside that of one order more."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.geometry.cells.topology import first_of_each
from femwalk.geometry.mesh.curved import CurvedCells
from femwalk.geometry.mesh.locator import Location
from femwalk.numerics.lagrange import powers, surplus, values_at

# The better answer keeps a part of the error, which their difference does not show.
MARGIN = 1.25
# A thin skin can hold many walkers and little of the L2 norm. The share of them that is misplaced
# counts this much, which leaves the L2 error the larger wherever there is no such skin.
MISPLACED = 0.25
# Values at quadrature points that are held at once.
VALUES = 1 << 21


class Comparison:
    """Functions on a `coarse` problem's space, and on that of a `fine` one of one order more.

    `most_lost` is the largest part of an error so far that is due to walls which were eased.
    """

    def __init__(self, coarse: DiscreteProblem, fine: DiscreteProblem) -> None:
        assert isinstance(fine.space, LagrangeSpace)
        self._coarse, self._fine, self._space = coarse, fine, fine.space
        pieces, measure = fine.layout.final, fine.space.cells.measure
        self.most_lost = 0.0
        self._lost = pieces.lost[pieces.roots].repeat(measure.shape[1]).astype(np.float32)

    @cached_property
    def _transfer(self) -> sp.csr_array:
        """From the coarse unknowns to their function at the fine nodes."""
        coarse, fine, points = self._coarse.space, self._space, self._space.points
        if self._coarse.layout.final is not fine.pieces:
            locator, points = coarse.mesh.locator, points.copy()
            if (missed := locator.locate(points).cells < 0).any():
                points[missed] = locator.nearest(points[missed])
            return coarse.interpolation(locator.locate(points))
        own = coarse.curved if isinstance(coarse, LagrangeSpace) else CurvedCells.of(coarse.mesh, 1)
        cells, nodes = np.divmod(first_of_each(fine.elements.ravel()), fine.elements.shape[1])
        places = powers(fine.mesh.dim, fine.order) / fine.order
        weights = values_at(own.order, places)[nodes]
        # Where the two are curved differently, the same place is not the same point.
        pieces = self._coarse.layout.final
        bent = pieces.bent[pieces.roots[cells]] >= 0
        weights[bent] = values_at(
            own.order, own.nearer(points[bent], cells[bent], places[nodes[bent]])
        )
        return Location(cells, own.nodes[cells], weights).matrix(coarse.size)

    def carried(self, coarse: np.ndarray) -> np.ndarray:
        """Rows of coarse unknowns, as the same functions on the fine space."""
        return (self._transfer @ coarse.T).T

    def of_fields(self, coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
        """The relative L2 error of each of the `coarse` fields `(..., unknowns)`."""
        (unknowns, basis, measure), shape = self._space.cells, coarse.shape[:-1]
        coarse, fine = (each.reshape(-1, each.shape[-1]) for each in (coarse, fine))
        volumes = (measure.ravel() / measure.max()).astype(np.float32)
        amounts = measure.ravel() * self._fine.w
        amounts, basis = (amounts / amounts.max()).astype(np.float32), basis.T.astype(np.float32)
        (errors, lost), step = np.empty((2, len(fine))), max(1, VALUES // measure.size)
        for rows in (slice(start, start + step) for start in range(0, len(fine), step)):
            better = _scaled(fine[rows], fine[rows])
            change = self.carried(_scaled(coarse[rows], fine[rows])) - better
            both = np.clip(np.stack([change, better]), -1e9, 1e9).astype(np.float32)
            sizes = np.abs(both[..., unknowns].reshape(-1, len(basis)) @ basis).reshape(
                *both.shape[:2], -1
            )
            norms = np.array([np.sqrt(np.square(sizes) @ volumes), sizes @ amounts], float)
            lost[rows] = sizes[1] @ (amounts * self._lost) / np.maximum(norms[1, 1], 1e-300)
            shares = norms[:, 0] / np.where(norms[:, 1] > 0, norms[:, 1], 1)
            errors[rows] = np.maximum(shares[0], MISPLACED * shares[1])
        return self._reported(errors, lost).reshape(shape)

    def of_rates(self, coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
        """The relative error of each of the `coarse` rates."""
        lost = np.average(self._lost, weights=self._space.cells.measure.ravel())
        return self._reported(np.abs(coarse - fine) / np.where(fine > 0, fine, 1), lost)

    def _reported(self, changes: np.ndarray, lost: np.ndarray | float) -> np.ndarray:
        """Both orders miss the share of the shape that is `lost` where the answer lies."""
        self.most_lost = max(self.most_lost, float(np.max(lost * (changes > 0))))
        return np.where(changes > 0, np.hypot(MARGIN * changes, lost), 0)

    def indicators(self, fine: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each fine cell's share of the energy that `fine` fields have beyond the coarse order.

        Their difference from the coarse ones would also show where the error has spread to.
        """
        space, fine = self._space, fine.reshape(-1, fine.shape[-1])
        kappa = self._fine.kappa.reshape(space.cells.measure.shape)
        conductances = (space.slopes() * kappa * space.cells.measure).sum(axis=1)
        conductances *= self._fine.layout.importance() / conductances.max()
        total, top = np.zeros(len(conductances)), surplus(space.mesh.dim, space.order)
        for field, weight in zip(fine, weights.ravel(), strict=True):
            if weight > 0:
                energies = np.square(_scaled(field, field)[space.elements] @ top).sum(axis=1)
                total += weight * energies * conductances / ((energies @ conductances) or 1)
        return total


def _scaled(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """`values` in units of the peaks of others. Where they are infinite, as a time may be, 0."""
    values, like = (np.where(np.isfinite(each), each, 0) for each in (values, like))
    return values / np.maximum(np.abs(like).max(axis=-1, keepdims=True), 1e-290)
