"""A field of high order in a solid, on cells fine enough to draw it smoothly."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from femwalk.fem.space.lagrange import LagrangeSpace, WeightedLagrangeSpace
from femwalk.geometry.cells.topology import find_rows, outer_facets
from femwalk.numerics.lagrange import powers, values_at
from femwalk.numerics.quadrature import subdivision
from femwalk.view.scene import Patch

# A patch has about so many cells, but no edge of the mesh more parts than the second number.
CELLS, MOST_PARTS = 120_000, 10
# Between its nodes, a cell's values may pass their range by this share of it.
OVERSHOOT = 0.2


@dataclass(frozen=True, eq=False)
class Closeup:
    """See `view.scene.Finer`. What is below the `floor` of φ is drawn as 0."""

    space: LagrangeSpace
    values: np.ndarray
    floor: float = -np.inf

    def where(self, heights: np.ndarray, above: bool = False) -> Patch:
        own = heights[self.space.elements]
        low, high = own.min(axis=1), own.max(axis=1)
        slack = OVERSHOOT * (high - low)
        cells = np.flatnonzero((high + slack >= 0) & ((low - slack <= 0) | above))
        return self._patch(cells, (high + slack >= 0) & (not above))

    def _patch(self, cells: np.ndarray, capped: np.ndarray) -> Patch:
        curved, order = self.space.curved, self.space.order
        parts = int(np.clip(np.cbrt(CELLS / max(len(cells), 1)), order, MOST_PARTS))
        places, solids, sides = _lattice(parts)
        owners, corners = curved.facet_places(self.space.mesh.walls)
        walls = np.unique(np.c_[owners, corners.sum(axis=1).argmin(axis=1)][capped[owners]], axis=0)
        every = np.r_[cells, np.setdiff1d(walls[:, 0], cells)]
        basis, nodes = values_at(order, places), curved.nodes[every]
        starts = np.zeros(len(curved.nodes), int)
        starts[every] = len(places) * np.arange(len(every))
        weight = np.ones(1)
        values = self.values[nodes]
        if isinstance(self.space, WeightedLagrangeSpace):  # by its logarithm, as it is often steep
            own = self.space.node_weight[nodes]
            values, weight = (
                values / own,
                np.exp(np.minimum(np.log(own) @ basis.T, np.log(own.max(initial=1e-300)))),
            )
        values = values @ basis.T
        return Patch(
            (basis @ curved.linear.points[nodes]).reshape(-1, 3),
            (starts[cells, None, None] + solids).reshape(-1, 4),
            (starts[walls[:, 0], None, None] + sides[walls[:, 1]]).reshape(-1, 3),
            (np.where(values > self.floor, values, 0) * weight).ravel(),
        )


@cache
def _lattice(parts: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A cell's places, its small cells, and the triangles on the side opposite each corner."""
    counts, codes = powers(3, parts), (parts + 1) ** np.arange(4)
    corners = np.round(subdivision(3, parts) * parts).astype(int)
    solids = find_rows((corners @ codes).reshape(-1, 1), (counts @ codes)[:, None]).reshape(-1, 4)
    outer = outer_facets(solids)[0]
    return counts / parts, solids, np.array([outer[~own[outer].any(axis=1)] for own in counts.T])
