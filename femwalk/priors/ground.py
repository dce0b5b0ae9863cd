"""The mesh and the matrices that a random field rests on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, ResolutionWarning, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.space import Space
from femwalk.front import inner_of, unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.mesh import Mesh, mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.sizing import size_for
from femwalk.numerics.linear.dissection import Pattern
from femwalk.numerics.quadrature import quantile
from femwalk.walk.walk import Walk

Where = Domain | Mesh | Walk

# By dimension, the nodes that show a shape however long the range is.
FEWEST_NODES = {1: 100, 2: 600, 3: 800}
# A range of fewer edges is not shown: correlations are then off by about 0.1.
FEWEST_EDGES = 4


@dataclass(frozen=True, eq=False)
class Ground:
    """The lumped `mass` and the `stiffness` of a walk whose outer walls all reflect.

    `sizes` are those of the cells as a walker feels them: longer where it is slow.
    """

    space: Space
    mass: np.ndarray
    stiffness: sp.csr_array
    sizes: np.ndarray
    _patterns: dict[int, Pattern] = field(default_factory=dict)

    @classmethod
    def of(cls, where: Mesh | Walk) -> "Ground":
        given: DiscreteProblem = unwrap(Walk(where) if isinstance(where, Mesh) else where).discrete
        given.require_symmetry("a Matérn field")
        own = given.linear
        sizes = own.mesh.sizes * np.sqrt(own.capacity / own.conductivity)
        return cls(own.space, own.mass.totals, own.transport.operator().matrix, sizes)

    @classmethod
    def meshed(cls, domain: Domain, nodes: float) -> "Ground":
        """That of an even mesh of about so many `nodes`."""
        return cls.of(mesh_of(replace(unwrap(domain).mesh(None, (), nodes), zones={})))

    def __reduce__(self) -> tuple[Any, ...]:
        return Ground, (self.space, self.mass, self.stiffness, self.sizes)

    @property
    def mesh(self) -> Triangulation:
        return self.space.mesh

    @cached_property
    def edge(self) -> float:
        """The length that the edges keep under in most of the shape."""
        return quantile(self.sizes, self.mesh.volumes, 0.75)

    @cached_property
    def extent(self) -> float:
        """The longest side of the shape, as a walker feels it."""
        return self.mesh.chart.length * float(np.median(self.sizes / self.mesh.plain_sizes))

    def nodes_for(self, size: float) -> float:
        """About how many nodes an even mesh of this `size` would have."""
        return float((size_for(1, self.mesh.measure, self.mesh.dim) / size) ** self.mesh.dim)

    def pattern(self, rings: int) -> Pattern:
        """The pairs of nodes that are within so many `rings` of cells of each other."""
        if rings not in self._patterns:
            cells, size = self.mesh.cells, self.space.size
            starts = np.arange(0, cells.size + 1, cells.shape[1])
            corners = sp.csr_array((np.ones(cells.size), cells.ravel(), starts), (len(cells), size))
            near = sp.csr_array(
                corners.T @ corners + (self.stiffness != 0) + (self.stiffness.T != 0)
            )
            reach = sp.csr_array(sp.linalg.matrix_power(near, rings))
            self._patterns[rings] = Pattern(reach, self.mesh.chart.forward(self.mesh.points))
        return self._patterns[rings]

    def check_shown(self, length: float, cure: str, cells: np.ndarray | None = None) -> None:
        """Warn of a range that the cells, or the `cells` that matter, are too large for."""
        edge = self.edge if cells is None else float(np.median(self.sizes[cells]))
        if (edges := np.floor(10 * length / edge + 1e-6) / 10) < FEWEST_EDGES:
            warn(
                f"a range of {length:.3g} spans only {edges:g} edges of the mesh, "
                f"which cannot show it: that takes {FEWEST_EDGES} or more. {cure}",
                ResolutionWarning,
            )


def as_where(given: Any, name: str) -> Where:
    if not isinstance(given, Where):
        raise InputError(
            f"{name} must be a Domain, a Mesh or a Walk, such as Domain.read(path); "
            f"got {type(given).__name__}."
        )
    return given


def width_of(where: Where | None) -> int | None:
    """How many coordinates its points have."""
    if not isinstance(where, Where):
        return None
    shape = where.mesh if isinstance(where, Walk) else where
    return (shape.bounds if isinstance(shape, Domain) else shape.points).shape[1]


def frame_for(where: Where | None, points: Any) -> Frame:
    """The frame that `points` are taken into: that of `where`, or else their own."""
    shape = where.mesh if isinstance(where, Walk) else where
    own: Any = inner_of(shape, object)
    return own.frame if isinstance(shape, Domain | Mesh) else Frame.stated_by(points)
