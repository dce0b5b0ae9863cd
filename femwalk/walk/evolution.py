"""A simulation, and its result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Generic

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import ByName, frozen
from femwalk.errors import InputError
from femwalk.fem.fields.field import Field, field_of
from femwalk.files import PathLike
from femwalk.output.books import Books, balance_of
from femwalk.output.reports import Destination, Extras
from femwalk.results.evolution import EvolutionResult, MassBalance
from femwalk.walk.transition import WalkType

if TYPE_CHECKING:
    from femwalk.density.raster import Raster
    from femwalk.formats.hints import DataArray

FILES = (
    ".vtu",
    ".msh",
    ".xdmf",
    ".vtk",
    ".tif",
    ".tiff",
    ".geojson",
    ".json",
    ".gpkg",
    ".nc",
    ".nii",
    ".nii.gz",
)


class Evolution(Field, Generic[WalkType]):
    """What `Walk.evolve` gives: a `Field` at its `times`, with its books.

    Each entry of the books has the shape of `times`, and
    `total` − (the total at the start) = `supplied` − `decayed` − `outflow["boundary"]`.
    Sums over an infinite time are NaN.

    Attributes
    ----------
    times : float or (T,) array
        The times since the start, shaped as given.
    walk : Walk
        The walk behind the result. With an `accuracy`, it has the mesh that reached that.
    warnings : tuple of str
        The warnings given on the way to this result.

    Examples
    --------
    >>> walk = fw.Walk(fw.Domain.box([0], [1]), boundary="absorbing")
    >>> steady = walk.evolve(0.0, np.inf, supply=8.0)
    >>> print(steady.peak.round(2), steady.flow["boundary"].round(2))  # φ = 4 x (1 − x)
    1.0 8.0
    """

    times: np.ndarray

    def __init__(self, walk: WalkType, result: EvolutionResult) -> None:
        super().__init__(result.discrete.space.front, result.function)
        self.walk, self.warnings, self._result = walk, result.warnings, result

    @cached_property
    def _balance(self) -> MassBalance:
        return self._result.balance()

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return frozen(values).reshape(np.shape(self.times))[()]

    def _by_name(self, flows: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return MappingProxyType(ByName({name: self._shaped(v) for name, v in flows.items()}))

    @property
    def total(self) -> np.ndarray:
        """∫ w φ: the heat, or the number of animals."""
        return self._shaped(self._balance.total)

    @property
    def supplied(self) -> np.ndarray:
        """What the supply has added since the start."""
        return self._shaped(self._balance.supplied)

    @property
    def decayed(self) -> np.ndarray:
        """What has decayed since the start."""
        return self._shaped(self._balance.decayed)

    @property
    def flow(self) -> Mapping[str, np.ndarray]:
        """The rate out through each named wall, and through all of them, "boundary"."""
        return self._by_name(self._balance.flow)

    @property
    def outflow(self) -> Mapping[str, np.ndarray]:
        """The same, summed over the time since the start."""
        return self._by_name(self._balance.outflow)

    @property
    def clock(self) -> np.ndarray:
        """The `t` that a `Varying` was given at `times`: those, plus the clock of the start."""
        return self._shaped(self._result.epoch + self._result.times.reshape(-1))

    @cached_property
    def flux(self) -> Field:
        """−κ∇φ + w φ v, with "component" as its last leading axis. It can be another's `drift`."""
        return field_of(self._result.flux())

    @cached_property
    def _walls(self) -> dict[str, tuple[float, np.ndarray]]:
        return self._result.walls()

    @property
    def wall_area(self) -> Mapping[str, float]:
        """The area, or the length, of each named wall, and of all of them, "boundary"."""
        return MappingProxyType(ByName({name: area for name, (area, _) in self._walls.items()}))

    @property
    def wall_mean(self) -> Mapping[str, np.ndarray]:
        """The mean of φ on each of those."""
        return self._by_name({name: means for name, (_, means) in self._walls.items()})

    @cached_property
    def _peak(self) -> tuple[np.ndarray, np.ndarray]:
        return self._result.function.peak()

    @property
    def peak(self) -> np.ndarray:
        """The field's greatest value. At a point supply it depends on the mesh, and warns."""
        self._result.function.check_extremes(self._peak[1])
        return self._shaped(self._peak[0])

    @property
    def peak_at(self) -> np.ndarray:
        """Where that is: a point for each time."""
        return frozen(self._peak[1])

    def save(
        self,
        path: PathLike,
        *,
        resolution: float | None = None,
        mass: ArrayLike | None = None,
        like: "DataArray | Raster | PathLike | None" = None,
        format: str = "vtu",
        picture: bool = True,
    ) -> None:
        """Write a result folder with the time series, as `Transition.save` does.

        Parameters
        ----------
        path : str or path
            The folder. A path with the suffix of a file gets that file, as from `Field.save`.
        resolution : float, optional
            The width of a GeoTIFF's or a NetCDF file's pixels, in the mesh's unit.
        mass, like : optional
            As for `Field.save`. They go with a file, and not with a folder.
        format : "vtu", "xdmf" or "tif"
            For a folder, "xdmf" adds the series in that format too, and "tif" adds a GeoTIFF.
        picture : bool
            Whether a folder gets the picture and the report.

        Examples
        --------
        >>> result = fw.Walk(fw.Domain.box([0], [1]).mesh(0.1)).evolve(0.0, [1, 2], supply=3.0)
        >>> result.save("heating", picture=False)
        >>> fw.load("heating").total.round(2)
        array([3., 6.])
        """
        from femwalk.output.folders import save_evolution  # meshio is slow to import

        if Path(path).name.lower().endswith(FILES):
            super().save(path, resolution=resolution, mass=mass, like=like)
        elif Path(path).suffix[1:].isalpha() and not Path(path).is_dir():
            raise InputError(
                f"cannot save to {path}. Name a folder, or a file of one of: {', '.join(FILES)}. "
                "For a picture use plot, and for stations table."
            )
        elif mass is not None or like is not None:
            raise InputError(f"mass goes with a .geojson file, and like with a .tif; got {path}.")
        else:
            books = Books(replace(self._result, name=self.name), balance_of(lambda: self._balance))
            save_evolution(books, Destination(path, format, picture, resolution), Extras())
