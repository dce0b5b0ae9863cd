"""Points from a table."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError, note, warn
from femwalk.files import PathLike
from femwalk.formats.crs import METRES, describe_crs, reprojection
from femwalk.formats.tables import names as naming
from femwalk.formats.tables.reading import Reading, read_table, table_parts
from femwalk.formats.tables.table import Table


class Wanted(NamedTuple):
    """The coordinates to look for: the `columns` that the user named, and what a domain asks.

    With no domain, `dim` is None.
    """

    columns: Sequence[str] | None = None
    dim: int | None = None
    geographic: bool = False
    crs: str | None = None
    unit: str | None = None

    def chosen(self, table: Table, taken: Sequence[str] = ()) -> list[str]:
        """The columns, with a longitude before its latitude."""
        if self.columns:
            names = table.named(self.columns)
            if len({*names, *taken}) < len(names) + len(taken):
                raise InputError(f"a column is named twice in {', '.join([*names, *taken])}.")
            if self.dim not in (None, len(names)):
                raise InputError(f"the domain needs {self.dim} columns; got {', '.join(names)}.")
        else:
            names = table.coordinates(self.dim or _own_dim(table, taken), self.geographic, taken)
        if (self.dim is None or self.geographic) and naming.are_angles(names[1::-1]):
            names[:2] = names[1::-1]
        return names

    def values(self, table: Table, names: Sequence[str]) -> np.ndarray:
        """Those columns as numbers; a file's geometry in the domain's CRS."""
        values = np.stack([table.eastward(name) for name in names], axis=1)
        return self.placed(values, *stated(table, names))

    def placed(self, values: np.ndarray, crs: str | None, height: float | None) -> np.ndarray:
        """Rows that are in a `crs`, with a unit of `height`, in the coordinates that are wanted."""
        if crs and self.crs and crs != self.crs:
            note(f"the points go from {crs[:40]} to {self.crs[:40]}")
            values, known = values.copy(), ~np.isnan(values[:, :2]).any(axis=1)
            values[known] = reprojection(crs, self.crs)(values[known])
        if crs and height and (self.crs or self.dim is None):
            system = describe_crs(self.crs or crs)
            own = METRES.get(self.unit or "km", 1) if system.geographic else system.metres
            values = np.c_[values[:, :2], values[:, 2:3] * height / own, values[:, 3:]]
        return values


def stated(table: Table, names: Sequence[str]) -> tuple[str | None, float | None]:
    """The CRS of these columns and the metres in a unit of their third, if the file states them."""
    if not table.crs or table.geometry[:2] != list(names[:2]):
        return None, None
    raised = len(names) > 2 and table.geometry[2:] == [names[2]]
    return table.crs, describe_crs(table.crs).height if raised else None


class TablePoints(NamedTuple):
    """The `names` of their columns, and the `crs` of a file that states one.

    A third coordinate is `spare` if the user did not ask for it: it may be missing, and a plane
    does without. In a file's geometry its unit is `height` metres.
    """

    coordinates: np.ndarray
    weights: np.ndarray | None
    names: list[str]
    crs: str | None
    height: float | None = None
    spare: bool = False

    def complete(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The points and weights with no gaps. Geometries that lack a height are all kept, flat."""
        whole = ~np.isnan(self.coordinates).any(axis=1)
        if whole.all():
            return self.coordinates, self.weights
        if self.height or not whole.any():
            return self.coordinates[:, :2], self.weights
        return self.coordinates[whole], None if self.weights is None else self.weights[whole]

    def taken(self, wanted: Wanted) -> tuple[np.ndarray, np.ndarray | None]:
        """The points and weights for a domain."""
        points = self.coordinates[:, : 2 if self.spare and wanted.dim == 2 else 3]
        whole = ~np.isnan(points).any(axis=1)
        if not whole.all():
            counts = f"{(~whole).sum():,} of {len(whole):,}"
            warn(f"points with no {self.names[-1]} are left out: {counts}.")
        weights = None if self.weights is None else self.weights[whole]
        return wanted.placed(points[whole], self.crs, self.height), weights


def _own_dim(table: Table, taken: Sequence[str]) -> int:
    """Two, and a third if it is named z; with no names, as many as there are."""
    free = [name for name in table.columns if name not in taken]
    if all(name.isdigit() or not name for name in free):
        return int(np.clip(sum(table.is_feature(name, len(free) > 2) for name in free), 1, 3))
    if table.geometry[2:]:
        return 2 + bool(table.cells[table.geometry[2]].notna().all())
    return 1 if len(free) == 1 else 2 + bool(naming.with_stem(free, ["z"]))


def read_points(
    path: PathLike, wanted: Wanted, weights: str | None, how: Reading, raw: bool = False
) -> TablePoints:
    """The points of a table of any size. Only their own columns are kept as it is read.

    If `raw`, they stay as the file has them, for a domain that is not yet known.
    """
    parts = table_parts(path, how)
    head = next(parts)
    taken = head.named([weights] if weights else [])
    names = wanted.chosen(head, taken)
    if raw and head.geometry and not wanted.columns:
        names = [*names[:2], *(head.geometry[2:] or names[2:])]
    spare = raw and not wanted.columns and len(names) == 3 and head.headed
    if len(names) > 3:
        raise InputError(f"points have 1, 2 or 3 coordinates; got {naming.listed(names)}.")
    found, rows, first = [], 0, ""
    for table in chain([head], parts):
        values = np.stack([*map(table.eastward, names), *map(table.numbers, taken)], axis=1)
        values = values if raw else wanted.placed(values, *stated(table, names))
        missing = np.isnan(np.delete(values, 2, axis=1) if spare else values).any(axis=1)
        found.append(values[~missing] if missing.any() else values)
        rows += len(values)
        first = first or (table.place(int(missing.argmax())) if missing.any() else "")
    points = np.concatenate(found)
    if not len(points):
        raise InputError(f"{head.path} has no row with {' and '.join(names + taken)}.")
    if first:
        warn(
            f"{head.path}: rows with no {' or '.join(names + taken)} are left out: "
            f"{rows - len(points):,} of {rows:,}, the first on {first}."
        )
    note(f"{head.path}: {len(points):,} points from columns {', '.join(names)}")
    rest = names, *stated(head, names), spare
    return TablePoints(points[:, : len(names)], points[:, -1] if weights else None, *rest)


def read_classes(path: PathLike, how: Reading) -> dict[str, float]:
    """A table of two columns: a class or a region's name, and its value."""
    table = read_table(path, how)
    two_columns = len(set(table.columns)) == table.cells.shape[1] == 2
    if not two_columns or table.cells.iloc[:, 0].duplicated().any():
        raise InputError(f"{table.path} must have two columns: each class, once, and its value.")
    names, values = table.columns
    return dict(zip(table.text(names), table.numbers(values).tolist(), strict=True))
