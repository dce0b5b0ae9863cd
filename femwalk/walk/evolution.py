"""A simulation, and its result."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import frozen
from femwalk.density.base import Combination, Density, DensityLike, FromField, as_density
from femwalk.density.points import Points
from femwalk.errors import InputError, recording, warn
from femwalk.fem.balance import Balance, Books
from femwalk.fem.field import Field
from femwalk.formats.files import PathLike
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.walk.timing import check_resolution

if TYPE_CHECKING:
    from femwalk.walk.walk import Walk

NAMES = {False: "phi", True: "amount"}
FILES = (".vtu", ".msh", ".xdmf", ".vtk", ".tif", ".tiff", ".geojson", ".json")


class Evolution(Field):
    """What `Walk.evolve` gives: a `Field` at its `times`, with its books.

    Each entry of the books has the shape of `times`, and
    `total` − (the total at the start) = `supplied` − `decayed` − `outflow["boundary"]`.
    Sums over an infinite time are NaN.
    """

    times: np.ndarray
    _tol: float

    def __init__(
        self,
        walk: "Walk",
        values: np.ndarray,
        times: np.ndarray,
        name: str,
        books: Callable[[], Books],
        tol: float,
        warnings: list[str],
    ) -> None:
        values = frozen(values)[slice(None) if times.ndim else 0]
        axes = ["time"] * times.ndim
        super().__init__(
            walk.mesh, values, axes=axes, name=name, times=times, time_unit=walk.time_unit
        )
        self.walk, self.warnings, self._find_books, self._tol = walk, tuple(warnings), books, tol
        self._levelled, self._marks = name == NAMES[False], walk._marks
        self._factor = None if self._levelled else walk._operator.capacity

    @cached_property
    def _books(self) -> Books:
        return self._find_books()

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return frozen(values).reshape(np.shape(self.times))[()]

    @property
    def total(self) -> np.ndarray:
        """∫ w φ: the heat, or the number of animals."""
        return self._shaped(self._books.total)

    @property
    def supplied(self) -> np.ndarray:
        """What the supply has added since the start."""
        return self._shaped(self._books.supplied)

    @property
    def decayed(self) -> np.ndarray:
        """What has decayed since the start."""
        return self._shaped(self._books.decayed)

    @property
    def flow(self) -> Mapping[str, np.ndarray]:
        """The rate out through each named wall, and through all of them, "boundary"."""
        return MappingProxyType({name: self._shaped(v) for name, v in self._books.flow.items()})

    @property
    def outflow(self) -> Mapping[str, np.ndarray]:
        """The same, summed over the time since the start."""
        return MappingProxyType({name: self._shaped(v) for name, v in self._books.outflow.items()})

    def save(
        self,
        path: PathLike,
        *,
        resolution: float | None = None,
        mass: ArrayLike | None = None,
        format: str = "vtu",
        picture: bool = True,
    ) -> None:
        """Write a result folder with the time series, as `Transition.save` does.

        A path with the suffix of a file gets that file, as from `Field.save`.
        """
        from femwalk.walk.storage import save_evolution  # meshio is slow to import

        if Path(path).suffix.lower() in FILES:
            super().save(path, resolution=resolution, mass=mass)
        elif Path(path).suffix[1:].isalpha() and not Path(path).is_dir():
            raise InputError(
                f"cannot save to {path}. Name a folder, or a file of one of: {', '.join(FILES)}. "
                "For a picture use plot, and for stations table."
            )
        elif mass is not None:
            raise InputError(f"mass goes with a .geojson file; got {path}.")
        else:
            save_evolution(self, path, format, picture, resolution)


def evolve(
    walk: "Walk",
    initial: DensityLike,
    times: np.ndarray,
    supply: DensityLike,
    decay: DensityLike,
    amounts: bool,
    tol: float,
) -> Evolution:
    """The work of `Walk.evolve`."""
    operator, mesh = walk._operator, walk.mesh
    if isinstance(initial, Field) and initial.axes == ("time",) and initial.times is not None:
        initial = initial[int(np.argmax(initial.times))]
    with recording() as warnings:
        given = initial.name if isinstance(initial, Field) else None
        others = ("phi",) if amounts else ("amount", "probability")
        if given in others and (operator.capacity != 1).any():
            warn(
                f"the initial field is named {given!r}; should this run have amounts={not amounts}?"
            )
        later = times[times > 0]
        for part in as_density(initial)._parts() if later.size else ():
            if isinstance(part, Points):
                points, loads = part._located(mesh)
                check_resolution(operator, loads, points, later.min())
        ones = np.ones(len(mesh.cells))
        start = _load(
            as_density(initial), mesh, ones if amounts else operator.capacity, "the initial field"
        )
        rates = as_density(decay)._bound(mesh)._project(mesh, "the decay").mean()
        balance = Balance(
            operator,
            _load(as_density(supply), mesh, ones, "the supply"),
            mesh._lumped(rates * operator.capacity),
        )
        phi = balance.states(start, times.reshape(-1), tol)
    values = phi * (operator.mass / mesh._node_volumes) if amounts else phi
    books = partial(balance.books, start, times.reshape(-1))
    return Evolution(
        walk,
        values,
        times,
        NAMES[bool(amounts)],
        books,
        tol,
        list(dict.fromkeys(walk._warnings + warnings)),
    )


def _load(density: Density, mesh: Mesh, weight: np.ndarray, name: str) -> Any:
    """∫ weight × density × N_i, of either sign.

    Values at nodes are lumped, as the mass is, so that a run goes on from exactly where one ended.
    """
    if isinstance(density, Combination) and density.operation is np.add:
        return sum(_load(term, mesh, weight, name) for term in density.terms)
    bound = density._bound(mesh)
    projection = bound._project(mesh, name, signed=True)
    if isinstance(bound, FromField) and bound.field.location == "node":
        return bound.field.values * mesh._lumped(weight)
    return projection.load(weight)
