"""A mesh as it goes to and from a file."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import InputError

FORMAT = 1
SIMPLICES = {0: "vertex", 1: "line", 2: "triangle", 3: "tetra"}
# What a mesh format has no place for goes at the file's end as one line of JSON, between marks
# that other readers skip. A program that edits the mesh drops it, so it cannot go stale.
BRACKETS = {
    ".vtu": (b"\n<!--femwalk ", b" -->\n"),
    ".xdmf": (b"\n<!--femwalk ", b" -->\n"),
    ".msh": (b"\n$Femwalk\n", b"\n$EndFemwalk\n"),
}
# What the name of an array cannot have in each format. XML turns or refuses control characters.
UNWRITABLE = {".msh": r'["\x00-\x1f]|(?<=^gmsh):', ".vtk": r"\s"}


@dataclass(frozen=True)
class MeshRecord:
    """Simplices, with facets and cells by name, values at nodes and cells, and plain `notes`.

    `nodes` gives each node's number in the file, where some were dropped. `bends` has points on
    curved edges and faces: the nodes that each would be the mean of, and its shift from there.
    """

    points: np.ndarray
    cells: np.ndarray
    boundaries: dict[str, np.ndarray] = field(default_factory=dict)
    regions: dict[str, np.ndarray] = field(default_factory=dict)
    node_data: dict[str, np.ndarray] = field(default_factory=dict)
    cell_data: dict[str, np.ndarray] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    nodes: np.ndarray | None = None
    bends: tuple[np.ndarray, np.ndarray] | None = None


def stored_name(name: str, suffix: str) -> str:
    """`name` as a format can hold it."""
    return re.sub(UNWRITABLE.get(suffix, r"[\x00-\x1f]"), "_" if suffix == ".vtk" else "'", name)


def stored_names(record: MeshRecord, suffix: str) -> dict[str, str]:
    """For each array, a name of its own that the format can hold."""
    names = {name: name for name in (*record.node_data, *record.cell_data)}
    for name in names:
        if (stored := stored_name(name, suffix)) != name:
            while stored in names.values():
                stored += "_"
            names[name] = stored
    return names


def append_trailer(path: Path, record: MeshRecord) -> None:
    """Add the record's names and notes to the file that holds its arrays."""
    trailer = {
        "format": FORMAT,
        "coordinates": record.points.shape[1],
        "boundaries": {name: facets.tolist() for name, facets in record.boundaries.items()},
        "regions": {name: cells.tolist() for name, cells in record.regions.items()},
        "notes": record.notes,
    }
    if record.bends is not None:
        trailer["bends"] = [each.tolist() for each in record.bends]
    if renamed := {s: n for n, s in stored_names(record, path.suffix.lower()).items() if s != n}:
        trailer["arrays"] = renamed
    # Two hyphens may not stand in an XML comment. In JSON they can only be inside a string.
    text = json.dumps(trailer, separators=(",", ":")).replace("--", "-\\u002d")
    before, after = BRACKETS[path.suffix.lower()]
    with path.open("ab") as file:
        file.write(before + text.encode() + after)


def trailer_of(path: Path) -> bytes:
    """The JSON at the end of a file that femwalk wrote, or nothing."""
    if path.suffix.lower() not in BRACKETS:
        return b""
    before, after = BRACKETS[path.suffix.lower()]
    _, found, text = path.read_bytes().rpartition(before)
    return text.removesuffix(after) if found else b""


def with_trailer(path: Path, record: MeshRecord) -> MeshRecord | None:
    """`record` with the names and notes at the end of its file, if there are any."""
    if not (text := trailer_of(path)):
        return None
    try:
        trailer, width = json.loads(text), record.cells.shape[1] - 1
        if trailer["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer femwalk. Upgrade to read it.")
        points, named = record.points[:, : trailer["coordinates"]], trailer["boundaries"].items()
        walls = {name: np.array(facets, np.int64).reshape(-1, width) for name, facets in named}
        zones = {name: np.array(cells, np.int64) for name, cells in trailer["regions"].items()}
        notes, names = trailer["notes"], trailer.get("arrays")
        keys, shifts = map(np.array, trailer.get("bends", ([], [])))
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: femwalk's notes at its end do not parse.") from error
    own = notes.get("field", {}).get("name", "")

    def renamed(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if names is None:  # as in the first release, which kept only its field's true name
            return {
                n.replace(stored_name(own, path.suffix.lower()), own): v for n, v in arrays.items()
            }
        return {names.get(name, name): values for name, values in arrays.items()}

    data = renamed(record.node_data), renamed(record.cell_data)
    bends = (keys, shifts) if len(keys) else None
    return MeshRecord(points, record.cells, walls, zones, *data, notes, record.nodes, bends)
