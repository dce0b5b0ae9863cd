"""What a density is, and how densities combine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, call_on_points, frozen, show
from femwalk.density.detail import binned_means, misses_mass, with_means
from femwalk.errors import InputError
from femwalk.fem.field import Field
from femwalk.fem.projection import Probe, Projection
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.numerics.quadrature import simplex_rule

# A computed field, such as where an earlier walk ended, dips this far below zero, beside its peak.
NOISE = 1e-5
# About this many points stand for a field when its mass is counted on a coarser mesh.
OWN_POINTS = 1 << 18


class Density:
    """The base of the densities. They add and multiply, with each other, numbers and functions."""

    __array_ufunc__ = None  # so that NumPy leaves `array * density` to us

    # It tends to zero away from its data, so a walk under it needs a floor.
    _fades: bool = False
    # It has jumps, which values at nodes would smear.
    _jumps: bool = False
    # It can vary within a cell in any way, so quadrature has to look closely.
    _unresolved: ClassVar[bool] = False

    def on(self, mesh: Mesh) -> Field:
        """The density on `mesh`, with the same integral: at nodes, or in cells if it has jumps."""
        if not isinstance(mesh, Mesh):
            raise InputError(
                f"on() needs a Mesh, such as domain.mesh(); got {type(mesh).__name__}."
            )
        bound = self._bound(mesh)
        field = bound._field(mesh)
        field._fades = bound._fades_on(mesh)
        return field

    def __add__(self, other: "DensityLike") -> "Density":
        return Combination(np.add, [self, as_density(other)])

    def __mul__(self, other: "DensityLike") -> "Density":
        return Combination(np.multiply, [self, as_density(other)])

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: float) -> "Density":
        if not isinstance(other, Real) or other == 0:
            raise InputError(f"a density can only be divided by a nonzero number; got {other!r}.")
        return self * (1 / float(other))

    def _bound(self, mesh: Mesh) -> "Density":
        """This density, checked against `mesh`, with whatever depends on the mesh worked out."""
        return self

    def _at(self, probe: Probe) -> np.ndarray:
        """A bound density's values: `(cells, q)`, or `(cells, 1)` if constant in each cell."""
        raise NotImplementedError

    def _parts(self) -> Iterator["Density"]:
        """The simple densities that this one is made of."""
        yield self

    def _firm(self) -> "Density":
        """This density with its fading parts taken as zero."""
        return Constant(0.0) if self._fades else self

    def _fades_on(self, mesh: Mesh) -> bool:
        """Whether a bound density has fading parts, and nothing else that keeps it positive."""
        fading = any(part._fades for part in self._parts())
        return fading and bool(self._firm()._project(mesh).smallest == 0)

    def _sketch(self) -> "Density":
        """A density that is near enough to this one to plan a mesh by, and cheaper."""
        return self

    def _support(self) -> np.ndarray | None:
        """Points whose bounding box holds about all of a simple density, if that is known."""
        return None

    def _doubtful_cells(self, mesh: Mesh) -> np.ndarray:
        """Cells in which a few quadrature points could miss something."""
        return np.empty(0, np.int64)

    def _project(self, mesh: Mesh, name: str = "the density", signed: bool = False) -> Projection:
        """A bound density at quadrature points."""
        parts = list(self._parts())
        if not any(part._unresolved for part in parts):
            return Projection(mesh, self._at, None, name, signed)
        return Projection(
            mesh, self._at, np.concatenate([p._doubtful_cells(mesh) for p in parts]), name, signed
        )

    def _keeping(self, mesh: Mesh, means: np.ndarray) -> "Density":
        """This bound density, held to its true `means` in cells if quadrature misses its mass."""
        if np.isfinite(means).any() and misses_mass(self._project(mesh, signed=True), means):
            return Corrected(self, mesh, means)
        return self

    def _field(self, mesh: Mesh) -> Field:
        projection = self._project(mesh)
        if any(part._jumps for part in self._parts()):
            return Field(mesh, projection.mean(), location="cell", name="density")
        return Field(mesh, projection.load() / mesh._node_volumes, name="density")


DensityLike = Density | Field | float | Callable[[np.ndarray], Any] | Mapping[Any, Any] | ArrayLike


def as_density(given: DensityLike) -> Density:
    """The density that a number, function, array, `Field` or dict by region stands for."""
    if isinstance(given, Density):
        return given
    if isinstance(given, Field):
        return FromField(given, fades=given._fades)
    if isinstance(given, Mapping):
        return ByRegion({name: as_density(each) for name, each in given.items()})
    if callable(given):
        return Function(given)
    if isinstance(given, str) or not (isinstance(given, Real) or hasattr(given, "__len__")):
        raise InputError(
            "a density is a number, a function of points, an array of node values, a Field or a "
            f"Density such as Samples(points) or Region(domain, value); got {given!r}."
        )
    values = as_numbers(given, "a density's values")
    return Constant(float(values)) if values.ndim == 0 else Values(frozen(values))


class Constant(Density):
    """One value everywhere."""

    def __init__(self, value: float) -> None:
        self.value = value

    def _at(self, probe: Probe) -> np.ndarray:
        return np.full((len(probe.cells), 1), self.value)


class Function(Density):
    """A user's function of `(m, D)` points, called inside cells only."""

    _unresolved = True

    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        self.function = function

    def _at(self, probe: Probe) -> np.ndarray:
        values = call_on_points(self.function, probe.points.copy(), "the density function")
        return values.reshape(len(probe.cells), -1)


class Values(Density):
    """An array with a value for each node, or for each cell, of whatever mesh it meets."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def _bound(self, mesh: Mesh) -> Density:
        nodes, cells = len(mesh.points), len(mesh.cells)
        if self.values.shape not in ((nodes,), (cells,)):
            hint = " For points, use Samples(points)." * (self.values.ndim == 2)
            if self.values.ndim == 1 and len(self.values) > mesh.original_nodes[-1] >= nodes:
                hint = " The mesh dropped some nodes: use values[mesh.original_nodes]."
            raise InputError(
                f"an array as a density needs a value for each of the mesh's {nodes:,} nodes or "
                f"{cells:,} cells; got shape {self.values.shape}.{hint}"
            )
        at_nodes = len(self.values) == nodes
        return FromField(Field(mesh, self.values, location="node" if at_nodes else "cell"))._bound(
            mesh
        )


class FromField(Density):
    """A field on the mesh in use. `settings` tells what was chosen in making it."""

    def __init__(
        self, field: Field, *, fades: bool = False, settings: dict[str, Any] | None = None
    ) -> None:
        if field.axes:
            raise InputError(f"a density must be one field, but this is {field!r}. Index it.")
        self.field, self.settings = field, settings or {}
        self._fades, self._jumps = fades, field.location == "cell"

    def _support(self) -> np.ndarray:
        return self.field.mesh.points

    def _bound(self, mesh: Mesh) -> Density:
        field = self.field
        bad = ~np.isfinite(field.values)
        if bad.any():
            places = field.mesh.points if field.location == "node" else field.mesh._centres
            raise InputError(
                f"the values are not finite at {field.location} {bad.argmax()}, "
                f"{show(places[bad.argmax()])}: {field.values[bad.argmax()]:g}."
            )
        own = field.mesh
        if np.array_equal(own.points, mesh.points) and np.array_equal(own.cells, mesh.cells):
            return FromField(field, fades=self._fades, settings=self.settings)
        own._frame.joined(mesh._frame, "the density's mesh and this one")
        return Transferred(field, self._fades)._bound(mesh)

    def _at(self, probe: Probe) -> np.ndarray:
        values = self.field.values if probe.signed else self._not_negative
        if self._jumps:
            return values[probe.cells, None]
        return values[probe.mesh.cells[probe.cells]] @ probe.rule.T

    @cached_property
    def _not_negative(self) -> np.ndarray:
        return _without_noise(self.field)

    def _field(self, mesh: Mesh) -> Field:
        return Field(mesh, self._not_negative, location=self.field.location, name="density")


def _without_noise(field: Field) -> np.ndarray:
    """The values, which may be below zero only by a solver's noise."""
    values = field.values
    if values.min() < -NOISE * values.max():
        places = field.mesh.points if field.location == "node" else field.mesh._centres
        raise InputError(
            f"the values are negative at {field.location} {values.argmin()}, "
            f"{show(places[values.argmin()])}: {values.min():g}."
        )
    return np.maximum(values, 0)


class Transferred(Density):
    """A field on another mesh of much the same domain."""

    _unresolved = True

    def __init__(self, field: Field, fades: bool) -> None:
        self.field, self._fades, self._jumps = field, fades, field.location == "cell"

    @cached_property
    def _not_negative(self) -> Field:
        return Field(self.field.mesh, _without_noise(self.field), location=self.field.location)

    def _bound(self, mesh: Mesh) -> Density:
        own = self.field.mesh
        if mesh._plain_sizes.max() < 2 * own._plain_sizes.min():
            return self
        splits = int(np.clip((OWN_POINTS / own.cells.size) ** (1 / own.dim), 1, 4))
        probe = Probe(own, np.arange(len(own.cells)), simplex_rule(own.dim, splits), signed=True)
        values = np.broadcast_to(
            FromField(self.field)._at(probe), (len(own.cells), len(probe.rule))
        )
        means = binned_means(
            mesh, probe.points, values.ravel(), own._volumes.repeat(len(probe.rule))
        )
        return self._keeping(mesh, means)

    def _at(self, probe: Probe) -> np.ndarray:
        points, own = probe.points, self.field.mesh
        field = self.field if probe.signed else self._not_negative
        values = field(points)
        missed = np.flatnonzero(np.isnan(values))
        if len(missed):  # two meshes of one domain differ along its wall, by less than a cell
            nearest = own._locator.nearest(points[missed])
            gaps = own._frame.distance(points[missed], nearest)
            if gaps.max() > max(own._plain_sizes.max(), probe.mesh._plain_sizes.max()):
                raise InputError(
                    f"the density's own mesh does not cover {show(points[missed[gaps.argmax()]])}, "
                    f"which is {own._frame.length(gaps.max())} outside it."
                )
            values[missed] = field(nearest)
        return values.reshape(len(probe.cells), -1)


class Corrected(Density):
    """A bound density, held to given means in the cells of one mesh."""

    _unresolved = True

    def __init__(self, density: Density, mesh: Mesh, means: np.ndarray) -> None:
        self._density, self._mesh, self._means = density, mesh, means
        self._fades, self._jumps = density._fades, density._jumps

    def _bound(self, mesh: Mesh) -> Density:
        return self if mesh is self._mesh else self._density._bound(mesh)

    def _at(self, probe: Probe) -> np.ndarray:
        return with_means(self._density._at(probe), self._means[probe.cells])

    def _doubtful_cells(self, mesh: Mesh) -> np.ndarray:
        return self._density._doubtful_cells(mesh)


class Combination(Density):
    """A sum or a product."""

    def __init__(self, operation: np.ufunc, terms: Sequence[Density]) -> None:
        # Flattened, so that a sum of thousands of terms does not recurse.
        self.operation = operation
        self.terms: list[Density] = []
        for term in terms:
            same = isinstance(term, Combination) and term.operation is operation
            self.terms += term.terms if same and isinstance(term, Combination) else [term]

    def _bound(self, mesh: Mesh) -> Density:
        return Combination(self.operation, [term._bound(mesh) for term in self.terms])

    def _at(self, probe: Probe) -> np.ndarray:
        return reduce(self.operation, (term._at(probe) for term in self.terms))

    def _parts(self) -> Iterator[Density]:
        for term in self.terms:
            yield from term._parts()

    def _firm(self) -> Density:
        return Combination(self.operation, [term._firm() for term in self.terms])

    def _sketch(self) -> Density:
        return Combination(self.operation, [term._sketch() for term in self.terms])


class ByRegion(Density):
    """A density for each named region of a mesh. A cell in two regions takes the later."""

    _jumps = True

    def __init__(self, named: Mapping[str, Density]) -> None:
        self.named = named

    def _owners(self, mesh: Mesh) -> np.ndarray:
        owners = np.full(len(mesh.cells), -1)
        for number, name in enumerate(self.named):
            owners[mesh._region(name)] = number
        return owners

    def _bound(self, mesh: Mesh) -> Density:
        bare = self._owners(mesh) < 0
        if bare.any():
            names = [repr(name) for name, cells in mesh.regions.items() if bare[cells].any()]
            what = (
                f"the region {', '.join(names)}" if names else f"{bare.sum():,} cells in no region"
            )
            raise InputError(
                f"no value is given for {what}, as at {show(mesh._centres[bare.argmax()])}."
            )
        return ByRegion({name: each._bound(mesh) for name, each in self.named.items()})

    def _at(self, probe: Probe) -> np.ndarray:
        owners = self._owners(probe.mesh)[probe.cells]
        values = np.empty((len(owners), len(probe.rule)))
        for number, density in enumerate(self.named.values()):
            if (rows := owners == number).any():
                values[rows] = density._at(replace(probe, cells=probe.cells[rows]))
        return values

    def _parts(self) -> Iterator[Density]:
        yield self
        for density in self.named.values():
            yield from density._parts()

    def _firm(self) -> Density:
        return ByRegion({name: each._firm() for name, each in self.named.items()})
