"""The script that runs gmsh, in a process of its own: jobs on standard input, arrays out.

gmsh resets signal handlers, keeps global state, crashes when two threads use it and hangs on some
shapes, so it never runs in the user's process. This file imports nothing of femwalk.
"""

import os
import pickle
import runpy
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

# In the survey of a CAD part, a circle gets at least this many edges.
SURVEYED_PER_TURN = 40
DELAUNAY, HXT = 1, 10

# Its neighbour is loaded by path, as importing the package would load much that is not needed.
solids = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("gmsh_solids.py"))))


class EmptyError(Exception):
    """The boolean operations left nothing."""


def start(job: dict[str, Any]) -> Any:
    """A pygmsh geometry in a gmsh that is silent, repeatable and deaf to the user's settings."""
    import gmsh
    import pygmsh

    gmsh.initialize([], readConfigFiles=False, interruptible=False)
    gmsh.model.add("femwalk")
    for name, value in {
        "General.Terminal": 0,
        "General.NumThreads": 1,  # the mesh depends on the number of threads
        "Mesh.MeshSizeFromPoints": 0,
        "Mesh.MeshSizeExtendFromBoundary": 0,
        "Mesh.MeshSizeFromCurvature": job.get("per_turn", 0) * ("solid" in job),
        "Mesh.MeshSizeMin": job.get("floor", 0),
        "Mesh.MeshSizeMax": job.get("largest", 1),
        "Mesh.OptimizeThreshold": 0.5,  # removes most slivers at almost no cost
    }.items():
        gmsh.option.setNumber(name, value)
    return pygmsh.occ.Geometry() if {"solid", "survey"} & job.keys() else pygmsh.geo.Geometry()


def set_sizes(geometry: Any, job: dict[str, Any]) -> None:
    """Make the least of the job's sizes the background field."""
    import gmsh

    fields = [] if job.get("boxes") is None else [box_field(*job["boxes"])]
    if "gradation" in job:
        points, sizes = job["seeds"] if "seeds" in job else small_faces(geometry, job)
        fields += seed_fields(geometry, points, sizes, job["gradation"])
    if fields:
        least = gmsh.model.mesh.field.add("Min")
        gmsh.model.mesh.field.setNumbers(least, "FieldsList", fields)
        gmsh.model.mesh.field.setAsBackgroundMesh(least if fields[1:] else fields[0])


def small_faces(geometry: Any, job: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The middles of the faces that are smaller than a cell, and the sizes that they need."""
    import gmsh

    geometry.synchronize()
    boxes = [gmsh.model.getBoundingBox(*face) for face in gmsh.model.getEntities(2)]
    corners = np.reshape(boxes, (-1, 2, 3))
    sizes = np.ptp(corners, axis=1).max(axis=1) / 2
    small = sizes < job["largest"] / 4
    return corners[small].mean(axis=1), sizes[small]


def seed_fields(geometry: Any, points: np.ndarray, sizes: np.ndarray, slope: float) -> list[int]:
    """Sizes that grow with the distance from some points, a field for each half power of two."""
    import gmsh

    field, fields, levels = gmsh.model.mesh.field, [], np.round(2 * np.log2(sizes))
    for level in np.unique(levels):
        tags = [geometry.env.addPoint(*point) for point in points[levels == level].tolist()]
        field.setNumbers(distance := field.add("Distance"), "PointsList", tags)
        fields.append(field.add("Threshold"))
        least = 2 ** (level / 2)
        ramp = {"DistMin": 0, "SizeMin": least, "DistMax": 1 / slope, "SizeMax": 1 + least}
        for name, value in (ramp | {"InField": distance}).items():
            field.setNumber(fields[-1], name, value)
    return fields


def box_field(corners: np.ndarray, sizes: np.ndarray) -> int:
    """The sizes at the corners of boxes."""
    import gmsh

    flat = corners.shape[2] == 2
    order = [0, 2, 3, 1] if flat else [0, 4, 6, 2, 1, 5, 7, 3]
    corners = np.pad(corners[:, order], ((0, 0), (0, 0), (0, int(flat))))
    rows = np.hstack([corners.swapaxes(1, 2).reshape(len(sizes), -1), sizes[:, order]])
    view = gmsh.view.add("sizes")
    gmsh.view.addListData(view, "SQ" if flat else "SH", len(rows), rows.ravel())
    field = gmsh.model.mesh.field.add("PostView")
    gmsh.model.mesh.field.setNumber(field, "ViewTag", view)
    return field


def add_shape(geometry: Any, job: dict[str, Any]) -> float | None:
    """Add the job's shape, cut along the borders of its inner solids; give its measure if known."""
    if "faces" in job:
        solids.add_outline(geometry.env, np.insert(job["points"], 2, 0, axis=1), job["faces"])
        return None
    if "shell" in job:
        solids.add_shell(geometry, job["shell"], job["remesh"])
        return None
    kernel = geometry.env
    parts = solids.add_solid(geometry, job["solid"])
    if not parts:
        raise EmptyError
    inner = [volume for recipe in job["inner"] for volume in solids.add_solid(geometry, recipe)]
    if inner:
        fragments, children = kernel.fragment(parts, inner)
        parts = sorted({child for each in children[: len(parts)] for child in each})
        unused = [each for each in fragments if each not in parts and each[0] == 3]
        kernel.remove(unused, recursive=job["dim"] == 3)
    if job["dim"] == 2:
        kernel.remove([each for each in kernel.getEntities(2) if each not in parts], True)
    return sum(kernel.getMass(*part) for part in parts)


def survey(geometry: Any, recipe: dict[str, Any]) -> dict[str, Any]:
    """Triangles that follow each face of a CAD part closely, and the faces of each solid."""
    import gmsh

    volumes = solids.add_step(geometry, recipe)
    geometry.synchronize()
    extent = np.ptp(np.reshape(gmsh.model.getBoundingBox(-1, -1), (2, 3)), axis=0).max()
    gmsh.option.setNumber("Mesh.MeshSizeFromCurvature", SURVEYED_PER_TURN)
    gmsh.option.setNumber("Mesh.MeshSizeMax", extent / 25)
    gmsh.option.setNumber("Mesh.MeshSizeMin", extent / 100)
    points = generate(geometry, 2, DELAUNAY)[0]
    faces = {
        tag: gmsh.model.mesh.getElementsByType(2, tag)[1].astype(np.int64).reshape(-1, 3) - 1
        for _, tag in gmsh.model.getEntities(2)
    }
    bodies = [[tag for _, tag in gmsh.model.getBoundary([one], oriented=False)] for one in volumes]
    return {"points": points, "faces": faces, "bodies": bodies}


def generate(geometry: Any, dim: int, algorithm: int) -> tuple[np.ndarray, np.ndarray]:
    import gmsh

    gmsh.option.setNumber("Mesh.Algorithm3D", algorithm)
    mesh = geometry.generate_mesh(dim)
    cells = mesh.cells_dict.get({2: "triangle", 3: "tetra"}[dim])
    if cells is None:
        raise RuntimeError("it made no cells")
    return mesh.points, cells.astype(np.int64)


def pieces_of(dim: int) -> list[np.ndarray]:
    """The cells of each face or volume but the first."""
    import gmsh

    mesh = gmsh.model.mesh
    kind = mesh.getElementType({2: "Triangle", 3: "Tetrahedron"}[dim], 1)
    nodes = (mesh.getElementsByType(kind, tag)[1] for _, tag in gmsh.model.getEntities(dim)[1:])
    return [each.astype(np.int64).reshape(-1, dim + 1) - 1 for each in nodes]


def curved_faces(order: int) -> dict[str, np.ndarray]:
    """The nodes `(triangles, n, 3)` of this order on every face, and their `powers`."""
    import gmsh

    mesh = gmsh.model.mesh
    if volumes := gmsh.model.getEntities(3):
        mesh.clear(volumes)
    mesh.setOrder(order)
    kind = mesh.getElementType("Triangle", order)
    local = np.round(order * np.reshape(mesh.getElementProperties(kind)[4], (-1, 2))).astype(int)
    nodes = mesh.getNodesByElementType(kind, returnParametricCoord=False)[1]
    return {"nodes": nodes.reshape(-1, len(local), 3), "powers": np.c_[order - local.sum(1), local]}


def run(job: dict[str, Any]) -> dict[str, Any]:
    """The answer to a job: the mesh, or the kind of failure and its message."""
    try:
        geometry = start(job)
    except (ImportError, OSError) as error:
        return {"failure": type(error).__name__, "message": str(error)}
    try:
        if "survey" in job:
            return survey(geometry, job["survey"])
        measure = add_shape(geometry, job)
        set_sizes(geometry, job)
        points, cells = generate(geometry, job["dim"], HXT if job["retry"] else DELAUNAY)
        pieces = pieces_of(job["dim"])
        curved = curved_faces(job["bends"]) if job.get("bends", 1) > 1 else None
    except Exception as error:  # gmsh raises nothing more specific
        return {"failure": type(error).__name__, "message": str(error)}
    return {
        "points": points,
        "cells": cells,
        "pieces": pieces,
        "measure": measure,
        "curved": curved,
    }


def die_with(parent: int) -> None:
    """End this process if the one that waits for it is killed."""
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    """Answer each job on standard input."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the CAD kernel prints whatever gmsh is told
    with suppress(ImportError, OSError):  # which the first job tells of
        import_module("pygmsh")
    job = pickle.load(sys.stdin.buffer)
    # The parent names itself, as it may be dead already.
    threading.Thread(target=die_with, args=(job["parent"],), daemon=True).start()
    while True:
        pickle.dump(run(job), answers)
        answers.flush()
        if "gmsh" in sys.modules:
            sys.modules["gmsh"].finalize()
        job = pickle.load(sys.stdin.buffer)


if __name__ == "__main__":
    main()
