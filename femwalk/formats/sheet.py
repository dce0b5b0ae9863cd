"""A table that is read for its features, and written back with more columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from femwalk.errors import InputError, note, warn
from femwalk.formats import tables
from femwalk.formats.files import PathLike, existing

# Columns with these names number the rows, and are no features.
INDEX_NAMES = ("", "id", "index", "row", "fid", "objectid", "unnamed: 0")


class Sheet:
    """The rows of a table. `features` are those of the rows that are `complete`.

    They are the `columns`; or else the coordinates with the usual names; or else, if no `dim` is
    asked for, every column of numbers that is not `reserved` for something else.
    """

    def __init__(
        self,
        path: PathLike,
        columns: Sequence[str] | None,
        reserved: Sequence[str],
        dim: int | None,
        geographic: bool,
    ) -> None:
        self.path = path = existing(path)
        self._table, self._typed = tables.read_table(path), tables.read_table(path, as_typed=True)
        taken = tables.named(self._table, reserved, path)
        if columns:
            self.names = tables.named(self._table, columns, path)
            if set(self.names) & set(taken) or len(set(self.names)) < len(self.names):
                raise InputError(f"a column is named twice in {', '.join(self.names + taken)}.")
        elif dim is not None:
            self.names = tables.usual(self._table.drop(columns=taken), dim, geographic, path)
        else:
            self.names = _features(self._table.drop(columns=taken), path)
        if (dim is None or geographic) and tables.are_angles(self.names[1::-1]):
            self.names[:2] = self.names[1::-1]
        values = np.stack([self.numbers(name) for name in self.names], axis=1)
        self.complete = ~np.isnan(values).any(axis=1)
        self.features, self.angular = values[self.complete], tables.are_angles(self.names)
        if not self.complete.any():
            raise InputError(f"{path} has no row with all of {_listed(self.names)}.")
        if not self.complete.all():
            gappy = [self.names[each] for each in np.flatnonzero(np.isnan(values).any(axis=0))]
            warn(
                f"{path}: rows with no {_listed(gappy)} get no result: "
                f"{(~self.complete).sum():,} of {len(values):,}, the first on line "
                f"{self._table.index[self.complete.argmin()]}."
            )
        note(f"{path}: {len(self.features):,} rows from columns {_listed(self.names)}")

    def numbers(self, name: str) -> np.ndarray:
        """A column of all rows, with NaN where it is empty."""
        return tables.numbers(
            self._table[tables.named(self._table, [name], self.path)[0]], self.path
        )

    def text(self, name: str) -> np.ndarray:
        """A column of the complete rows, as it was typed."""
        return self._typed[tables.named(self._typed, [name], self.path)[0]].to_numpy(object)[
            self.complete
        ]

    def write(self, path: Path, added: dict[str, np.ndarray]) -> None:
        """Write every row as CSV, with the `added` columns of the complete ones."""
        rows = self._typed.index[self.complete]
        columns = {name: pd.Series(each, rows, dtype=object) for name, each in added.items()}
        tables.write_table(path, self._typed, pd.DataFrame(columns).reindex(self._typed.index))


def _features(table: pd.DataFrame, path: Path) -> list[str]:
    numeric = [name for name, column in table.items() if _is_feature(str(name), column)]
    with suppress(InputError):
        chosen = tables.usual(table, 2 + len(tables.matching(table, ["z"])), False, path)
        if others := [name for name in numeric if name not in chosen]:
            note(f"{path}: {_listed(others)} not used; --columns names the features")
        return chosen
    if not numeric:
        raise InputError(f"{path} has no column of numbers. Its columns: {_listed(table.columns)}.")
    if others := [name or "(no name)" for name in table.columns if name not in numeric]:
        note(f"{path}: {_listed(others)} not used, as text, row numbers or mostly empty")
    return numeric


def _is_feature(name: str, column: pd.Series) -> bool:
    """Whether most cells are numbers, and not those of the rows."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    counting = len(values) > 9 and (np.diff(values) == 1).all() and values[0] % 1 == 0
    named = name.lower() in INDEX_NAMES or re.search(r"[_. ][iI][dD]$|[a-z]I[dD]$", name)
    return not (counting or named) and 2 * np.isfinite(values).sum() > len(values)


def _listed(names: Sequence[str]) -> str:
    if len(names) <= 8:
        return ", ".join(names)
    return f"{', '.join(names[:3])}, …, {names[-1]} ({len(names):,} in all)"
