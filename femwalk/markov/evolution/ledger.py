"""What flows out through each wall, by name."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.forms import facet_integrals
from femwalk.fem.problem.conditions import Contact, Fixed, Open, Periodic, Robin
from femwalk.fem.problem.walls import name_of_all
from femwalk.geometry.cells.topology import find_rows


class Ledger:
    """For each wall of a `discrete` problem, the `integrals` ∮ N_i over its facets, as rows.

    Those of a Robin wall are times its h, unless that varies.
    """

    def __init__(self, discrete: DiscreteProblem) -> None:
        space, mesh, self._walls = discrete.space, discrete.mesh, discrete.walls
        self.integrals, self._held = list[sp.csr_array](), np.zeros(space.size)
        for number, wall in enumerate(self._walls):
            h = wall.spread(wall.h.fixed, space.size) if number in discrete.leaks else None
            self.integrals.append(facet_integrals(space, wall.facets, h))
            if isinstance(wall.condition, Fixed):
                np.add.at(self._held, wall.facets, self._areas(number)[:, None])
        active = np.vstack([mesh.cells[:0, 1:], *(wall.facets for wall in self._walls)])
        inner = [np.full(len(w.facets), isinstance(w.condition, Contact)) for w in self._walls]
        rows = {name_of_all(mesh): ~np.concatenate([np.zeros(0, bool), *inner])}
        rows |= {name: find_rows(active, facets) >= 0 for name, facets in mesh.boundaries.items()}
        self.names, self._members = list(rows), np.array(list(rows.values()), float).T

    def _areas(self, number: int) -> np.ndarray:
        return self.integrals[number].sum(axis=1) + 1e-300

    def flows(
        self,
        surplus: np.ndarray,
        known: Mapping[int, np.ndarray],
        pinned: np.ndarray | None = None,
    ) -> np.ndarray:
        """The flows `(rows, names)`, from those that are `known` by wall, `(rows, facets)`.

        A node that is held passes on the `surplus` `(rows, nodes)` that its own equation leaves.
        So does one that leaks faster than its entry in `pinned`, which is as good as held.
        """
        leaking, flows = np.zeros(len(self._held)), [np.empty((len(surplus), 0))]
        for number, wall in enumerate(self._walls):
            if isinstance(wall.condition, Robin) and pinned is not None:
                np.add.at(leaking, wall.facets, self._areas(number)[:, None])
        leaking[(self._held > 0) | (leaking <= (0 if pinned is None else pinned))] = np.inf
        for number, wall in enumerate(self._walls):
            flow = known.get(number, np.zeros((len(surplus), len(wall.facets))))
            if isinstance(wall.condition, Fixed | Robin):
                whole = (self._held if isinstance(wall.condition, Fixed) else leaking)[wall.facets]
                flow = flow + self._areas(number) * (surplus[:, wall.facets] / whole).sum(axis=2)
            flows.append(flow)
        return np.hstack(flows) @ self._members

    def passed(self, rows: Mapping[str, sp.csr_array], phi: np.ndarray) -> dict[int, np.ndarray]:
        """By wall, the flows of some fields through those that have `rows` for that."""
        walls = (
            (n, w)
            for n, w in enumerate(self._walls)
            if isinstance(w.condition, Open | Periodic | Contact)
        )
        return {number: (rows[wall.name] @ phi.T).T for number, wall in walls}


def held_values(discrete: DiscreteProblem, t: float) -> np.ndarray:
    """φ on the fixed walls, and 0 elsewhere. Where two meet, a node takes the mean."""
    sums, counts = np.zeros((2, discrete.space.size))
    for wall in discrete.walls:
        if isinstance(wall.condition, Fixed):
            sums[wall.nodes] += wall.value(t)
            counts[wall.nodes] += 1
    return sums / np.maximum(counts, 1)
