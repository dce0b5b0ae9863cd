"""The functions on a mesh that the unknowns stand for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, warn
from femwalk.fem.space.quadrature import Averages, Projection, Quadrature
from femwalk.front import unwrap
from femwalk.geometry.mesh.locator import Location
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.mesh.mesh import Mesh, mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.linear.factor import Analysis

# Points evaluated at once, which bounds the working memory.
CHUNK = 1 << 18
# A weight that differs by more than this factor among the cells at a node jumps there.
JUMP = 2.5


class PointMasses(NamedTuple):
    """`amounts` at points that are located in a mesh."""

    mesh: Triangulation
    location: Location
    amounts: np.ndarray

    def times(self, factor: Callable[..., np.ndarray]) -> "PointMasses":
        """The amounts, each times the value of `factor` at its point."""
        at = Quadrature(self.mesh, self.location.cells, self.location.weights[:, None], True)
        return self._replace(amounts=self.amounts * factor(at)[:, 0])


class Integrand(Protocol):
    """What a load is made from: an `Expression`, which says what these do."""

    def bind(self, space: "Space") -> "Integrand": ...
    def pinned(self, space: "Space") -> "Integrand": ...
    def at(self, quadrature: Quadrature) -> np.ndarray: ...
    def point_masses(self) -> list[PointMasses]: ...
    def summands(self) -> Sequence["Integrand"]: ...
    def has_node_values(self) -> bool: ...
    def parts(self) -> Iterator[Any]: ...
    def project(
        self, mesh: Triangulation, name: str, signed: bool = ..., corner: int | None = ...
    ) -> Projection: ...


# Where walkers start: a point `(D,)`, points `(S, D)`, or a density to draw one start from.
Source = np.ndarray | Integrand


@dataclass(frozen=True, eq=False)
class Space:
    """Continuous functions that are linear in each cell, given by their values at the nodes.

    `front` is the mesh as users see it. In a `lumped` space the mass, decay and values at nodes are
    all integrated at the nodes. Its cells may be known as `pieces` of a first mesh.
    """

    front: Mesh
    lumped: bool = True
    pieces: MappedCells | None = None

    location: ClassVar[Literal["node", "cell"]] = "node"

    @property
    def mesh(self) -> Triangulation:
        return unwrap(self.front)

    @property
    def order(self) -> int:
        return 1

    @property
    def linear(self) -> "Space":
        """The space of order 1 on the same nodes."""
        return self

    @property
    def unweighted(self) -> "Space":
        """The space of φ, if this one's functions are φ times a weight."""
        return self

    @property
    def elements(self) -> np.ndarray:
        """The unknowns of each cell that the forms are summed over."""
        return self.unknowns

    @property
    def unknowns(self) -> np.ndarray:
        """The numbers of each cell's unknowns."""
        return self.mesh.cells

    @property
    def points(self) -> np.ndarray:
        """Where each unknown lies."""
        return self.mesh.points

    @property
    def weights(self) -> np.ndarray:
        """The integral of each unknown's basis function."""
        return self.mesh.node_volumes

    @property
    def size(self) -> int:
        """The number of unknowns."""
        return len(self.mesh.points)

    @cached_property
    def analysis(self) -> Analysis:
        """What the factors of symmetric problems on it share."""
        return Analysis()

    def inherited(self, mesh: Triangulation) -> Callable[[Quadrature], Quadrature] | None:
        """If this space's cells are pieces of those of `mesh`, what takes points to them."""
        pieces = self.pieces
        if pieces is None or not mesh.matches(pieces.first):
            return None

        def taken(points: Quadrature) -> Quadrature:
            cells, places = self.in_cells(points)
            rule, roots = pieces.in_roots(cells, places), pieces.roots[cells]
            return Quadrature(pieces.first, roots, rule, points.signed)

        return taken

    def in_cells(self, points: Quadrature) -> tuple[np.ndarray, np.ndarray]:
        """The whole cell of each row of `points`, and their weights at its ascending corners."""
        order = np.argsort(self.mesh.cells[points.cells])[:, None]
        rule = np.broadcast_to(points.rule, (len(order), *points.rule.shape[-2:]))
        return points.cells, np.take_along_axis(rule, order, 2)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"pieces": None}

    def holding(self, shape: tuple[int, ...], told: str | None) -> "Space":
        """The space on this mesh for a user's array, which may have `told` its location."""
        cells, kept = CellSpace(self.front), self.mesh.kept
        fitting = [each for each in (self, cells) if shape == (each.size,)]
        if not fitting and self.pieces is not None and self.pieces.first is not self.mesh:
            with suppress(InputError):  # it may be of the mesh that the user gave
                return Space(mesh_of(self.pieces.first)).holding(shape, told)
        if not fitting:
            hint = " For points, use Samples(points); for a grid, Raster." * (len(shape) > 1)
            if len(shape) == 1 and kept is not None and shape[0] > kept[-1] >= self.size:
                hint = " The mesh dropped some nodes: use values[mesh.original_nodes]."
            raise InputError(
                f"an array as a density needs a value for each of the mesh's {self.size:,} nodes "
                f"or {cells.size:,} cells; got shape {shape}.{hint}"
            )
        if len(fitting) > 1 and told is None:
            warn(
                "the mesh has as many cells as nodes, and the array is taken as node values. To "
                "say which it holds, give Field(mesh, values, location='node' or 'cell')."
            )
        return fitting[-1 if told == "cell" else 0]

    def at_corners(self, values: np.ndarray, cells: Any = slice(None)) -> np.ndarray:
        """One function's values at the corners of `cells`, as each cell has them."""
        return values[self.unknowns[cells]]

    def sample(self, values: np.ndarray, quadrature: Quadrature) -> np.ndarray:
        """One function's values `(cells, q)`, or `(cells, 1)` if it is taken as constant there."""
        corners = self.at_corners(values, quadrature.cells)
        if quadrature.corner is None:
            return quadrature.interpolated(corners)
        return corners[:, [quadrature.corner]]

    def basis(self, location: Location, sharp: bool = False) -> Location:
        """Each point's unknowns, and their functions there. See `WeightedSpace` for `sharp`."""
        return location

    def evaluate(self, values: np.ndarray, points: np.ndarray, sharp: bool = False) -> np.ndarray:
        """The values `(..., m)` at `(m, D)` points; NaN outside."""
        result = np.zeros((*values.shape[:-1], len(points)))
        for start in range(0, len(points), CHUNK):
            location = self.mesh.locator.locate(points[start : start + CHUNK])
            part, basis = result[..., start : start + CHUNK], self.basis(location, sharp)
            for numbers, weights in zip(basis.nodes.T, basis.weights.T, strict=True):
                found = np.where(weights != 0, values[..., numbers], 0)
                part += found * np.where(np.isinf(found), 1, weights)
            part[..., location.cells < 0] = np.nan
        return result

    def assemble(self, corners: np.ndarray) -> np.ndarray:
        """For each unknown, the sum of what is given at the corners of each cell."""
        return np.bincount(self.unknowns.ravel(), corners.ravel(), self.size)

    def interpolation(self, location: Location) -> sp.csr_array:
        """The basis functions at each point, as rows. They are also its load."""
        return self.basis(location).matrix(self.size)

    def project(self, bound: Integrand, name: str, signed: bool = False) -> Averages:
        """A bound expression at the points that this space's forms need."""
        return bound.project(self.mesh, name, signed)

    def cell_loads(self, bound: Integrand, name: str, signed: bool = False) -> np.ndarray:
        """∫ f N_i over each cell, `(cells, corners)`, with the point masses of f left out.

        This is the one rule for loads. It is linear in f, and lumps values at nodes as the mass is
        lumped, so that a run goes on from exactly where another ended.
        """
        terms, loads = bound.summands(), np.zeros(self.mesh.cells.shape)
        whole = terms == [bound]
        if not (signed or whole):  # a term may be negative, but their sum may not
            bound.project(self.mesh, name)
        for term in terms:
            project = partial(term.project, self.mesh, name, signed or not whole)
            if self.lumped and term.has_node_values():
                for corner, column in enumerate(loads.T):
                    column += project(corner).corner_loads()[:, corner]
            else:
                loads += project().corner_loads()
        return loads if signed else np.maximum(loads, 0)

    def load(
        self, bound: Integrand, name: str, signed: bool = False, weight: np.ndarray | None = None
    ) -> np.ndarray:
        """∫ f N_i, with a coefficient as `weight`. Point masses are amounts, and not weighed."""
        load = self.spread_load(bound, name, signed, weight)
        return sum((m @ self.interpolation(at) for _, at, m in bound.point_masses()), load)

    def spread_load(
        self, bound: Integrand, name: str, signed: bool, weight: np.ndarray | None
    ) -> np.ndarray:
        """The same without the point masses."""
        loads = self.cell_loads(bound, name, signed)
        return self.assemble(loads if weight is None else loads * weight[:, None])

    def weighted(self, means: np.ndarray, values: np.ndarray) -> "Weighted":
        """This space times a coefficient, with these `means` in cells and `values` for forms."""
        return WeightedSpace(self.front, weight=means)

    def at_quadrature(self, values: np.ndarray) -> np.ndarray:
        """One value in each cell, as forms and loads take a coefficient: here, just so."""
        return values

    def source_loads(self, source: Source, name: str = "the source") -> sp.csr_array:
        """A row for each start, which sums to 1."""
        if isinstance(source, np.ndarray):
            return self.interpolation(self.mesh.locate_inside(np.atleast_2d(source), name))
        load = self.load(source.bind(self), "the density")
        if not load.any():
            raise InputError("the source density is zero throughout the domain.")
        return sp.csr_array(load[None] / load.sum())


class CellSpace(Space):
    """Functions that are constant in each cell."""

    location = "cell"

    @property
    def unknowns(self) -> np.ndarray:
        return np.arange(self.size)[:, None]

    @property
    def points(self) -> np.ndarray:
        return self.mesh.centres

    @property
    def weights(self) -> np.ndarray:
        return self.mesh.volumes

    @property
    def size(self) -> int:
        return len(self.mesh.cells)

    def at_corners(self, values: np.ndarray, cells: Any = slice(None)) -> np.ndarray:
        return values[cells, None].repeat(self.mesh.dim + 1, axis=1)

    def sample(self, values: np.ndarray, quadrature: Quadrature) -> np.ndarray:
        return values[quadrature.cells, None]

    def basis(self, location: Location, sharp: bool = False) -> Location:
        cells = location.cells[:, None]
        return location._replace(nodes=np.maximum(cells, 0), weights=np.ones(cells.shape))

    def assemble(self, corners: np.ndarray) -> np.ndarray:
        return corners.sum(axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Space):
    """A continuous φ times a weight, as a probability is. Its mean in each cell is `weight`."""

    weight: np.ndarray

    @cached_property
    def node_weight(self) -> np.ndarray:
        """What turns φ into the values at nodes."""
        return self.mesh.at_nodes(self.weight)

    @property
    def for_forms(self) -> np.ndarray:
        """The weight as forms take a coefficient."""
        return self.weight


class WeightedSpace(Weighted):
    """That for a linear φ.

    Each node has φ times the mean weight round it, which smears a jump over a cell. Integrals and
    loads see each cell's own weight, and a `sharp` evaluation does where the weight jumps.
    """

    @property
    def unweighted(self) -> Space:
        return Space(self.front)

    @cached_property
    def _sharpening(self) -> np.ndarray:
        return self.weight[:, None] / self.node_weight[self.unknowns]

    @cached_property
    def _at_jumps(self) -> np.ndarray:
        low, high = np.full(self.size, np.inf), np.zeros(self.size)
        np.minimum.at(low, self.unknowns, self.weight[:, None])
        np.maximum.at(high, self.unknowns, self.weight[:, None])
        return np.where((high > JUMP * low)[self.unknowns], self._sharpening, 1)

    def at_corners(self, values: np.ndarray, cells: Any = slice(None)) -> np.ndarray:
        return super().at_corners(values, cells) * self._sharpening[cells]

    def basis(self, location: Location, sharp: bool = False) -> Location:
        factors = self._at_jumps[location.cells] if sharp else 1
        return location._replace(weights=location.weights * factors)

    def assemble(self, corners: np.ndarray) -> np.ndarray:
        return super().assemble(corners * self._sharpening)
