"""Where a table starts among rows of cells, and which of them names its columns."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from femwalk.errors import InputError
from femwalk.formats.tables.delimited import SAMPLE, Row
from femwalk.formats.tables.names import is_coordinate
from femwalk.formats.tables.numbers import is_number, is_text

# The labels of rows that sum a table up, and of those that may stand among them.
TOTALS = r"(?i:(grand |sub ?)?totals?|sum|average|avg\.?|mean):?"
STATISTICS = (
    r"(?i:median|min(imum)?|max(imum)?|count|s[de]|st(d|andard)?\.? ?(dev|err)\w*\.?|std):?"
)
MOST_SUMMARIES = 10


class Layout(NamedTuple):
    """The columns' `names`, the line that the data start on, and the columns that hold numbers."""

    names: list[str]
    headed: bool
    start: int
    numeric: list[int]
    units: Sequence[str] = ()


def layout_of(rows: list[Row], path: Path) -> Layout:
    """The layout of a table that begins with these `rows`."""
    if not rows:
        raise InputError(f"{path} has no rows.")
    if len(rows) > 1 and not any(map(is_number, rows[-1][1])) and any(map(is_number, rows[-2][1])):
        rows = rows[:-1]  # a footnote, perhaps
    body = [cells for _, cells in rows[min(len(rows) // 2, 30) : SAMPLE]]
    width = max(map(len, body))
    columns = [[cells[i] for cells in body if i < len(cells)] for i in range(width)]
    counts = [(sum(map(is_number, cells)), sum(map(is_text, cells))) for cells in columns]
    numeric = [i for i, (numbers, texts) in enumerate(counts) if numbers >= max(texts, 1)]
    first = next((n for n, (_, cells) in enumerate(rows) if _is_data(cells, numeric)), None)
    if first is None:  # with no numbers to go by, the first full row names the columns
        header: int | None = next(n for n, row in enumerate(rows) if len(row[1]) >= width)
    else:
        header = _header(rows[: first + 1], numeric, width)
        if header is None:  # a title may have numbers in it
            later = enumerate(rows[first : first + 4], first)
            header = next((n for n, row in later if sum(map(is_coordinate, row[1])) > 1), None)
        if header is None and (
            _counts_columns(rows[first], body, path) or _are_years(rows[first][1], columns, numeric)
        ):
            header = first
    if header is None:
        start = next(line for line, cells in rows if _may_be_data(cells, numeric, width))
        above = " ".join(cell for line, cells in rows if line < start for cell in cells)
        if sum(map(is_coordinate, re.split(r"[\s,;|]+", above))) > 1 and "#" not in above:
            raise InputError(
                f"{path}: the header does not fit the rows from line {start} on. Are both parted "
                "by the same mark?"
            )
        for _, cells in rows:  # the first rows may be the only ones with labels
            if _is_data(cells, numeric) and all(map(is_text, cells[width:])):
                width = max(width, len(cells))
        return Layout([str(i + 1) for i in range(width)], False, start, numeric)
    line, names = rows[header]
    names = _uncommented(names, width)
    # R writes no name over its row names.
    one_short = len(names) == width - 1 and all(len(cells) == width for cells in body)
    if one_short and _has_row_names(columns[0], names):
        names = ["", *names]
    below = rows[header + 1][1] if header + 1 < len(rows) else []
    units = len(rows) > header + 3 and _are_units(below, numeric)
    return Layout(names, True, (rows[header + 1][0] if units else line) + 1, numeric, below * units)


def is_remark(cells: list[str], layout: Layout) -> bool:
    """Whether a row is a comment, the header again, or a title where numbers belong."""
    numeric, width = layout.numeric, len(layout.names)
    if layout.headed and cells == layout.names:
        return True
    if re.fullmatch(r"#[A-Z/0]+[!?]", cells[0]):  # a spreadsheet's error
        return False
    if cells[0] == "#" or cells[0].startswith("# "):
        return True
    lone = len(cells) == 1 < width and 0 in numeric and is_text(cells[0])
    return (lone and bool(re.search(r"[^\W\d_]{3}|^#", cells[0]))) or (
        cells[0].startswith("#") and is_text(cells[0]) and not _is_data(cells, numeric)
    )


def is_footnote(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row at the table's end has words where numbers belong, and no number."""
    words = any(is_text(cells[i]) for i in numeric if i < len(cells))
    return words and not any(map(is_number, cells))


def summaries(rows: Iterable[Iterable[Any]]) -> int:
    """How many of a table's `rows`, from the last upwards, sum it up or are notes under those.

    If rows further up have such labels too, they are all data.
    """
    texts = [list(map(str, cells)) for cells in rows]
    totals = [n for n, cells in enumerate(texts) if any(re.fullmatch(TOTALS, c) for c in cells)]
    if not totals or totals[-1] >= min(MOST_SUMMARIES, len(texts) - 1):
        return 0
    listed = [any(re.fullmatch(f"{TOTALS}|{STATISTICS}", c) for c in cells) for cells in texts]
    last = listed.index(True)
    if any(is_number(cell) for cells in texts[:last] for cell in cells):
        return 0
    count = next((n for n in range(totals[-1], len(texts)) if not listed[n]), 0)
    return count * (2 * sum(listed[last:count]) > count - last)


def _may_be_data(cells: list[str], numeric: list[int], width: int) -> bool:
    """Whether a row is too like data to be passed over as a title."""
    return _is_data(cells, numeric) or (len(cells) <= width and any(map(is_number, cells)))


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
        if rows[number][1][0].startswith("#") and len(cells) > width and known < 2:
            full = False  # a comment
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


def _are_years(cells: list[str], columns: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row's numbers rise evenly, as years do, each far from all those below it."""
    try:
        names = [float(cells[i]) for i in numeric]
        below = [[float(c.replace(",", ".")) for c in columns[i] if is_number(c)] for i in numeric]
    except (ValueError, IndexError):
        return False
    apart = all(
        len(values) > 4
        and not 3 * min(values) - 2 * max(values) <= name <= 3 * max(values) - 2 * min(values)
        for name, values in zip(names, below, strict=True)
    )
    steps = {round(b - a, 9) for a, b in pairwise(names)}
    named = len(names) > 2 or any(map(is_text, cells))
    return apart and named and len(steps) == 1 and min(steps) > 0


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
    unit = r"\(.*\)|\[.*\]|[kcm]?m|met(er|re)s|ft|° ?[NESW]?|deg(rees?)?([_ ]\w+)?"
    numbers = any(map(is_number, cells))
    units = sum(bool(re.fullmatch(unit, cell)) for cell in own)
    return bool(own) and not numbers and units >= min(2, len(own))
