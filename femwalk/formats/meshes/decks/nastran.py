"""Nastran's bulk data, in small, large or free fields."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError, warn
from femwalk.formats.meshes.cells import KINDS, SECOND_ORDER, Block, Contents, Labels
from femwalk.formats.meshes.decks.lines import (
    Line,
    axes_along,
    cartesian,
    lines_of,
    own_lines,
    parsing,
)

_NAMES = {
    "line": "CBAR CBEAM CBEAM3 CBEND CROD CONROD CTUBE CBUSH CBUSH1D CGAP",
    "triangle": "CTRIA3 CTRIA6 CTRIAR CTRIAX CTRIAX6 CTRAX3 CTRAX6 CPLSTN3 CPLSTN6 CPLSTS3 CPLSTS6",
    "quad": "CQUAD CQUAD4 CQUAD8 CQUAD9 CQUADR CQUADX CQUADX4 CQUADX8 CSHEAR CPLSTN4 CPLSTN8 "
    "CPLSTS4 CPLSTS8",
    "tetra": "CTETRA", "pyramid": "CPYRAM CPYRA", "wedge": "CPENTA", "hexahedron": "CHEXA",
}  # fmt: skip
ELEMENTS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# The fields of the corners, where they are not the first after the element's and its property's.
CORNERS = {"CONROD": [1, 2], "CTRIAX6": [2, 4, 6]}
CURVED = ("CTRIA6", "CQUAD8", "CTETRA", "CPYRAM", "CPYRA", "CPENTA", "CHEXA")
# Elements that are not known, and cards that make or move nodes.
REFUSED = (
    r"C(?:HEX|PENT|TETR|TRI|QUAD|QDMEM|TRMEM|TRAPRG|WEDGE|PYR|IHEX|CONEAX|AXIF|IF[HPQ]).*"
    r"|CORD3.|EGRID|GRID[BFGSU]|RINGAX|SE(?:BULK|LOC|MPLN)|CSUPER|INST(?:NCE)?|RELOC|BEGIN|=.*"
)
# These join bodies that share no nodes.
JOINTS = ("RBE2", "RBE3", "RBAR", "MPC", "BGSET", "BCTSET", "BCONECT", "BCTABLE", "CWELD", "TIE")


class Card(NamedTuple):
    """A card's `fields`, with those of its continuations."""

    name: str
    fields: list[str]
    line: Line


def read_nastran(path: Path) -> Contents:
    """The nodes in the basic system, and the elements by property and by SET3."""
    cards = defaultdict(list)
    for card in _cards(path):
        if card.name not in ELEMENTS and re.fullmatch(REFUSED, card.name):
            raise card.line.refusal(card.line.text.strip()[:24].split(",")[0])
        kind = "element" if card.name in ELEMENTS else card.name
        if kind in ("element", "GRID") and any(f[:1] in ("=", "*") for f in card.fields):
            raise card.line.refusal(f"replication of {card.name}")
        cards[kind].append(card)
    if joints := [name for name in JOINTS if name in cards]:
        warn(f"{path}: {', '.join(joints)} is not followed: only shared nodes join two bodies.")
    if any(re.search("AX|QUADX", card.name) for card in cards["element"]):
        warn(f"{path}: its elements are axisymmetric, and are read as their plane section.")
    nodes, sets = _Nodes(cards), _sets(cards["SET3"])
    blocks = [_block(*each, nodes.lookup, sets["ELEM"]) for each in _runs(cards["element"])]
    groups = {
        name: np.flatnonzero(_in(nodes.labels, spans)) for name, spans in sets["GRID"].items()
    }
    return Contents(nodes.placed(np.arange(len(nodes.labels))), blocks, {}, groups)


def _whole_lines(path: Path) -> Iterator[Line]:
    """The lines of one file. The name of an included one may run over several."""
    lines = own_lines(path)
    for line in lines:
        while re.fullmatch(r"(?i)\s*INCLUDE\s+('[^']*|\"[^\"]*)", line.text):
            rest = next((each.text for each in lines), "'\"")
            line = line._replace(text=line.text.rstrip() + rest.strip())
        yield line


def _cards(path: Path) -> Iterator[Card]:
    def included(line: Line) -> Path | None:
        found = re.match(r"""\s*INCLUDE\s+('[^']*'|"[^"]*"|\S+)""", line.text, re.IGNORECASE)
        return line.beside(found[1], path) if found else None

    lines = list(lines_of(path, included, _whole_lines))
    starts = (n for n, line in enumerate(lines, 1) if re.match(r"(?i)\s*BEGIN\s+BULK", line.text))
    start, card, awaited = next(starts, 0), None, ""
    section = False
    for line in lines[start:]:
        text = line.text.partition("$")[0].expandtabs().rstrip().upper()
        if edge := re.match(r"(BEGIN|END)[ ,]+HYPRBEAM", text):  # OptiStruct's sections of beams
            section = edge[1] == "BEGIN"
        if edge or section or not text or text.startswith(("#", "//")):
            continue
        free = "," in text[:72]
        head = (text.partition(",")[0] if free else text[:8]).strip()
        if head.startswith("ENDDATA"):
            break
        count = 4 if "*" in head else 8
        spans = (text[at : at + 64 // count] for at in range(8, 72, 64 // count))
        fields = [each.strip() for each in (text.split(",")[1:] if free else [*spans, text[72:80]])]
        marked = len(fields) == count + 1 and not (free and fields[-1][:1] not in ("", "+", "*"))
        marker = fields.pop()[1:] if marked else ""
        fields += [""] * (-len(fields) % count)
        if card and head[:1] in ("", "+", "*"):
            if awaited and head[1:] and head[1:].strip() != awaited.strip():
                raise line.fault(
                    f"the continuation {head} does not follow its card. Move it there."
                )
            card.fields.extend(fields)
        else:
            yield from filter(None, [card])
            card = Card(head.rstrip("* ").split()[0] if head.strip("*") else "", fields, line)
        awaited = marker
    else:
        if start:
            raise InputError(f"{path} is cut off: its bulk data has no ENDDATA.")
    yield from filter(None, [card])


def _real(text: str) -> float:
    """A blank is zero, and an exponent needs no letter: 1.5-3."""
    return float(re.sub(r"(?<=[\d.])D?(?=[-+])|D", "E", text.replace(" ", "")) or 0)


class _Nodes:
    """The GRID cards, and the coordinate systems that they are given in."""

    def __init__(self, cards: dict[str, list[Card]]) -> None:
        usual = next((card.fields[1] for card in cards["GRDSET"]), "")
        rows, self._cards, self._open = [], dict[int, Card](), set[int]()
        for _, fields, line in cards["GRID"]:
            with parsing(line, "GRID"):
                x, y, z = map(_real, fields[2:5])
                rows.append((int(fields[0]), int(fields[1] or usual or 0), x, y, z))
        table = np.reshape(rows, (-1, 5))
        self.labels, self._systems = table[:, :2].T.astype(np.int64)
        self.lookup = Labels(self.labels)
        self._points, self._lines = table[:, 2:], [card.line for card in cards["GRID"]]
        for card in (
            card for name in cards if re.fullmatch("CORD[12].", name) for card in cards[name]
        ):
            with parsing(card.line, card.name):
                self._cards[int(card.fields[0])] = card
                if card.name[4] == "1" and "".join(card.fields[4:5]):  # which can define two
                    self._cards[int(card.fields[4])] = card._replace(fields=card.fields[4:])

    def placed(self, rows: np.ndarray) -> np.ndarray:
        """These nodes in the basic system."""
        points = self._points[rows]
        for system in np.unique(self._systems[rows]).tolist():
            own = self._systems[rows] == system
            points[own] = self._basic(points[own], system, self._lines[rows[own.argmax()]])
        return points

    def _basic(self, points: np.ndarray, system: int, user: Line) -> np.ndarray:
        if not system:
            return points
        if system not in self._cards or system in self._open:
            raise user.fault(f"the coordinate system {system} is not defined, or by itself.")
        name, fields, line = self._cards[system]
        self._open.add(system)
        with parsing(line, name):
            if name[4] == "2":
                given = np.reshape(list(map(_real, fields[2:11])), (3, 3))
                origin, up, ahead = self._basic(given, int(fields[1] or 0), line)
            else:
                rows = self.lookup.rows(np.array(fields[1:4], np.int64))
                origin, up, ahead = self.placed(rows[rows >= 0])
            axes = axes_along(up - origin, ahead - origin)[[1, 2, 0]]
        self._open.remove(system)
        if name[5] != "R":
            points = cartesian(points, 1) if name[5] == "C" else cartesian(points, 2, points[:, 1])
        return origin + points @ axes


def _runs(cards: list[Card]) -> Iterator[tuple[str, np.ndarray]]:
    """Elements of one kind in a row: each one's label, property and nodes."""
    kind, rows = "", list[list[int]]()
    for name, fields, line in cards:
        corners = CORNERS.get(name) or range(2, 2 + (KINDS[ELEMENTS[name]][1] or 0))
        if name in CURVED:  # any of the nodes between its corners may be left out
            every = range(2, 2 + SECOND_ORDER[ELEMENTS[name]][0])
            corners = (
                every
                if sum(bool(f.strip("0")) for f in fields[2 : every.stop]) == len(every)
                else corners
            )
        if rows and (ELEMENTS[name], len(corners) + 2) != (kind, len(rows[0])):
            yield kind, np.array(rows)
            rows = []
        kind = ELEMENTS[name]
        with parsing(line, name):
            if name.startswith("CBUSH") and not int(fields[3] or 0):  # it ends on the ground
                continue
            owner = 0 if name == "CONROD" else int(fields[1] or 0)
            rows.append([int(fields[0]), owner, *(int(fields[at]) for at in corners)])
    if rows:
        yield kind, np.array(rows)


def _block(kind: str, table: np.ndarray, nodes: Labels, sets: dict[str, list[range]]) -> Block:
    owners = table[:, 1]
    groups = {str(n): np.flatnonzero(owners == n) for n in np.unique(owners[owners > 0]).tolist()}
    groups |= {name: np.flatnonzero(_in(table[:, 0], spans)) for name, spans in sets.items()}
    data = {"nastran:ref": owners} if owners.any() else {}
    return Block(kind, nodes.rows(table[:, 2:]), data, groups)


def _sets(cards: list[Card]) -> dict[str, dict[str, list[range]]]:
    """By what they list, such as GRID or ELEM, and then by name."""
    sets: dict[str, dict[str, list[range]]] = defaultdict(dict)
    for name, (number, kind, *entries), line in cards:
        with parsing(line, name):
            spans = re.findall(r"(\S+)(?: THRU (\S+))?", " ".join(filter(None, entries)))
            sets[kind[:4]][f"set {number}"] = [range(int(a), int(b or a) + 1) for a, b in spans]
    return sets


def _in(labels: np.ndarray, spans: list[range]) -> np.ndarray:
    inside = np.isin(labels, [span.start for span in spans])
    for span in (span for span in spans if len(span) > 1):
        inside |= (labels >= span.start) & (labels < span.stop)
    return inside
