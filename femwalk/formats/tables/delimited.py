"""Text as rows of cells, with whatever separator it has."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from femwalk.formats.tables.names import is_coordinate
from femwalk.formats.tables.numbers import is_number

# In the order in which they win a tie. A space stands for any run of blanks.
SEPARATORS = "\t;|, "
# So many rows are enough to tell a table's layout.
SAMPLE = 200

# A line's number, and its cells without the empty ones at its end.
Row = tuple[int, list[str]]


def trimmed(rows: Iterable[tuple[int, Iterable[str]]], whole: bool = False) -> Iterator[Row]:
    """The rows that are not empty, without stray blanks. `whole` ones keep their last cells."""
    for line, given in rows:
        cells = [cell.lstrip("\ufeff").strip() for cell in given]
        while cells and not (any(cells) if whole else cells[-1]):
            cells.pop()
        if cells:
            yield line, cells


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows of a text. Raises `csv.Error` for a quotation mark that is never closed."""
    if spaced := separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # A mark that closes nothing is only seen at the end, where it has swallowed this line.
    reader = csv.reader([*lines, "\x1a"], delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells and "\x1a" in cells[-1]:
            if cells[-1].strip("\x1a\n"):
                raise csv.Error(f"a quotation mark on line {line} is never closed")
            return
        yield from trimmed([(line, _with_units(cells) if spaced else cells)], spaced)
        line = reader.line_num + 1


def _with_units(cells: list[str]) -> list[str]:
    """Names such as "Lat (deg)", which blanks have cut in two, put together again."""
    joined: list[str] = []
    for cell in cells:
        if joined and joined[-1][-1:].isalpha() and re.fullmatch(r"\(\D+\)|\[\D+\]", cell):
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def separator_of(lines: list[str]) -> str:
    """The separator that gives rows of one length, with the most numbers in them."""
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):  # as Excel reads it
        return declared[1]
    lines = lines[: 5 * SAMPLE]
    # In a short table, a footnote would outvote the rows.
    with_digits = [n for n, line in enumerate(lines) if re.search(r"\d", line)]
    lines = lines[: max(with_digits[-1] + 1, 2)] if with_digits else lines

    def sample(separator: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # the sample may end inside a quoted cell
            rows.extend(cells for _, cells in islice(split(lines, separator), SAMPLE))
        return rows

    def merit(separator: str) -> float:
        rows = sample(separator)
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
    headers = {separator: _fitting_header(sample(separator)) for separator in (*present, " ")}
    for separator, header in headers.items():
        if sum(map(is_coordinate, header)) > 1:
            return separator
    merits = {separator: merit(separator) for separator in present}
    spaced = present == [","] and _is_spaced(filled)
    if spaced:
        headed = bool(headers[" "])
        spaced = merit(" ") > merits[","] if headed == bool(headers[","]) else headed
    if not present or spaced or (present == [","] and _one_name(lines)):
        return " " if 2 * sum(len(line.split()) > 1 for line in filled) > len(filled) else "\t"
    best = max(merits.values())
    fitting = [s for s in present if merits[s] >= 0.2 * best and headers[s]]
    return next(s for s in fitting or present if merits[s] >= 0.5 * best or s in fitting)


def _is_broken(cell: str) -> bool:
    """Whether it is what a wrong separator leaves of numbers, as 5;2 is of 1,5;2,5."""
    remains = r"\d *[;\t|] *[-+\d]|^\d+ +[-+]?\d+$|\d,$|\d\.\d+,[-\d]"
    return bool(re.search(remains, cell)) and not is_number(cell)


def _fitting_header(rows: list[list[str]]) -> list[str]:
    """The line above the first with numbers, if it has a word for each of that one's cells."""
    first = next((n for n, cells in enumerate(rows) if sum(map(is_number, cells)) > 1), 0)
    if not first or len(rows[first - 1]) < len(rows[first]):
        return []
    return [] if any(map(is_number, rows[first - 1])) else rows[first - 1]


def _is_spaced(lines: list[str]) -> bool:
    """Whether blanks part the cells, and commas stand only between digits."""
    bare = (re.sub(r'"[^"]*"', "", line) for line in lines[len(lines) // 2 :])
    loose = any(re.search(r"(?<!\d),|,(?!\d)", line) for line in bare)
    return not loose and len(lines[-1].split()) > 1


def _one_name(lines: list[str]) -> bool:
    """Whether the text is one column with decimal commas, under the name x."""
    return is_coordinate(lines[0].strip()) and "," not in lines[0] and lines[1].count(",") == 1
