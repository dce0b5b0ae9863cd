"""Gmsh's files of version 2, as text or binary: the version that femwalk and most programs write.

gmsh itself reads the others. In this one it would give a group to all the cells of an entity,
where each cell states its own; and meshio gives values by position, and not by tag.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from meshio.gmsh import gmsh_to_meshio_type

from femwalk.errors import warn
from femwalk.formats.meshes.cells import KINDS, Block, Contents, Labels

INT, REAL = "<i4", "<f8"
# Rows that are compared at once, in looking for a change of kind.
WINDOW = 4096

# Cells of one kind: Gmsh's number for it, their tags, their nodes' tags, and each group's rows.
Run = tuple[int, np.ndarray, np.ndarray, dict[int, np.ndarray]]
# Tags, and a value for each.
Tagged = tuple[np.ndarray, np.ndarray]


class _Section:
    """The numbers of one section, in turn."""

    def __init__(self, body: bytes, binary: bool) -> None:
        self.body, self.binary, self._at = body, binary, 0
        self._numbers: np.ndarray | None = None

    def line(self) -> str:
        """The next line of text. Those come before the numbers."""
        line, _, self.body = self.body.partition(b"\n")
        return line.decode(errors="replace").strip()

    def rows(self, count: Any, *fields: tuple[str, int]) -> list[np.ndarray]:
        """`count` records, as an array `(count, width)` for each field's type and width."""
        count = int(count)
        if self.binary:
            record = np.dtype([(str(n), kind, (width,)) for n, (kind, width) in enumerate(fields)])
            table = np.frombuffer(self.body, record, count, self._at)
            self._at += table.nbytes
            parts = [table[str(n)] for n in range(len(fields))]
        else:
            if self._numbers is None:
                self._numbers = np.array(self.body.split(), float)
            ends = np.cumsum([width for _, width in fields])
            table = self._numbers[self._at : self._at + count * ends[-1]].reshape(count, ends[-1])
            self._at += table.size
            parts = np.split(table, ends[:-1], axis=1)
        types = [float if kind == REAL else np.int64 for kind, _ in fields]
        return list(map(np.ndarray.astype, parts, types))

    def integers(self) -> np.ndarray:
        """All that is left, as whole numbers."""
        if self.binary:
            return np.frombuffer(self.body, INT, len(self.body) // 4).astype(np.int64)
        return np.array(self.body.split(), np.int64)


def _sections(data: bytes) -> Iterator[tuple[str, bytes]]:
    at = 0
    while start := re.compile(rb"\$(\w+)[ \t]*\r?\n").search(data, at):
        at = data.find(b"$End" + start[1], start.end())
        if at < 0:
            raise ValueError(f"${start[1].decode()} has no end")
        yield start[1].decode(), data[start.end() : at]
        at += len(start[1]) + 4


def read_msh(data: bytes, name: str) -> Contents:
    """The nodes and cells in the file's order, with their groups and their fields."""
    sections = defaultdict(list)
    for title, body in _sections(data):
        sections[title].append(body)
    if not (sections["Nodes"] and sections["Elements"]):
        raise ValueError("no $Nodes or $Elements")
    binary = sections["MeshFormat"][0].split()[1]

    def opened(title: str) -> list[_Section]:
        return [_Section(body, binary == b"1") for body in sections[title]]

    nodes, elements = opened("Nodes")[0], opened("Elements")[0]
    column, points = nodes.rows(nodes.line(), (INT, 1), (REAL, 3))
    text = b"".join(sections["PhysicalNames"]).decode(errors="replace")
    names = {(int(d), int(t)): n for d, t, n in re.findall(r'(\d+) +(\d+) +"(.*)"', text)}
    fields = _fields(opened("NodeData")), _fields(opened("ElementData"))
    runs, partitions = _elements(elements)
    if len(partitions) == 1:
        warn(f"{name} has only the partition {min(partitions)} of its mesh. Save all in one file.")
    return by_tags(column[:, 0], points, runs, names, *fields)


def by_tags(
    tags: np.ndarray,
    points: np.ndarray,
    runs: Iterable[Run],
    names: dict[tuple[int, int], str],
    node_data: dict[str, Tagged],
    cell_data: dict[str, Tagged],
) -> Contents:
    """A mesh in which all goes by Gmsh's tags. The `names` of groups go by dimension and tag."""
    nodes, blocks = Labels(tags), []
    lookups = {name: _lookup(*each) for name, each in cell_data.items()}
    for kind, element_tags, corners, groups in runs:
        values = {name: lookup(element_tags) for name, lookup in lookups.items()}
        block = Block(gmsh_to_meshio_type[kind], nodes.rows(corners), values, {})
        for tag, rows in groups.items():
            block.groups[names.get((block.dim, tag)) or str(tag)] = rows
        blocks.append(block)
    at_nodes = {name: _lookup(*each)(tags) for name, each in node_data.items()}
    return Contents(points, blocks, at_nodes, {})


def _lookup(tags: np.ndarray, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The values at given tags, or NaN."""
    labels, padded = Labels(tags), np.r_[values, np.full_like(values[:1], np.nan)]
    return lambda wanted: padded[labels.rows(wanted)]


def _width(kind: int) -> int:
    """The nodes of a cell. meshio's name ends in their number, unless they are the corners."""
    name = gmsh_to_meshio_type[kind]
    return int(re.sub(r"\D", "", name) or str(KINDS[name][1]))


def _elements(section: _Section) -> tuple[list[Run], set[int]]:
    """The cells, and the partitions that they are in.

    A row of text is: tag, kind, number of labels, labels, nodes.

    In binary, kind, count and number of labels head a group of rows, often of just one.
    """
    left, numbers, at = int(section.line()), section.integers(), 0
    runs, partitions = list[Run](), set[int]()
    while left:
        kind, count, labels = numbers[at : at + 3].tolist()
        kind, count = (kind, count) if section.binary else (count, 1)
        same = [0, 1, 2] if section.binary else [1, 2]
        lead, tag = (4, 3) if section.binary else (3, 0)
        if count > 1:
            at, lead, tag, same = at + 3, 1, 0, []
        width = lead + labels + _width(kind)
        count = count if count > 1 else max(1, min(left, WINDOW, (len(numbers) - at) // width))
        rows = numbers[at : at + count * width].reshape(count, width)
        alike = (rows[:, same] == rows[0, same]).all(axis=1)
        rows = rows[: len(rows) if alike.all() else alike.argmin()]
        at, left = at + rows.size, left - len(rows)
        physical = rows[:, lead] * (labels > 0)
        groups = {g: np.flatnonzero(physical == g) for g in np.unique(physical).tolist() if g > 0}
        runs.append((kind, rows[:, tag], rows[:, lead + labels :], groups))
        if labels > 3:  # group, entity, number of partitions, and the first of those
            partitions.update(np.unique(rows[rows[:, lead + 2] > 0, lead + 3]).tolist())
    return runs, partitions


def _fields(sections: list[_Section]) -> dict[str, Tagged]:
    """The scalars and vectors, and femwalk's metric. Of a series, the last step."""
    fields, steps = dict[str, Tagged](), dict[str, str]()
    for section in sections:
        words, _, numbers = ([section.line() for _ in range(int(section.line()))] for _ in range(3))
        name, width, count = words[0].strip('"'), int(numbers[1]), int(numbers[2])
        if count and (width in (1, 3) or name.startswith("femwalk:")):
            tags, values = section.rows(count, (INT, 1), (REAL, width))
            found = tags[:, 0], values[:, 0] if width == 1 else values
            if steps.get(name) == numbers[0]:  # another partition's share
                found = np.r_[fields[name][0], found[0]], np.r_[fields[name][1], found[1]]
            fields[name], steps[name] = found, numbers[0]
    return fields
