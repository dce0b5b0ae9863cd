"""Where a table starts among rows of cells, and which of them names its columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from femwalk.errors import InputError
from femwalk.formats.tables.names import is_coordinate
from femwalk.formats.tables.numbers import is_number, is_text

# In the order in which they win a tie. A space stands for any run of blanks.
SEPARATORS = "\t;|, "
# So many rows are enough to tell a table's layout.
SAMPLE = 200

# A line's number, and its cells without the empty ones at its end.
Row = tuple[int, list[str]]


class Layout(NamedTuple):
    """The columns' `names`, the line that the data start on, and the columns that hold numbers."""

    names: list[str]
    headed: bool
    start: int
    numeric: list[int]


def trimmed(rows: Iterable[tuple[int, Iterable[str]]]) -> Iterator[Row]:
    """The rows that are not empty, without stray blanks."""
    for line, given in rows:
        cells = [cell.strip() for cell in given]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows of a text. Raises `csv.Error` for a quotation mark that is never closed."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # A mark that closes nothing is only seen at the end, where it has swallowed this line.
    reader = csv.reader([*lines, "\x1a"], delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells and "\x1a" in cells[-1]:
            if cells[-1].strip("\x1a\n"):
                raise csv.Error(f"a quotation mark on line {line} is never closed")
            return
        yield from trimmed([(line, cells)])
        line = reader.line_num + 1


def separator_of(lines: list[str]) -> str:
    """The separator that gives rows of one length, with the most numbers in them."""
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):  # as Excel reads it
        return declared[1]

    def merit(separator: str) -> float:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # the sample may end inside a quoted cell
            rows.extend(cells for _, cells in islice(split(lines[: 5 * SAMPLE], separator), SAMPLE))
        rows = rows[len(rows) // 3 :]
        if not rows:
            return 0
        alike = Counter(map(len, rows)).most_common(1)[0][1] / len(rows)
        cells = [cell for row in rows for cell in row if cell]
        clean = sum(map(is_number, cells)) - sum(map(_is_broken, cells))
        return (0.5 + alike) * (0.05 + max(clean, 0) / len(cells))

    # A separator is on most lines. Only a table of one column has none.
    filled = [line for line in lines[:SAMPLE] if line.strip()]
    filled = filled[len(filled) // 3 :]
    present = [s for s in SEPARATORS[:-1] if 2 * sum(s in line for line in filled) > len(filled)]
    merits = {separator: merit(separator) for separator in present}
    spaced = present == [","] and _is_spaced(filled) and merit(" ") > merits[","]
    if not present or spaced or (present == [","] and _one_name(lines)):
        return " " if 2 * sum(len(line.split()) > 1 for line in filled) > len(filled) else "\t"
    return next(s for s in present if merits[s] >= 0.5 * max(merits.values()))


def _is_broken(cell: str) -> bool:
    """Whether it is what a wrong separator leaves of numbers, as 5;2 is of 1,5;2,5."""
    return bool(re.search(r"\d *[;\t|] *[-+\d]|^\d+ +[-+]?\d+$|\d,$", cell)) and not is_number(cell)


def _is_spaced(lines: list[str]) -> bool:
    """Whether blanks part the cells, and commas stand only between digits."""
    loose = any(re.search(r"(?<!\d),|,(?!\d)", re.sub(r'"[^"]*"', "", line)) for line in lines[1:])
    return not loose and len(lines[-1].split()) > 1


def _one_name(lines: list[str]) -> bool:
    """Whether the text is one column with decimal commas, under the name x."""
    return is_coordinate(lines[0].strip()) and "," not in lines[0] and lines[1].count(",") == 1


def layout_of(rows: list[Row], path: Path) -> Layout:
    """The layout of a table that begins with these `rows`."""
    if not rows:
        raise InputError(f"{path} has no rows.")
    body = [cells for _, cells in rows[min(len(rows) // 2, 30) : SAMPLE]]
    width = max(map(len, body))
    columns = [[cells[i] for cells in body if i < len(cells)] for i in range(width)]
    numeric = [
        i
        for i, cells in enumerate(columns)
        if sum(map(is_number, cells)) > sum(map(is_text, cells))
    ]
    first = next((n for n, (_, cells) in enumerate(rows) if _is_data(cells, numeric)), None)
    if first is None:  # with no numbers to go by, the first full row names the columns
        header: int | None = next(n for n, row in enumerate(rows) if len(row[1]) >= width)
    else:
        header = _header(rows[: first + 1], numeric, width)
        if header is None and _counts_columns(rows[first], body, path):
            header = first
    if header is None:
        start = next(line for line, cells in rows if sum(map(is_number, cells)) > len(numeric) // 3)
        return Layout([str(i + 1) for i in range(width)], False, start, numeric)
    line, names = rows[header]
    names = _uncommented(names, width)
    # R writes no name over its row names.
    if (
        len(names) == width - 1
        and all(len(cells) == width for cells in body)
        and _has_row_names(columns[0], names)
    ):
        names = ["", *names]
    below = rows[header + 1][1] if header + 1 < len(rows) else []
    units = len(rows) > header + 3 and _are_units(below, numeric)
    return Layout(names, True, (rows[header + 1][0] if units else line) + 1, numeric)


def is_remark(cells: list[str], numeric: list[int], width: int) -> bool:
    """Whether a row is a comment, or a title or a footnote where numbers belong."""
    if re.fullmatch(r"#[A-Z/0]+[!?]", cells[0]):  # a spreadsheet's error
        return False
    lone = len(cells) == 1 < width and 0 in numeric and is_text(cells[0])
    return (lone and bool(re.search(r"[^\W\d_]{3}|^#", cells[0]))) or (
        cells[0].startswith("#") and is_text(cells[0]) and not _is_data(cells, numeric)
    )


def is_total(cells: list[str]) -> bool:
    """Whether a last row sums the others up."""
    return any(re.fullmatch(r"(grand )?totals?:?|sum", cell, re.IGNORECASE) for cell in cells)


def _is_data(cells: list[str], numeric: list[int]) -> bool:
    own = [cells[i] for i in numeric if i < len(cells)]
    return 2 * sum(map(is_number, own)) > len(numeric) and not any(map(is_text, own))


def _header(rows: list[Row], numeric: list[int], width: int) -> int | None:
    """Which of the rows down to the first with data names the columns, if any does."""

    def merit(number: int) -> tuple[int, bool, int, int]:
        cells = _uncommented(rows[number][1], width)
        own = [cells[i] for i in numeric if i < len(cells)]
        words = [cell for cell in own if is_text(cell) and re.search(r"[^\W\d_]", cell)]
        known = min(sum(map(is_coordinate, cells)), 2) if len(cells) <= width + 2 else 0
        # Years may name columns, but a row with 1.5 in it is data with a slip of the pen.
        whole = all(cell.isdigit() for cell in own if is_number(cell))
        full = len(cells) >= max(width - 1, min(width, 2), numeric[-1])
        if not (words and whole and (full or known == 2)):
            return (-1, False, 0, 0)
        return known, not _are_units(cells, numeric), -abs(len(cells) - width), number

    best = max(range(len(rows)), key=merit)
    return best if merit(best)[0] >= 0 else None


def _counts_columns(row: Row, body: list[list[str]], path: Path) -> bool:
    """Whether a row is the 0, 1, … that pandas writes over columns with no names."""
    line, cells = row
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) < 2 or numbers != [str(i) for i in range(len(numbers))]:
        return False
    if len(numbers) > 3 or not cells[0]:
        return True
    if len(body) > 2 and not any(cell.isdigit() for cells in body for cell in cells):
        raise InputError(
            f"{path}, line {line}: {', '.join(cells)} may be a header or a point. Put names such "
            "as x and y above it, or in its place."
        )
    return False


def _uncommented(names: list[str], width: int) -> list[str]:
    """Names without the # that NumPy puts before them."""
    if names[0] == "#":
        return names[1:] or names if len(names) > width else names
    return [names[0].removeprefix("#").strip(), *names[1:]]


def _has_row_names(column: list[str], names: list[str]) -> bool:
    counting = all(cell.isdigit() for cell in column) or all(map(is_text, column))
    return counting and len(set(column)) == len(column) > 2 and names[0] != ""


def _are_units(cells: list[str], numeric: list[int]) -> bool:
    own = [cells[i] for i in numeric if i < len(cells) and is_text(cells[i])]
    unit = r"\(.*\)|\[.*\]|[kcm]?m|met(er|re)s|ft|°[NE]?|deg(rees?)?(_\w+)?"
    numbers = any(map(is_number, cells))
    return (
        bool(own)
        and not numbers
        and sum(bool(re.fullmatch(unit, c)) for c in own) >= min(2, len(own))
    )
