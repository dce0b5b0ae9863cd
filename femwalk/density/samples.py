"""A density estimated from points."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import shapely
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
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.space import Space
from femwalk.files import PathLike
from femwalk.formats.geoframes import column_of
from femwalk.geometry.frame import Frame, plain_points
from femwalk.geometry.mesh.triangulation import Triangulation

if TYPE_CHECKING:
    from distributed import Client

    from femwalk.formats.hints import DataFrame


class Samples(Density):
    """Points, spread by diffusion on the mesh, so that no mass crosses a wall.

    Points outside the domain are left out with a warning, unless most are.

    Parameters
    ----------
    points : (m, D) array, DataFrame, GeoDataFrame or Dask table of coordinates
        A GeoDataFrame is reprojected to the mesh's CRS. A Dask table is never gathered.
    weights : (m,) array or str, optional
        The density integrates to their sum: 1 for each point by default. It may name a column of a
        GeoDataFrame, or a further column of a Dask table.
    bandwidth : float or "auto"
        A number is the standard deviation of the spread along each axis, in the mesh's unit. "auto"
        chooses the spread by cross-validation.
    adaptive : bool
        Whether "auto" smooths dense places less.
    client : distributed.Client, optional
        A Dask client, which places the partitions.

    Attributes
    ----------
    points : (m, D) array
        Of a Dask table it has only a share of the rows.
    weights : (m,) array
        Those of `points`.
    bandwidth, adaptive
        As above.

    Examples
    --------
    >>> samples = fw.Samples([[0.1], [0.2], [0.7]], bandwidth=0.1)
    >>> print(samples.on(fw.Domain.box([0], [1]).mesh(0.05)).integral().round(3))
    3.0
    """

    def __init__(
        self,
        points: "ArrayLike | DataFrame | shapely.Geometry | Sequence[shapely.Geometry]",
        weights: ArrayLike | None = None,
        *,
        bandwidth: float | str = "auto",
        adaptive: bool = True,
        client: "Client | None" = None,
    ) -> None:
        read = isinstance(points, tuple) and hasattr(points, "taken")  # what `read` has found
        file = cast(Any, points) if read else None
        self._file, self._client = file, client
        if file is not None:
            points, weights = file.complete()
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
        client: "Client | None" = None,
    ) -> "Samples":
        """Read the points of a table.

        A file that states a CRS is reprojected to that of the mesh, and on a plane any heights are
        left out. A large file is read in chunks.

        Parameters
        ----------
        path : str or path
            Text, xlsx, Parquet, `.npy`, GeoJSON or a shapefile.
        columns : list of str, optional
            The columns of the coordinates. By default they are those with the usual names, such as
            `x, y` or `lon, lat`.
        weights : str, optional
            The column of the weights.
        sheet : str, optional
            The sheet of a workbook, if the file leaves that in doubt.
        decimal : "." or ",", optional
            The decimal mark, if the file leaves that in doubt.
        bandwidth, adaptive, client
            See `Samples`.

        Returns
        -------
        Samples

        Examples
        --------
        >>> np.savetxt("nests.csv", [[1, 2], [3, 4]], delimiter=",", header="x,y", comments="")
        >>> fw.Samples.read("nests.csv").points.tolist()
        [[1.0, 2.0], [3.0, 4.0]]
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
        mesh, rows = space.mesh, self._rows_on(space.mesh)
        if sketch and len(rows) > 1 and rows.some[1].any():
            rows = Partitions(*rows.some, None)
        check_width(rows.some[0], mesh, "the samples")
        folds = Folds.of(space.linear, rows)
        if folds.lost:
            counts = folds.lost, rows.count
            report_outside(*counts, folds.stray, rows.some[0], folds.loads, mesh, "samples")
        given = None if isinstance(self.bandwidth, str) else self.bandwidth
        plain = mesh.metric is None or mesh.metric_function is not None
        nested = plain and given is None and isinstance(space, LagrangeSpace) and space.curved
        coarse = folds.on_corners(nested) if nested else None
        values, settings = estimate(folds, given, self.adaptive and not sketch, coarse)
        if given is None:
            where = " where the density is typical" * (settings["pilot_bandwidth"] is not None)
            note(f"bandwidth: {mesh.frame.length(settings['bandwidth'])}{where}")
        return Interpolant(GridFunction(space.linear, values, fades=True), settings)
