"""A table that is read for its coordinates or features, and written back with more columns."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from femwalk.errors import InputError, note, warn
from femwalk.formats.tables import names as naming
from femwalk.formats.tables.points import Wanted
from femwalk.formats.tables.table import Table
from femwalk.formats.tables.writing import write_table


class Sheet:
    """The rows of a table. `features` are those of the rows that are `complete`.

    They are the `wanted` coordinates; or, if it has none and no domain asks for any, every column
    of numbers that is not `reserved` for something else.
    """

    def __init__(self, table: Table, wanted: Wanted, reserved: Sequence[str] = ()) -> None:
        self._table, path, taken = table, table.path, table.named(reserved)
        self.columns = table.columns
        told = wanted.columns or wanted.dim is not None
        self.names = wanted.chosen(table, taken) if told else _features(table, taken)
        values = wanted.values(table, self.names)
        self.complete = ~np.isnan(values).any(axis=1)
        self.features = values[self.complete]
        self.crs = table.crs if self.names[:2] == table.geometry[:2] else None
        if not self.complete.any():
            raise InputError(f"{path} has no row with all of {naming.listed(self.names)}.")
        if not self.complete.all():
            gappy = [self.names[each] for each in np.flatnonzero(np.isnan(values).any(axis=0))]
            warn(
                f"{path}: rows with no {naming.listed(gappy)} get no result: "
                f"{(~self.complete).sum():,} of {len(values):,}, the first on "
                f"{table.place(int(self.complete.argmin()))}."
            )
        note(f"{path}: {len(self.features):,} rows from columns {naming.listed(self.names)}")

    def numbers(self, name: str) -> np.ndarray:
        """A column of the complete rows, with NaN where it is empty."""
        return self._table.numbers(self._table.named([name])[0])[self.complete]

    def text(self, name: str) -> np.ndarray:
        """A column of the complete rows, as it was typed."""
        return self._table.text(self._table.named([name])[0])[self.complete]

    def write(self, path: Path, added: dict[str, np.ndarray]) -> None:
        """Write every row as CSV, with the `added` columns of the complete ones."""
        rows = np.flatnonzero(self.complete)
        columns = {name: pd.Series(each, rows, dtype=object) for name, each in added.items()}
        write_table(path, self._table.standard(), pd.DataFrame(columns, range(len(self.complete))))


def _features(table: Table, taken: list[str]) -> list[str]:
    free = [name for name in table.columns if name not in taken]
    numeric = [name for name in free if table.is_feature(name)]
    if table.geometry or sum(map(naming.is_coordinate, free)) > 1:
        with suppress(InputError):
            chosen = Wanted().chosen(table, taken)
            if others := [name for name in numeric if name not in chosen]:
                note(f"{table.path}: {naming.listed(others)} not used; --columns names features")
            return chosen
    if not numeric:
        raise InputError(
            f"{table.path} has no column of numbers. Its columns: {naming.listed(table.columns)}."
        )
    if others := [name for name in free if name not in numeric]:
        note(f"{table.path}: {naming.listed(others)} not used: text, row numbers or mostly empty")
    return numeric
