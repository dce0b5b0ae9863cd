"""A density estimated from points."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_positive
from femwalk.density.bandwidth import estimate
from femwalk.density.base import Density
from femwalk.density.folds import Folds
from femwalk.density.observations import check_width, report_outside
from femwalk.density.open_space import in_the_open
from femwalk.density.parts import Partitions
from femwalk.errors import InputError, muted, note
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.space import Space
from femwalk.files import PathLike
from femwalk.formats.geoframes import column_of
from femwalk.geometry.frame import Frame, plain_points
from femwalk.geometry.mesh.triangulation import Triangulation


class Samples(Density):
    """Points `(m, D)`, spread by diffusion on the mesh, so that no mass crosses a wall.

    The density integrates to the sum of `weights`, 1 for each point by default. A number for
    `bandwidth` is the standard deviation of the spread along each axis, in the mesh's unit. "auto"
    chooses the spread by cross-validation and, if `adaptive`, smooths dense places less. Points
    outside the domain are left out with a warning, unless most are.

    A GeoDataFrame is reprojected to the mesh's CRS, and `weights` may name one of its columns.
    `points` may be a Dask table of coordinates, with `weights` the name of a further column. It is
    never gathered: `.points` then has a share of the rows. A Dask `client` places the partitions.
    """

    def __init__(
        self,
        points: Any,
        weights: ArrayLike | None = None,
        *,
        bandwidth: float | str = "auto",
        adaptive: bool = True,
        client: Any = None,
    ) -> None:
        read = isinstance(points, tuple) and hasattr(points, "taken")  # what `read` has found
        self._file, self._client = points if read else None, client
        if read:
            points, weights = points.complete()
        weights = column_of(points, weights)
        points, self._frame = plain_points(points, "the samples")
        self._rows = Partitions(points, weights, client)
        self.points, self.weights = self._rows.whole or self._rows.some
        if not (isinstance(bandwidth, str) and bandwidth == "auto"):
            bandwidth = as_positive(bandwidth, "bandwidth, unless 'auto',")
        self.bandwidth: float | str = bandwidth
        self.adaptive: bool = bool(adaptive)

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        columns: Sequence[str] | None = None,
        weights: str | None = None,
        sheet: str | None = None,
        decimal: Literal[".", ","] | None = None,
        bandwidth: float | str = "auto",
        adaptive: bool = True,
        client: Any = None,
    ) -> "Samples":
        """The points of a table: text, xlsx, Parquet, `.npy`, GeoJSON or a shapefile.

        They are its `columns`, or those with the usual names. A file that states a CRS is
        reprojected to that of the mesh, and on a plane any heights are left out. A large
        file is read in chunks. `sheet` and `decimal` settle what a file leaves in doubt.
        """
        from femwalk.formats.tables.points import Wanted, read_points  # pandas is slow to import
        from femwalk.formats.tables.reading import Reading

        if decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ','; got {decimal!r}.")
        names = columns.split(",") if isinstance(columns, str) else columns and [*map(str, columns)]
        found = read_points(path, Wanted(names), weights, Reading(sheet, decimal), raw=True)
        rows = (found, None) if found.crs or found.spare else (found.coordinates, found.weights)
        return cls(*rows, bandwidth=bandwidth, adaptive=adaptive, client=client)

    @property
    def _inner(self) -> Expression:
        rough = Deferred(partial(self._bind, sketch=True), fades=True)
        return Deferred(self._bind, True, True, self.points, self._some, rough, True, self._called)

    def _called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        own, spread = self._frame, 0 if isinstance(self.bandwidth, str) else self.bandwidth
        if self._file is not None:
            own = Frame(crs=self._file.crs)
        return in_the_open(self._bind, self.points, own, spread, points, frame)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_client": None}

    def _rows_on(self, mesh: Triangulation) -> Partitions:
        if self._frame.crs and self._rows.whole:
            points, weights = self._rows.whole
            return Partitions(mesh.taken(points, self._frame), weights, self._client)
        if self._file is None:
            return self._rows
        from femwalk.formats.tables.points import Wanted  # pandas is slow to import

        wanted = Wanted(None, mesh.width, mesh.frame.geographic, mesh.frame.crs, mesh.frame.unit)
        points, weights = self._file.taken(wanted)
        return Partitions(points, weights, self._client)

    def _some(self, mesh: Triangulation) -> np.ndarray:
        with muted():
            return self._rows_on(mesh).some[0]

    def _bind(self, space: Space, sketch: bool = False) -> Interpolant:
        space, mesh, rows = space.linear, space.mesh, self._rows_on(space.mesh)
        if sketch and len(rows) > 1 and rows.some[1].any():
            rows = Partitions(*rows.some, None)
        check_width(rows.some[0], mesh, "the samples")
        folds = Folds(space, rows)
        if folds.lost:
            counts = folds.lost, rows.count
            report_outside(*counts, folds.stray, rows.some[0], folds.loads, mesh, "samples")
        given = None if isinstance(self.bandwidth, str) else self.bandwidth
        values, settings = estimate(folds, given, self.adaptive and not sketch)
        if given is None:
            where = " where the density is typical" * (settings["pilot_bandwidth"] is not None)
            note(f"bandwidth: {mesh.frame.length(settings['bandwidth'])}{where}")
        return Interpolant(GridFunction(space, values, fades=True), settings)
