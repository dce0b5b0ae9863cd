"""Points from tables."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from femwalk.errors import InputError, note, warn
from femwalk.formats.files import PathLike, existing, read_text

ANGLES = (
    ("lon", "long", "lng", "longitude", "decimallongitude"),
    ("lat", "latitude", "decimallatitude"),
)
LENGTHS = (("x", "easting", "east"), ("y", "northing", "north"))
HEIGHTS = ("z", "depth", "height", "elevation", "altitude")


class Points(NamedTuple):
    """`angular` says that the first two columns are named as a longitude and a latitude."""

    coordinates: np.ndarray
    weights: np.ndarray | None
    angular: bool


def read_points(
    path: PathLike,
    dim: int | None,
    columns: Sequence[str] | None = None,
    *,
    weights: str | None = None,
    geographic: bool = False,
) -> Points:
    """The points in a delimited text file: its `columns`, or those with the usual names.

    With no `dim`, there are as many coordinates as `columns`; or two, and a third if it is named z.
    """
    path = existing(path)
    table = read_table(path)
    if dim is None:
        plain = len(table.columns) if table.columns[0] == "1" else 2 + len(matching(table, ["z"]))
        dim = min(len(columns) if columns else plain, 3)
    if columns and (len(columns) != dim or len(set(columns)) != dim):
        raise InputError(f"the domain needs {dim} different columns; got {', '.join(columns)}.")
    chosen = named(table, columns, path) if columns else usual(table, dim, geographic, path)
    wanted = chosen + named(table, [weights] if weights else [], path)
    values = np.stack([numbers(table[name], path) for name in wanted], axis=1)
    missing = np.isnan(values).any(axis=1)
    if missing.all():
        raise InputError(f"{path} has no row with {' and '.join(wanted)}.")
    if missing.any():
        warn(
            f"{path}: rows with no {' or '.join(wanted)} are left out: {missing.sum():,} of "
            f"{len(values):,}, the first on line {table.index[missing.argmax()]}."
        )
    note(f"{path}: {(~missing).sum():,} points from columns {', '.join(chosen)}")
    found = values[~missing]
    return Points(found[:, :dim], found[:, dim] if weights else None, are_angles(chosen))


def are_angles(names: Sequence[str]) -> bool:
    """Whether the first two columns are named as a longitude and a latitude."""
    return len(names) > 1 and names[0].lower() in ANGLES[0] and names[1].lower() in ANGLES[1]


class Stations:
    """A table of places, to be written back with values in more columns."""

    def __init__(
        self, path: PathLike, dim: int, columns: Sequence[str] | None, geographic: bool
    ) -> None:
        path = existing(path)
        self._table = read_table(path, as_typed=True)
        table = read_table(path)
        present = columns and all(matching(table, [name.lower()]) for name in columns)
        chosen = (
            named(table, columns, path)
            if columns and present
            else usual(table, dim, geographic, path)
        )
        self.points = np.stack([numbers(table[name], path) for name in chosen], axis=1)
        note(f"{path}: {len(self.points):,} stations from columns {', '.join(chosen)}")

    def write(self, path: Path, values: dict[str, np.ndarray]) -> None:
        """Write the rows as CSV, with `values` in more columns."""
        write_table(path, self._table, pd.DataFrame(values, self._table.index))


def write_table(path: Path, given: pd.DataFrame, added: pd.DataFrame) -> None:
    """Write both as CSV. Text that a spreadsheet would run gets an apostrophe."""

    def inert(text: Any) -> Any:
        runs = isinstance(text, str) and re.match(r"[=@]|[-+](?![\d.,]+([eE][-+]?\d+)?$).", text)
        return "'" + text if runs else text

    def unused(name: str) -> str:
        free = next(n for n in chain([name], (f"{name}_{i}" for i in count(2))) if n not in given)
        if free != name:
            warn(f"the table has a column {name!r} already, so the new one is {free!r}.")
        return free

    table = pd.concat([given, added.rename(columns=unused)], axis=1)
    table.apply(lambda column: pd.Series(map(inert, column), column.index, object)).rename(
        columns=inert
    ).to_csv(path, index=False)


def station_table(
    given: Any, coordinates: dict[str, np.ndarray], values: dict[str, np.ndarray]
) -> pd.DataFrame:
    """The `given` data frame, or else one of `coordinates`, with `values` in further columns."""
    table = given if isinstance(given, pd.DataFrame) else pd.DataFrame(coordinates)
    return pd.concat([table, pd.DataFrame(values, index=table.index)], axis=1)


def read_classes(path: PathLike) -> dict[str, float]:
    """A table of two columns: a class or a region's name, and its value."""
    path = existing(path)
    table = read_table(path)
    if table.shape[1] != 2 or table.iloc[:, 0].duplicated().any():
        raise InputError(f"{path} must have two columns: each class, once, and its value.")
    return dict(zip(table.iloc[:, 0], numbers(table.iloc[:, 1], path).tolist(), strict=True))


def read_table(path: Path, as_typed: bool = False) -> pd.DataFrame:
    """The cells as text, indexed by line number. With no header, the columns are 1, 2, …"""
    text = read_text(path)
    body = text.lstrip("\r\n\t ")
    header = body[:65536].splitlines()[0] if body else ""
    separator = next((mark for mark in "\t;," if mark in re.sub(r'"[^"]*"', "", header)), r"\s+")
    skipped = len(text[: len(text) - len(body)].splitlines(keepends=True))
    skipped -= bool(skipped) and text[len(text) - len(body) - 1] not in "\r\n"
    try:
        table = pd.read_csv(
            io.StringIO(text, newline=None),
            sep=separator,
            header=None,
            dtype=str,
            skiprows=skipped,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError, csv.Error) as error:
        raise InputError(f"{path} is not a table with a header: {str(error).strip()}") from None
    table.index += skipped + 1
    table = table.fillna("").apply(lambda column: column.str.strip())
    table = table[(table != "").any(axis=1)]
    if table.empty:
        raise InputError(f"{path} has no rows.")
    if separator != "," and not as_typed:  # the comma is then free to mark decimals
        table = table.apply(
            lambda column: column.str.replace(
                r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True
            )
        )
    if pd.to_numeric(table.iloc[0].str.replace(",", "."), errors="coerce").notna().any():
        return table.rename(columns=lambda number: str(number + 1))
    return table.iloc[1:].set_axis(table.iloc[0].tolist(), axis=1)


def matching(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The columns with any of these `names`, which are in lower case."""
    return [column for column in table.columns if column.lower() in names]


def named(table: pd.DataFrame, columns: Sequence[str], path: Path) -> list[str]:
    """The one column that each name means, in any letter case."""
    chosen: list[str] = []
    for name in columns:
        found = [c for c in table.columns if c == name] or matching(table, [name.lower()])
        if len(found) != 1:
            raise InputError(
                f"{path} has {len(found) or 'no'} columns named {name!r}. "
                f"Its columns are: {', '.join(table.columns)}."
            )
        chosen += found
    return chosen


def usual(table: pd.DataFrame, dim: int, geographic: bool, path: Path) -> list[str]:
    """The columns whose names are usual for coordinates."""
    for axes in (ANGLES, LENGTHS) if geographic else (LENGTHS, ANGLES):
        found = [matching(table, names) for names in (*axes, HEIGHTS)[:dim]]
        if all(len(names) == 1 for names in found):
            return [names[0] for names in found]
    if list(table.columns) == [str(number + 1) for number in range(dim)]:
        return list(table.columns)
    raise InputError(
        f"cannot tell which columns of {path} are the {dim} coordinates. Its columns are: "
        f"{', '.join(table.columns)}. Name them, in order, with --columns."
    )


def are_missing(column: pd.Series) -> np.ndarray:
    """Which cells stand for no number."""
    return column.str.lower().isin(["", "na", "n/a", "#n/a", "nan", "null", "none"]).to_numpy()


def numbers(column: pd.Series, path: Path) -> np.ndarray:
    """The cells as numbers, with NaN for those that are missing."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~np.isfinite(values) & ~are_missing(column)
    if bad.any():
        row = bad.argmax()
        raise InputError(
            f"{path}, line {column.index[row]}, column {column.name}: "
            f"{column.iloc[row]!r} is not a number."
        )
    return values
