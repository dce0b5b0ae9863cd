"""Points from tables."""

import csv
import io
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from femwalk.errors import InputError, warn
from femwalk.formats.files import PathLike, existing, read_text

logger = logging.getLogger(__name__)

ANGLES = (
    ("lon", "long", "lng", "longitude", "decimallongitude"),
    ("lat", "latitude", "decimallatitude"),
)
LENGTHS = (("x", "easting", "east"), ("y", "northing", "north"))
HEIGHTS = ("z", "depth", "height", "elevation", "altitude")


def read_points(
    path: PathLike, dim: int, columns: Sequence[str] | None = None, *, geographic: bool = False
) -> np.ndarray:
    """The `(m, dim)` coordinates in a delimited text file: `columns`, or those with usual names."""
    path = existing(path)
    table = _read_table(path)
    chosen = _named(table, columns, dim, path) if columns else _usual(table, dim, geographic, path)
    points = np.stack([_numbers(table[name], path) for name in chosen], axis=1)
    missing = np.isnan(points).any(axis=1)
    if missing.all():
        raise InputError(f"{path} has no row with {' and '.join(chosen)}.")
    if missing.any():
        warn(
            f"{path}: rows with a coordinate missing are left out: {missing.sum():,} of "
            f"{len(points):,}, the first on line {table.index[missing.argmax()]}."
        )
    logger.info("%s: %s points from columns %s", path, f"{(~missing).sum():,}", ", ".join(chosen))
    return points[~missing]


def _read_table(path: Path) -> pd.DataFrame:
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
    if separator != ",":  # the comma is then free to mark decimals
        table = table.apply(
            lambda column: column.str.replace(
                r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2", regex=True
            )
        )
    if pd.to_numeric(table.iloc[0], errors="coerce").notna().any():
        return table.rename(columns=lambda number: str(number + 1))
    return table.iloc[1:].set_axis(table.iloc[0].tolist(), axis=1)


def _matching(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    return [column for column in table.columns if column.lower() in names]


def _named(table: pd.DataFrame, columns: Sequence[str], dim: int, path: Path) -> list[str]:
    if len(columns) != dim or len(set(columns)) != dim:
        raise InputError(f"the domain needs {dim} different columns; got {', '.join(columns)}.")
    chosen: list[str] = []
    for name in columns:
        found = [c for c in table.columns if c == name] or _matching(table, [name.lower()])
        if len(found) != 1:
            raise InputError(
                f"{path} has {len(found) or 'no'} columns named {name!r}. "
                f"Its columns are: {', '.join(table.columns)}."
            )
        chosen += found
    return chosen


def _usual(table: pd.DataFrame, dim: int, geographic: bool, path: Path) -> list[str]:
    for axes in (ANGLES, LENGTHS) if geographic else (LENGTHS, ANGLES):
        found = [_matching(table, names) for names in (*axes, HEIGHTS)[:dim]]
        if all(len(names) == 1 for names in found):
            return [names[0] for names in found]
    if list(table.columns) == [str(number + 1) for number in range(dim)]:
        return list(table.columns)
    raise InputError(
        f"cannot tell which columns of {path} are the {dim} coordinates. Its columns are: "
        f"{', '.join(table.columns)}. Name them, in order, with --columns."
    )


def _numbers(column: pd.Series, path: Path) -> np.ndarray:
    missing = column.str.lower().isin(["", "na", "n/a", "#n/a", "nan", "null", "none"]).to_numpy()
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~np.isfinite(values) & ~missing
    if bad.any():
        row = bad.argmax()
        raise InputError(
            f"{path}, line {column.index[row]}, column {column.name}: "
            f"{column.iloc[row]!r} is not a number."
        )
    return values
