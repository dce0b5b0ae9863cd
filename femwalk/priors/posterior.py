"""A normal posterior of a field's node values and some coefficients, and the rows that see it."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.geometry.mesh.locator import Location
from femwalk.numerics.linear.cholesky import Cholesky
from femwalk.priors.ground import Ground

# Fits take α = 2, whose precision reaches over two rings of cells.
RINGS = 2
# An η that is so many deviations below the level of the data stands for a mean of next to nothing.
VANISHING = 4.0


@dataclass(frozen=True, eq=False)
class Rows:
    """η = A u + X β, with the field u at some points of the `ground`, and X their `design`."""

    ground: Ground
    location: Location
    design: np.ndarray

    def __getitem__(self, rows: Any) -> "Rows":
        cells, nodes, weights, _ = self.location
        return Rows(
            self.ground, Location(cells[rows], nodes[rows], weights[rows]), self.design[rows]
        )

    @cached_property
    def projector(self) -> sp.csr_array:
        return self.location.matrix(self.ground.space.size)

    @cached_property
    def pairs(self) -> sp.csr_array:
        """Each row's outer product with itself, as values on the pattern."""
        (_, nodes, weights, _), pattern = self.location, self.ground.pattern(RINGS)
        width = nodes.shape[1] ** 2
        entries = pattern.find(nodes[:, :, None], nodes[:, None]).ravel()
        products = (weights[:, :, None] * weights[:, None]).ravel()
        starts = width * np.arange(len(nodes) + 1)
        return sp.csr_array((products, entries, starts), (len(nodes), len(pattern)))

    def times(self, unknowns: np.ndarray) -> np.ndarray:
        """η for u and then β, or for each of such columns."""
        size = self.ground.space.size
        return self.projector @ unknowns[:size] + self.design @ unknowns[size:]

    def gathered(self, values: np.ndarray) -> np.ndarray:
        """The transpose of `times`."""
        return np.r_[values @ self.projector, values @ self.design]


def loose_variances(rows: Rows, loose: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """What `loose` adds to the variances of rows whose η lie at `depths` below the data's level.

    Far down, the mean of exp η would come wholly from a tail that only the normal has.
    """
    found = np.square(rows.times(loose)).sum(axis=1)
    return np.where(VANISHING * np.sqrt(found) < depths, np.minimum(found, depths / 2), found)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The `mean` of u and then β. Given β, u has the precision with these `values` on its pattern.

    The rest of the covariance is `loose` times its transpose: what β and the range, σ and the noise
    are unsure of. `root` is its rows of β, before any was drawn in for the sake of predictions.
    Under a log link the data have their mean at the η of `level`, which is otherwise −∞.
    """

    ground: Ground
    mean: np.ndarray
    values: np.ndarray
    loose: np.ndarray
    root: np.ndarray
    level: float

    def __reduce__(self) -> tuple[Any, ...]:
        return Posterior, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def factor(self) -> Cholesky:
        return Cholesky(self.ground.pattern(RINGS), self.values)

    def variances(self, rows: Rows) -> np.ndarray:
        """Those of η."""
        depths = self.level - rows.times(self.mean)
        return rows.pairs @ self.factor.inverse + loose_variances(rows, self.loose, depths)

    def sags(self, rows: Rows) -> np.ndarray:
        """How much less variance rows have than the nodes round them, as u is linear in a cell."""
        every, inverse = np.arange(self.ground.space.size), self.factor.inverse
        return (
            rows.projector @ inverse[self.ground.pattern(RINGS).find(every, every)]
            - rows.pairs @ inverse
        )

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Columns of u and then β."""
        found = self.mean[:, None] + self.loose @ rng.standard_normal((self.loose.shape[1], count))
        found[: self.ground.space.size] += self.factor.draws(count, rng)
        return found
