"""Numbers, in the ways that people spell them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING = frozenset(["", "na", "n/a", "#n/a", "#na", "nan", "null", "none", "<na>", "-", "--", "."])
# Marks between thousands that can mean nothing else.
_GAP = "[ '’\u00a0\u202f\u2009]"


def _pattern(decimal: str, other: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{other}|{_GAP})[0-9]{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][-+−]?[0-9]+)?"


# By its decimal mark, what a number looks like.
SPELLINGS = {".": re.compile(_pattern(r"\.", ",")), ",": re.compile(_pattern(",", r"\."))}


def is_number(cell: str) -> bool:
    """Whether a cell is a number in either spelling."""
    return any(spelling.fullmatch(cell) for spelling in SPELLINGS.values())


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark for none."""
    return cell.lower() not in MISSING and not is_number(cell)


def evidence(cells: Iterable[str]) -> tuple[set[str], dict[str, str]]:
    """The decimal marks that some of `cells` must have, and for each mark a cell such as 1,234."""
    certain, doubtful = set[str](), dict[str, str]()
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark, spelling in SPELLINGS.items() if spelling.fullmatch(cell)]
            if len(marks) == 1:
                certain.add(marks[0])
            elif marks:
                doubtful.setdefault("," if "," in cell else ".", cell)
    return certain, doubtful


def plain(cells: pd.Series, mark: str) -> pd.Series:
    """Cells whose decimal mark is `mark`, as Python spells them."""
    bare = cells.str.replace(f"{_GAP}|[{'.' if mark == ',' else ','}]", "", regex=True)
    return bare.str.replace(",", ".").str.replace("−", "-")


def parsed(cells: pd.Series, mark: str) -> np.ndarray:
    """The cells as numbers, with NaN for any that is none in this spelling."""
    good = cells.str.fullmatch(SPELLINGS[mark].pattern).to_numpy(bool)
    values = np.full(len(cells), np.nan)
    values[good] = plain(cells[good], mark).to_numpy(object).astype(float)
    return values
