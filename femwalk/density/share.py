"""A density scaled to a given mass."""

from collections.abc import Iterator

from femwalk.density.base import Density
from femwalk.errors import InputError
from femwalk.geometry.mesh.mesh import Mesh


class Share(Density):
    """`density`, scaled so that it has the integral `mass` on whatever mesh it meets."""

    def __init__(self, density: Density, mass: float, name: str) -> None:
        self._density, self._mass, self._name = density, mass, name

    def _bound(self, mesh: Mesh) -> Density:
        bound = self._density._bound(mesh)
        total = float(bound._project(mesh, self._name).mean() @ mesh._volumes)
        if not total:
            raise InputError(f"{self._name} is zero throughout the domain. Do the two overlap?")
        return bound * (self._mass / total)

    def _parts(self) -> Iterator[Density]:
        return self._density._parts()

    def _sketch(self) -> Density:
        return Share(self._density._sketch(), self._mass, self._name)
