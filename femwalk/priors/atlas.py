"""The mesh of a fit's maps, which is fine enough for its covariates. Integrals are sums on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from femwalk.fem.space.space import Space
from femwalk.geometry.mesh.locator import Location
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.priors.covariates import Columns, Densities

# Even halving stays within the first, and then halving where it is needed within the second share.
MOST_NODES, FURTHER = 60_000, 2.0
# Cells are halved until no covariate is further from linear in them than this share of its spread.
ROUGH = 0.02
# A node is looked at so far into one of its cells, as it may lie on a wall or a jump.
INWARDS = 1e-6


@dataclass(frozen=True, eq=False)
class Atlas:
    """A `space` whose cells are parts of the field's, with covariates' `columns` at its nodes.

    Those are taken at `points`, which have a `location` in the field's mesh.
    """

    space: Space
    points: np.ndarray
    location: Location
    columns: Columns

    @classmethod
    def of(cls, densities: Densities, halvings: int, most: float = MOST_NODES) -> "Atlas":
        """One with at least so many `halvings`, if that leaves it within the `most` nodes."""
        coarse, dim = densities.space, densities.space.mesh.dim
        atlas = cls._filled(coarse, densities)
        while (densities.given or halvings > 0) and atlas.space.size * 2**dim <= most:
            finer = cls._filled(Space(mesh_of(atlas.space.mesh.refined())), densities)
            if halvings <= 0 and atlas.follows(finer):
                break
            atlas, halvings = finer, halvings - 1
        return atlas

    @classmethod
    def _filled(cls, space: Space, densities: Densities) -> "Atlas":
        points, location = located(space, densities.space)
        return cls(space, points, location, densities.at(location, points))

    def sharpened(self, densities: Densities, edges: np.ndarray) -> "Atlas":
        """With some of the `edges` of its `cells` halved."""
        finer = self.cells.halved(edges, self.cells.lengths).mesh
        return self._filled(Space(mesh_of(finer)), densities)

    @cached_property
    def cells(self) -> MappedCells:
        return MappedCells.of(replace(self.space.mesh, bends=None))

    def follows(self, finer: "Atlas") -> bool:
        """Whether its columns, as linear in each cell, are near enough to a `finer` one's."""
        between, weights = self.space.mesh.locator.locate(finer.points), finer.space.weights
        for name, values in finer.columns.items():
            misses = between.matrix(self.space.size) @ self.columns[name] - values
            spread = values - np.average(values, weights=weights)
            if misses**2 @ weights > ROUGH**2 * (spread**2 @ weights) + 1e-24 * (
                values**2 @ weights
            ):
                return False
        return True


def located(space: Space, coarse: Space) -> tuple[np.ndarray, Location]:
    """The points of an atlas on `space`, and their location."""
    mesh, owners = space.mesh, np.empty(space.size, int)
    owners[mesh.cells] = np.arange(len(mesh.cells))[:, None]
    points = mesh.points + INWARDS * (mesh.centres[owners] - mesh.points)
    return points, coarse.mesh.locate_inside(points, "a node of the map")
