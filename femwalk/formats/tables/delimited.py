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

    def sample(separator: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # the sample may end inside a quoted cell
            rows.extend(cells for _, cells in islice(split(lines[: 5 * SAMPLE], separator), SAMPLE))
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
    merits = {separator: merit(separator) for separator in present}
    spaced = present == [","] and _is_spaced(filled)
    if spaced and (headed := _fits_header(sample(" "))) == _fits_header(sample(",")):
        spaced = merit(" ") > merits[","]
    elif spaced:
        spaced = headed
    if not present or spaced or (present == [","] and _one_name(lines)):
        return " " if 2 * sum(len(line.split()) > 1 for line in filled) > len(filled) else "\t"
    return next(s for s in present if merits[s] >= 0.5 * max(merits.values()))


def _is_broken(cell: str) -> bool:
    """Whether it is what a wrong separator leaves of numbers, as 5;2 is of 1,5;2,5."""
    return bool(re.search(r"\d *[;\t|] *[-+\d]|^\d+ +[-+]?\d+$|\d,$", cell)) and not is_number(cell)


def _fits_header(rows: list[list[str]]) -> bool:
    """Whether the line above the first with numbers has a word for each of its cells."""
    first = next((n for n, cells in enumerate(rows) if sum(map(is_number, cells)) > 1), 0)
    return (
        first > 0
        and len(rows[first - 1]) >= len(rows[first])
        and not any(map(is_number, rows[first - 1]))
    )


def _is_spaced(lines: list[str]) -> bool:
    """Whether blanks part the cells, and commas stand only between digits."""
    bare = (re.sub(r'"[^"]*"', "", line) for line in lines[len(lines) // 2 :])
    loose = any(re.search(r"(?<!\d),|,(?!\d)", line) for line in bare)
    return not loose and len(lines[-1].split()) > 1


def _one_name(lines: list[str]) -> bool:
    """Whether the text is one column with decimal commas, under the name x."""
    return is_coordinate(lines[0].strip()) and "," not in lines[0] and lines[1].count(",") == 1
