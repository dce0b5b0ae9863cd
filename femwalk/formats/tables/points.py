"""Points from a table."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError, note, warn
from femwalk.files import PathLike
from femwalk.formats.crs import reprojection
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
        values = np.stack([table.numbers(name) for name in names], axis=1)
        placed = table.geometry[:2] == list(names[:2])
        if placed and table.crs and self.crs and table.crs != self.crs:
            note(f"{table.path}: the points go from {table.crs[:40]} to {self.crs[:40]}")
            known = ~np.isnan(values[:, :2]).any(axis=1)
            values[known] = reprojection(table.crs, self.crs)(values[known])
        return values


class TablePoints(NamedTuple):
    """The `names` of their columns, and the `crs` of a file that states one."""

    coordinates: np.ndarray
    weights: np.ndarray | None
    names: list[str]
    crs: str | None


def _own_dim(table: Table, taken: Sequence[str]) -> int:
    """Two, and a third if it is named z; with no names, as many as there are."""
    free = [name for name in table.columns if name not in taken]
    if all(name.isdigit() or not name for name in free):
        return int(np.clip(sum(table.is_feature(name, len(free) > 2) for name in free), 1, 3))
    return 1 if len(free) == 1 else 2 + bool(naming.with_stem(free, ["z"]))


def read_points(path: PathLike, wanted: Wanted, weights: str | None, how: Reading) -> TablePoints:
    """The points of a table of any size. Only their own columns are kept as it is read."""
    parts = table_parts(path, how)
    head = next(parts)
    taken = head.named([weights] if weights else [])
    names = wanted.chosen(head, taken)
    if len(names) > 3:
        raise InputError(f"points have 1, 2 or 3 coordinates; got {naming.listed(names)}.")
    found, rows, first = [], 0, ""
    for table in chain([head], parts):
        values = wanted.values(table, names + taken)
        missing = np.isnan(values).any(axis=1)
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
    return TablePoints(points[:, : len(names)], points[:, -1] if weights else None, names, head.crs)


def read_classes(path: PathLike, how: Reading) -> dict[str, float]:
    """A table of two columns: a class or a region's name, and its value."""
    table = read_table(path, how)
    two_columns = len(set(table.columns)) == table.cells.shape[1] == 2
    if not two_columns or table.cells.iloc[:, 0].duplicated().any():
        raise InputError(f"{table.path} must have two columns: each class, once, and its value.")
    names, values = table.columns
    return dict(zip(table.text(names), table.numbers(values).tolist(), strict=True))
