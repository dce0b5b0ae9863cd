"""Reading a result folder."""

from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import InputError
from femwalk.fem.model import Model
from femwalk.fem.operator import Operator
from femwalk.fem.walls import from_plain
from femwalk.formats.files import PathLike
from femwalk.formats.folder import read_summary
from femwalk.formats.mesh_reader import read_vtu
from femwalk.geometry.mesh import Mesh
from femwalk.walk.marks import Marks
from femwalk.walk.storage import CELL_ARRAYS, MESH_FILE, array_name, step_file
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk


def load(folder: PathLike) -> Transition:
    """The result that `Transition.save` or the command line wrote, with a walk that can go on."""
    summary = read_summary(folder)
    if summary.get("kind") == "density":
        raise InputError(f"{folder} holds a density, and not a walk. Use Field.read.")
    try:
        return _transition(Path(folder).expanduser(), summary)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{folder} is damaged: its files do not agree ({error!r}).") from error


def _transition(folder: Path, summary: dict[str, Any]) -> Transition:
    walk = _walk(folder, summary)
    times, count = np.array(summary["times"], float), len(summary["mass"])
    phi = np.empty((count, len(times), len(walk.mesh.points)))
    for step in range(len(times)):
        arrays = read_vtu(folder / step_file(step)).node_data
        phi[:, step] = [arrays[array_name("phi", source, count)] for source in range(count)]
    sources = None if summary["sources"] is None else np.array(summary["sources"], float)
    if sources is not None and "source" not in summary["axes"]:
        sources = sources[0]
    if "time" not in summary["axes"]:
        times = times.reshape(())
    errors = None if summary["mesh_error"] is None else np.array(summary["mesh_error"], float)
    return Transition(walk, sources, times, phi, summary["method"], summary["warnings"], errors)


def _walk(folder: Path, summary: dict[str, Any]) -> Walk:
    record = read_vtu(folder / MESH_FILE)
    density, capacity, conductivity = (record.cell_data.pop(name) for name in CELL_ARRAYS)
    marks = Marks.from_plain(record.notes["marks"], record.points.shape[1])
    operator = Operator(
        Mesh._restore(record), capacity, conductivity, from_plain(summary["boundary"])
    )
    a, b = summary["exponents"]
    model = Model(a, b, name=summary["model"])
    walk = object.__new__(Walk)
    walk._define(operator, model, summary["rate"], density, summary["settings"], marks, [])
    return walk
