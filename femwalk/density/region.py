"""A known density in a region."""

from numbers import Real

import numpy as np

from femwalk.density.base import Density
from femwalk.density.projection import Probe
from femwalk.errors import InputError, warn
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh import Mesh


class Region(Density):
    """`value` inside `domain` and 0 outside. Add a number for a background.

    A `Walk` that meshes its own domain follows the region's border. On any other mesh, cells
    that the border cuts get their share by quadrature.
    """

    _jumps = True
    _unresolved = True

    def __init__(self, domain: Domain, value: float = 1.0) -> None:
        if not isinstance(domain, Domain):
            raise InputError(f"a Region needs a Domain; got {type(domain).__name__}.")
        if not (isinstance(value, Real) and np.isfinite(float(value))):
            raise InputError(f"a Region's value must be a finite number; got {value!r}.")
        self.domain: Domain = domain
        self.value: float = float(value)

    def _bound(self, mesh: Mesh) -> Density:
        own, needed = self.domain.bounds.shape[1], mesh.points.shape[1]
        if own != needed:
            raise InputError(f"the Region has {own} coordinates, but the mesh has {needed}.")
        frame = mesh._frame.joined(self.domain._frame, "the mesh and the Region")
        bound = Region(Domain(self.domain._shape, frame), self.value)
        if not len(bound._doubtful_cells(mesh)) and not bound._holds(mesh.points).any():
            warn(f"the Region in {self.domain!r} lies outside the mesh, and adds nothing.")
        return bound

    def _holds(self, points: np.ndarray) -> np.ndarray:
        domain = self.domain
        return domain._shape.contains(domain._frame.wrapped(points, domain.bounds[:, 0].mean()))

    def _at(self, probe: Probe) -> np.ndarray:
        return self.value * self._holds(probe.points).reshape(len(probe.cells), -1)

    def _doubtful_cells(self, mesh: Mesh) -> np.ndarray:
        cells = mesh._locator.locate(self.domain._shape.seeds()).cells
        return cells[cells >= 0]
