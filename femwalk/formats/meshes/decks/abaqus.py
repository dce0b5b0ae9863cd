"""Abaqus's and CalculiX's input decks: parts, their instances, sets and surfaces."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from femwalk.errors import InputError, warn
from femwalk.formats.meshes.cells import Block, Contents, Labels
from femwalk.formats.meshes.decks.abaqus_cells import BODILESS, CellType, cell_type
from femwalk.formats.meshes.decks.lines import Line, axes_along, cartesian, lines_of, parsing

REFUSED = (
    "NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY", "IMPERFECTION", "IMPORT", "ADJUST",
    "SYMMETRICMODELGENERATION", "PARAMETERSHAPEVARIATION",
)  # fmt: skip
# A range of labels may run this far beyond those that are defined so far.
AHEAD = 10**7
# These join bodies that share no nodes.
JOINTS = (
    "TIE", "MPC", "CONTACTPAIR", "CONTACT", "EQUATION", "EMBEDDEDELEMENT", "SHELLTOSOLIDCOUPLING",
)  # fmt: skip


class Keyword(NamedTuple):
    """A keyword's `line`, and the entries of its data lines. Names have no blanks or lower case."""

    name: str
    options: dict[str, str]
    line: Line
    rows: list[list[str]]


@dataclass(eq=False)
class Body:
    """A part, an instance, or what is outside both. Its `sets` go by their kind and name.

    A set lists rows of labels, each with its body; in a surface also with the face that is meant.
    """

    name: str = ""
    labels: list[int] = field(default_factory=list)
    points: list[np.ndarray] = field(default_factory=list)
    elements: list[tuple[CellType, np.ndarray]] = field(default_factory=list)
    sets: dict[tuple[str, str], list["Members"]] = field(default_factory=dict)
    motion: list[list[str]] = field(default_factory=list)


class Members(NamedTuple):
    """`body` is None for the one that has the set. `face` is NODE, ALL, FREE, or such as S1."""

    body: Body | None
    labels: np.ndarray
    face: str


def read_abaqus(path: Path) -> Contents:
    """The model that the deck assembles."""
    deck = _Deck()
    for keyword in _keywords(path):
        with parsing(keyword.line, keyword.line.text.split(",")[0].strip()):
            deck.follow(keyword)
    deck.close()
    for remark in deck.remarks:
        warn(f"{path}: {remark}")
    return deck.contents()


def _keyword(line: Line) -> Keyword:
    name, *options = _entries(line.text.lstrip()[1:])
    pairs = (each.partition("=") for each in options)
    given = {_plain(key): value.strip().strip('"') for key, _, value in pairs}
    return Keyword(_plain(name), given, line, [])


def _plain(name: str) -> str:
    return "".join(name.split()).upper()


def _entries(text: str) -> list[str]:
    text = text.strip().rstrip(", \t")
    return re.split(r',(?=(?:[^"]*"[^"]*")*[^"]*$)', text) if '"' in text else text.split(",")


def _keywords(path: Path) -> Iterator[Keyword]:
    def included(line: Line) -> Path | None:
        if not re.match(r"\s*\*\s*include\b", line.text, re.IGNORECASE):
            return None
        return line.beside(_keyword(line).options.get("INPUT", ""), path)

    def significant(path: Path) -> Iterator[Line]:
        lines = lines_of(path, included)
        return (line for line in lines if line.text.lstrip()[:2] not in ("", "**"))

    keyword = None
    for line in significant(path):
        if line.text.lstrip().startswith("*"):
            yield from filter(None, [keyword])
            keyword = _keyword(line)
        elif keyword is None:
            continue
        elif not keyword.rows and re.search(r",\s*$", keyword.line.text) and _goes_on(line):
            keyword = _keyword(keyword.line._replace(text=keyword.line.text + line.text))
        else:
            keyword.rows.append(_entries(line.text))
            continue
        if keyword.name in ("NODE", "ELEMENT") and (name := keyword.options.get("INPUT")):
            keyword.rows.extend(_entries(e.text) for e in significant(line.beside(name, path)))
    yield from filter(None, [keyword])


def _goes_on(line: Line) -> bool:
    """Whether a line has more options. Many programs end a keyword's last line in a comma too."""
    return bool(re.search(r"=|^\s*(generate|internal|unsorted)\b", line.text, re.IGNORECASE))


def _reals(row: list[str], count: int) -> list[float]:
    """So many numbers. A blank is zero."""
    numbers = [float(each.strip().upper().replace("D", "E") or 0) for each in row[:count]]
    return numbers + [0.0] * (count - len(numbers))


class _Deck:
    """What the keywords have defined so far."""

    def __init__(self) -> None:
        self.remarks: dict[str, None] = {}
        self._root = self._body = Body()
        self._parts: dict[str, Body] = {}
        self._instances: dict[str, Body] = {}
        self._spellings: dict[str, str] = {}
        self._surfaces: list[tuple[Body, Keyword]] = []
        self._system = np.zeros(3), np.eye(3)

    def follow(self, keyword: Keyword) -> None:
        name, options, line, rows = keyword
        typed = line.text.split(",")[0].strip()
        if name in REFUSED or (name == "INSTANCE" and "PART" not in options):
            raise line.refusal(typed)
        if name in JOINTS:
            self.remarks[f"{typed} is not followed: only shared nodes join two bodies."] = None
        elif name == "PART":
            self._body = self._parts[options["NAME"].upper()] = Body(options["NAME"])
        elif name == "INSTANCE":
            part = self._parts[options["PART"].upper()]
            own = part.labels[:], part.points[:], part.elements[:], dict(part.sets)
            self._body = Body(options["NAME"], *own, rows)
            self._instances[options["NAME"].upper()] = self._body
            _moved(np.zeros((1, 3)), rows)  # so that a fault in it gets its line
        elif name in ("ENDPART", "ENDINSTANCE"):
            self.close()
        elif name == "SYSTEM":
            self._system = _system(rows)
        elif name == "NODE":
            self._nodes(options, rows)
        elif name == "ELEMENT":
            self._elements(keyword)
        elif name in ("NSET", "ELSET"):
            self._set(keyword)
        elif name == "SURFACE":
            self._surfaces.append((self._body, keyword))

    def close(self) -> None:
        """End a body. Its surfaces may come before the sets that they name."""
        for _, options, line, rows in (each for body, each in self._surfaces if body is self._body):
            with parsing(line, "*SURFACE"):
                self._surface(options, rows)
        self._body, self._system = self._root, (np.zeros(3), np.eye(3))

    def _add(self, kind: str, name: str | None, members: list[Members]) -> None:
        if name:
            key = kind, self._spellings.setdefault(name.upper(), name)
            self._body.sets[key] = self._body.sets.get(key, []) + members

    def _nodes(self, options: dict[str, str], rows: list[list[str]]) -> None:
        labels = [int(row[0]) for row in rows]
        points = np.reshape([_reals(row[1:], 3) for row in rows], (-1, 3))
        if (system := options.get("SYSTEM", "R").upper()) != "R":
            points = cartesian(points, 1, {"C": None, "S": 90 - points[:, 2]}[system])
        self._body.labels.extend(labels)
        self._body.points.append(self._system[0] + points @ self._system[1])
        self._add("NSET", options.get("NSET"), [Members(None, np.array(labels, int), "NODE")])

    def _elements(self, keyword: Keyword) -> None:
        name, records = _plain(keyword.options["TYPE"]), list[list[str]]()
        if re.fullmatch(BODILESS, name):
            self._add("ELSET", keyword.options.get("ELSET"), [])
            return
        if (kind := cell_type(name)) is None or "FILE" in keyword.options:
            raise keyword.line.refusal(f"the element type {name}")
        if "AX" in name:
            self.remarks[f"{name} is axisymmetric, and is read as its plane section."] = None
        width = 1 + len(kind.order)
        for row in keyword.rows:
            if records and len(records[-1]) < width:
                records[-1] += row
            else:
                records.append(row)
        # A beam may have one more node, which only turns its section.
        if odd := [r for r in records if not 0 <= len(r) - width <= (kind.kind == "line")]:
            raise keyword.line.fault(f"element {odd[0][0].strip()} has not {width - 1} nodes.")
        table = np.array([row[:width] for row in records], np.int64).reshape(-1, width)
        self._body.elements.append((kind, table))
        self._add("ELSET", keyword.options.get("ELSET"), [Members(None, table[:, 0], "ALL")])

    def _members(self, kind: str, entries: list[str], body: Body | None) -> list[Members]:
        """What labels and names of sets stand for. Either may have an instance's name before it."""
        face, entries = "NODE" if kind == "NSET" else "ALL", [e.strip() for e in entries]
        found = [Members(body, np.array([e for e in entries if e.isdigit()], np.int64), face)]
        for entry in (e.replace('"', "") for e in entries if e and not e.isdigit()):
            owner, named = body, (n for n in self._instances if entry.upper().startswith(n + "."))
            if instance := max(named, key=len, default=None):
                owner, entry = self._instances[instance], entry[len(instance) + 1 :]
            if entry.isdigit():
                found.append(Members(owner, np.array([int(entry)]), face))
                continue
            sets, key = (owner or self._body).sets, (kind, self._spellings.get(entry.upper(), ""))
            if key not in sets:
                raise ValueError(f"no set is named {entry}")
            found += [each._replace(body=each.body or owner) for each in sets[key]]
        return found

    def _set(self, keyword: Keyword) -> None:
        kind, options, _, rows = keyword
        body = self._instances[options["INSTANCE"].upper()] if "INSTANCE" in options else None
        if kind == "NSET" and "ELSET" in options:
            found = self._members("ELSET", [options["ELSET"]], body)
            members = [self._nodes_of(each) for each in found]
        elif any(option.startswith("GEN") for option in options):
            members, known = [], body or self._body
            labels = [known.labels] if kind == "NSET" else [t[:, 0] for _, t in known.elements]
            last = max((int(np.max(each, initial=0)) for each in labels), default=0)
            for first, stop, step in (map(int, _reals(row, 3)) for row in rows):
                span = np.arange(first, min(stop, max(last, first + AHEAD)) + 1, step or 1)
                members.append(Members(body, span, "NODE" if kind == "NSET" else "ALL"))
        else:
            members = self._members(kind, [entry for row in rows for entry in row], body)
        self._add(kind, options[kind], members)

    def _nodes_of(self, elements: Members) -> Members:
        tables = (table for _, table in (elements.body or self._body).elements)
        nodes = [table[np.isin(table[:, 0], elements.labels), 1:].ravel() for table in tables]
        return Members(elements.body, np.concatenate([np.empty(0, int), *nodes]), "NODE")

    def _surface(self, options: dict[str, str], rows: list[list[str]]) -> None:
        kind, members = _plain(options.get("TYPE", "ELEMENT")), list[Members]()
        if kind not in ("NODE", "ELEMENT") or options.keys() & {"COMBINE", "CROP"}:
            self.remarks[f"the surface {options['NAME']} is of a kind that is not read."] = None
            return
        for first, *rest in rows:
            found = self._members("NSET" if kind == "NODE" else "ELSET", [first], None)
            face = "NODE" if kind == "NODE" else _plain("".join(rest[:1]))
            members += [e._replace(face="FREE" if face in ("", "EDGE") else face) for e in found]
        self._add("SURFACE", options["NAME"], members)

    def contents(self) -> Contents:
        """A set of several instances goes by its own name, and each one's as INSTANCE.NAME."""
        bodies = list((self._instances or self._parts).values())
        named: dict[Body, dict[str, list[Members]]] = defaultdict(lambda: defaultdict(list))
        for body in (self._root, *bodies):
            several = len(bodies) > 1 and body is not self._root
            if several:
                named[body][body.name] += [Members(body, t[:, 0], "ALL") for _, t in body.elements]
            for key, members in body.sets.items():
                hidden = body is not self._root and key in self._root.sets
                names = [key[1]] * (not hidden) + [f"{body.name}.{key[1]}"] * (several or hidden)
                for name in names:
                    for each in members:
                        named[each.body or body][name].append(each)
        points, blocks, groups = [np.empty((0, 3))], list[Block](), defaultdict(list)
        for body in (self._root, *bodies):
            labels, start = Labels(np.array(body.labels, np.int64)), sum(map(len, points))
            points.append(_moved(np.vstack([np.empty((0, 3)), *body.points]), body.motion))
            for kind, table in body.elements:
                nodes = labels.rows(table[:, 1:][:, kind.order])
                blocks += _blocks(kind, table[:, 0], nodes + start * (nodes >= 0), named[body])
            for name, members in named[body].items():
                for each in (each for each in members if each.face == "NODE"):
                    groups[name].append(start + np.setdiff1d(labels.rows(each.labels), -1))
        node_groups = {name: np.concatenate(rows) for name, rows in groups.items()}
        return Contents(np.vstack(points), blocks, {}, node_groups)


def _blocks(
    kind: CellType, labels: np.ndarray, nodes: np.ndarray, named: dict[str, list[Members]]
) -> Iterator[Block]:
    """The elements with their sets, and then the faces that surfaces name."""
    groups: dict[str, np.ndarray] = {}
    faces = []
    for name, members in named.items():
        for face in dict.fromkeys(each.face for each in members if each.face != "NODE"):
            listed = np.concatenate([each.labels for each in members if each.face == face])
            if not len(rows := np.flatnonzero(np.isin(labels, listed))):
                continue
            try:
                sides = kind.sides(face)
            except (ValueError, IndexError):
                raise InputError(
                    f"the surface {name} has {face}, but no {kind.kind} does."
                ) from None
            if sides is None:
                groups[name] = np.union1d(groups.get(name, rows), rows)
            for side in sides or ():
                shape = ("vertex", "line", "triangle", "quad")[len(side) - 1]
                corners, every = nodes[rows][:, [int(c) - 1 for c in side]], np.arange(len(rows))
                faces.append(Block(shape, corners, {}, {name: every}, face == "FREE"))
    yield Block(kind.kind, nodes, {}, groups)
    yield from faces


def _system(rows: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """The origin and axes of *SYSTEM. With two points, z stays as it is."""
    if not rows:
        return np.zeros(3), np.eye(3)
    origin, ahead = np.reshape(_reals(rows[0], 6), (2, 3))
    if not "".join(rows[0][3:]).strip():
        return origin, np.eye(3)
    if rows[1:]:
        return origin, axes_along(ahead - origin, _reals(rows[1], 3) - origin)
    level = (ahead - origin) * [1, 1, 0]
    return origin, axes_along(level, np.cross([0, 0, 1], level))


def _moved(points: np.ndarray, motion: list[list[str]]) -> np.ndarray:
    """An instance is shifted, and then turned by degrees about the line through two points."""
    points = points + _reals(motion[0] if motion else [], 3)
    *ends, degrees = _reals(motion[1] if motion[1:] else [], 7)
    if not degrees:
        return points
    start, axis = np.array(ends[:3]), np.subtract(ends[3:], ends[:3])
    if not axis.any():
        raise ValueError("its axis has no length")
    turn = Rotation.from_rotvec(degrees * axis / np.linalg.norm(axis), degrees=True)
    # Rounded, so that a plane mesh that is turned over stays at z = 0.
    return start + (points - start) @ turn.as_matrix().round(15).T
