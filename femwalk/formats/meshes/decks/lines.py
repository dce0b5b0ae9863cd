"""What decks have in common: lines that know their place, and systems of coordinates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError
from femwalk.files import read_text


class Line(NamedTuple):
    """A line of a file."""

    text: str
    path: Path
    number: int

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.number}: {cause}")

    def refusal(self, keyword: str) -> InputError:
        return self.fault(
            f"{keyword} shapes the mesh, and femwalk does not follow it. Write the deck out again "
            "with plain nodes and elements."
        )

    def beside(self, name: str, main: Path) -> Path:
        """The file that this line names, beside its own or else beside the `main` one."""
        name = name.strip().strip("\"'").replace("\\", "/")
        for path in (self.path.parent / name, main.parent / name):
            if path.is_file():
                return path
        raise self.fault(f"it includes {name}, which is missing.")


def own_lines(path: Path) -> Iterator[Line]:
    """The lines of one file."""
    return (Line(text, path, n) for n, text in enumerate(read_text(path).splitlines(), 1))


def lines_of(
    path: Path,
    included: Callable[[Line], Path | None],
    read: Callable[[Path], Iterator[Line]] = own_lines,
    above: tuple[Path, ...] = (),
) -> Iterator[Line]:
    """The lines of a file, with those of any that a line has `included` in its place."""
    if path.resolve() in above:
        raise InputError(f"{path} includes itself.")
    for line in read(path):
        if other := included(line):
            yield from lines_of(other, included, read, (*above, path.resolve()))
        else:
            yield line


@contextmanager
def parsing(line: Line, what: str) -> Iterator[None]:
    """Name `what` begins at `line`, if a number in it is bad or missing."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        raise line.fault(f"{what} has a bad or missing entry ({error}).") from None


def cartesian(points: np.ndarray, azimuth: int, polar: np.ndarray | None = None) -> np.ndarray:
    """Rows that start with a radius, and have degrees round z in the column `azimuth`.

    With no `polar` angle from z, they are cylindrical.
    """
    radius, height, turn = points[..., 0], points[..., 2], np.radians(points[..., azimuth])
    if polar is not None:
        radius, height = radius * np.sin(np.radians(polar)), radius * np.cos(np.radians(polar))
    return np.stack([radius * np.cos(turn), radius * np.sin(turn), height], axis=-1)


def axes_along(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Unit vectors: along `first`, across it towards `second`, and normal to both."""
    normal = np.cross(first, second)
    if not normal.any():
        raise ValueError("its points lie on a line")
    axes = np.array([first, np.cross(normal, first), normal])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)
