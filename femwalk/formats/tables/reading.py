"""A table from a file of any kind."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from femwalk.errors import InputError, note, warn
from femwalk.files import PathLike, encoding_of, existing, read_text
from femwalk.formats.tables import binary
from femwalk.formats.tables.delimited import SAMPLE, Row, separator_of, split, trimmed
from femwalk.formats.tables.layout import Layout, is_footnote, is_remark, layout_of, summaries
from femwalk.formats.tables.table import Table, unsaved_formula

# Text of more bytes than this is read in chunks of so many cells, where only numbers are wanted.
LARGE, CHUNK_CELLS = 1 << 23, 1 << 21
HEAD_LINES = 5 * SAMPLE
# A further line of numbers, in a cell.
SWALLOWED = re.compile(r"\n.*\d[,;\t|] *-?\d")


class Reading(NamedTuple):
    """What a user may have to say of a file: its `sheet` or layer, and its `decimal` mark."""

    sheet: str | None = None
    decimal: str | None = None


def read_table(path: PathLike, how: Reading) -> Table:
    path = existing(path)
    kind = path.suffix.lower()
    if how.sheet is not None and kind not in (*binary.WORKBOOKS, ".gpkg"):
        raise InputError(f"{path} has no sheets, so --sheet does not apply.")
    if kind in binary.WORKBOOKS:
        return _from_workbook(path, how)
    if kind in binary.PARQUET:
        parts = list(binary.parquet_parts(path))
        return replace(parts[0], cells=pd.concat(part.cells for part in parts), decimal=how.decimal)
    if kind in binary.POINTS:
        return replace(binary.read_features(path, how.sheet), decimal=how.decimal)
    if kind == ".npy":
        return binary.read_array(path)
    if kind in binary.UNREAD:
        raise InputError(f"cannot read {path} as a table. Save it as .xlsx, .csv or .parquet.")
    return _from_lines(path, list(io.StringIO(read_text(path), newline=None)), how)[0]


def table_parts(path: PathLike, how: Reading) -> Iterator[Table]:
    """A table in runs of rows. In a large file, cells that are plain numbers come as numbers."""
    path = existing(path)
    kind = path.suffix.lower()
    others = (*binary.WORKBOOKS, *binary.POINTS, *binary.UNREAD, ".npy")
    if kind in binary.PARQUET and how.sheet is None:
        yield from (replace(part, decimal=how.decimal) for part in binary.parquet_parts(path))
    elif kind in others or how.sheet is not None or path.stat().st_size < LARGE:
        yield read_table(path, how)
    else:
        yield from _text_parts(path, how)


def _from_workbook(path: Path, how: Reading) -> Table:
    rows, formulas = binary.workbook_rows(path, how.sheet)
    try:
        table = _from_rows(path, rows, how, unit="row")[0]
    except InputError:
        if formulas:
            raise unsaved_formula(path, *formulas[0]) from None
        raise
    if not formulas:
        return table
    passed, unsaved = {line for line, cells in rows if summaries([cells, []])}, {}
    for row, column in reversed(formulas):
        if row not in passed and column <= len(table.columns):
            unsaved[table.columns[column - 1]] = row, column
    return replace(table, unsaved=unsaved)


def _from_lines(path: Path, lines: list[str], how: Reading) -> tuple[Table, Layout, str]:
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} has no rows.")
    separator = separator_of(lines)
    likely = "," if separator == ";" else None
    try:
        rows = split(lines, separator)
        return *_from_rows(path, rows, how, separator == " ", likely=likely), separator
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from None


def _from_rows(
    path: Path, given: Iterable[Row], how: Reading, spaced: bool = False, **more: Any
) -> tuple[Table, Layout]:
    rows, unit = list(given), more.get("unit", "line")
    layout = layout_of(rows[:SAMPLE], path)
    names, lines, kept, skipped = layout.names, [], [], -layout.headed
    while rows[-1][0] > layout.start and is_footnote(rows[-1][1], layout.numeric):
        skipped += bool(rows.pop())
    # Between blanks, an empty cell leaves no trace. Only last cells of text can safely be missing.
    widest = max((len(cells) for line, cells in rows if line >= layout.start), default=0)
    fewest = spaced * (max(layout.numeric, default=0) + 1 if widest >= len(names) else len(names))
    for line, cells in rows:
        if line < layout.start or is_remark(cells, layout):
            skipped += 1
            continue
        if not fewest <= len(cells) <= len(names):
            raise InputError(
                f"{path}, {unit} {line}: {len(cells)} cells, where the table has {len(names)} "
                "columns. Is a name or a cell missing, or has one the separator in it?"
            )
        if any("\n" in cell and SWALLOWED.search(cell) for cell in cells):
            warn(f'{path}, {unit} {line}: a quoted cell seems to hold rows. Is a " stray?')
        lines.append(line)
        kept.append(cells + [""] * (len(names) - len(cells)))
    if not kept:
        raise InputError(f"{path} has no rows under its header.")
    frame = pd.DataFrame(kept, lines, names, str)
    if len(kept) > 2:
        frame = _without_totals(frame, f"{path}, {unit}")
    if skipped:
        note(f"{path}: {skipped:,} {unit}{'s' * (skipped > 1)} of titles or remarks passed over")
    units = dict(zip(names, layout.units, strict=False))
    return Table(path, frame, layout.headed, decimal=how.decimal, units=units, **more), layout


def _text_parts(path: Path, how: Reading) -> Iterator[Table]:
    """The head is read with all care, and sets the layout for pandas to read the rest by."""
    with path.open(encoding=encoding_of(path), errors="replace") as file:
        lines = list(islice(file, HEAD_LINES))
        while "".join(lines).count('"') % 2 and len(lines) < 2 * HEAD_LINES:
            lines.append(file.readline())
        head, layout, separator = _from_lines(path, lines, how)
        yield head
        width, mark = len(layout.names), head.decimal or head.usual_mark or "."
        try:
            for cells in pd.read_csv(
                file, sep=r"\s+" if separator == " " else separator, header=None,
                names=range(width + 1), index_col=False, decimal="." if separator == mark else mark,
                chunksize=max(CHUNK_CELLS // width, 1), skip_blank_lines=False,
                skipinitialspace=True, low_memory=False, keep_default_na=separator != " ",
                na_values=[""],
            ):  # fmt: skip
                cells.index += len(lines) + 1
                if (over := cells.pop(width).dropna()).size:
                    raise InputError(f"{path}, line {over.index[0]}: more than {width} cells.")
                cells = cells.dropna(how="all")
                short = cells.index[cells[max(layout.numeric, default=0)].isna()]
                cells = _without_remarks(binary.typed(cells).set_axis(layout.names, axis=1), layout)
                if separator == " " and len(short := short.intersection(cells.index)):
                    raise InputError(f"{path}, line {short[0]}: fewer than {width} cells.")
                yield head.with_rows(_without_totals(cells, f"{path}, line", head.cells))
        except pd.errors.EmptyDataError:
            return
        except pd.errors.ParserError as error:
            place = f"{path}, counting from line {len(lines) + 1}"
            raise InputError(f"{place}: {str(error).strip()}") from None


def _without_totals(cells: pd.DataFrame, where: str, *earlier: pd.DataFrame) -> pd.DataFrame:
    """The rows less any last ones that sum them up."""
    rows = (row for part in (cells, *earlier) for row in part.tail(SAMPLE).to_numpy()[::-1])
    count = min(summaries(rows), len(cells))
    for line in cells.index[len(cells) - count :]:
        warn(f"{where} {line} is left out, as a row of totals.")
    return cells.iloc[: len(cells) - count]


def _without_remarks(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A chunk less its comments and repeated headers, which can only be where there is text."""
    first = cells.iloc[:, 0]
    if first.dtype.kind == "f":
        return cells
    start = r"#|[^\W\d_]" if 0 in layout.numeric else "#"
    suspects = np.flatnonzero(first.str.match(start) | (first == layout.names[0]))[:HEAD_LINES]
    rows = trimmed((n, ["" if c != c else str(c) for c in cells.iloc[n]]) for n in suspects)
    return cells.drop(cells.index[[n for n, row in rows if is_remark(row, layout)]])
