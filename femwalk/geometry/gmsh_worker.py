"""The script that runs gmsh, in a process of its own: a job on standard input, arrays out.

gmsh resets signal handlers, keeps global state, crashes when two threads use it and hangs on some
shapes, so it never runs in the user's process. This file imports nothing of femwalk.
"""

import os
import pickle
import sys
import threading
import time
from typing import Any

import numpy as np

# A circle gets at least this many edges, unless they would be under a tenth of the size.
EDGES_PER_TURN = 16
DELAUNAY, HXT = 1, 10

Entities = list[tuple[int, int]]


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
        "Mesh.MeshSizeFromCurvature": EDGES_PER_TURN if "solid" in job else 0,
        "Mesh.MeshSizeMin": job["smallest"] / 10,
        "Mesh.MeshSizeMax": job["largest"],
        "Mesh.OptimizeThreshold": 0.5,  # removes most slivers at almost no cost
    }.items():
        gmsh.option.setNumber(name, value)
    if job["boxes"] is not None:
        set_sizes(*job["boxes"])
    return pygmsh.occ.Geometry() if "solid" in job else pygmsh.geo.Geometry()


def set_sizes(corners: np.ndarray, sizes: np.ndarray) -> None:
    """Make the sizes at the corners of boxes the background field."""
    import gmsh

    flat = corners.shape[2] == 2
    order = [0, 2, 3, 1] if flat else [0, 4, 6, 2, 1, 5, 7, 3]
    corners = np.pad(corners[:, order], ((0, 0), (0, 0), (0, int(flat))))
    rows = np.hstack([corners.swapaxes(1, 2).reshape(len(sizes), -1), sizes[:, order]])
    view = gmsh.view.add("sizes")
    gmsh.view.addListData(view, "SQ" if flat else "SH", len(rows), rows.ravel())
    field = gmsh.model.mesh.field.add("PostView")
    gmsh.model.mesh.field.setNumber(field, "ViewTag", view)
    gmsh.model.mesh.field.setAsBackgroundMesh(field)


def add_faces(geometry: Any, points: np.ndarray, faces: list[list[np.ndarray]]) -> None:
    """Add faces, given as closed rings of point numbers. Each side stays a single edge."""
    nodes = [geometry.add_point([x, y, 0.0]) for x, y in points.tolist()]
    lines: dict[tuple[int, int], Any] = {}

    def line(a: int, b: int) -> Any:
        if (b, a) in lines:
            return -lines[b, a]
        if (a, b) not in lines:
            lines[a, b] = geometry.add_line(nodes[a], nodes[b])
            geometry.set_transfinite_curve(lines[a, b], 2, "Progression", 1.0)
        return lines[a, b]

    for face in faces:
        shell, *holes = (
            geometry.add_curve_loop(list(map(line, ring[:-1].tolist(), ring[1:].tolist())))
            for ring in face
        )
        geometry.add_plane_surface(shell, holes)


def add_prism(geometry: Any, faces: list[list[np.ndarray]], heights: np.ndarray) -> Entities:
    """Add faces, given as closed rings of coordinates, swept between two heights."""
    volumes = []
    for face in faces:
        shell, *holes = (
            geometry.add_polygon(
                np.c_[ring, np.full(len(ring), heights[0])][:-1], None, None, False
            )
            for ring in face
        )
        base = geometry.add_plane_surface(shell.curve_loop, [hole.curve_loop for hole in holes])
        swept = geometry.env.extrude([base.dim_tag], 0, 0, heights[1] - heights[0])
        volumes += [entity for entity in swept if entity[0] == 3]
    return volumes


def add_solid(geometry: Any, recipe: dict[str, Any]) -> Entities:
    """Add the solid of a recipe, and return its volumes."""
    kind = recipe["kind"]
    if kind == "box":
        lo, hi = recipe["corners"]
        return [geometry.add_box(lo.tolist(), (hi - lo).tolist()).dim_tag]
    if kind == "ball":
        center, radii = recipe["center"].tolist(), recipe["radii"].tolist()
        if max(radii) - min(radii) < 1e-6 * max(radii):
            return [geometry.add_ball(center, radii[0]).dim_tag]
        return [geometry.add_ellipsoid(center, radii).dim_tag]
    if kind == "prism":
        return add_prism(geometry, recipe["faces"], recipe["heights"])
    left, right = (add_solid(geometry, part) for part in recipe["parts"])
    # pygmsh's own operations fail on results with several parts.
    kernel = geometry.env
    if left and right:
        operation = {"union": kernel.fuse, "intersection": kernel.intersect}.get(kind, kernel.cut)
        return operation(left, right)[0]
    kept = {"union": left + right, "intersection": [], "difference": left}[kind]
    kernel.remove([volume for volume in left + right if volume not in kept], recursive=True)
    return kept


def add_volumes(geometry: Any, job: dict[str, Any]) -> float:
    """Add the job's solid, cut along the borders of its inner solids, and return its volume."""
    kernel = geometry.env
    volumes = add_solid(geometry, job["solid"])
    if not volumes:
        raise EmptyError
    inner = [volume for recipe in job["inner"] for volume in add_solid(geometry, recipe)]
    if inner:
        fragments, children = kernel.fragment(volumes, inner)
        volumes = sorted({child for each in children[: len(volumes)] for child in each})
        kernel.remove([each for each in fragments if each not in volumes], recursive=True)
    return sum(kernel.getMass(*volume) for volume in volumes)


def generate(geometry: Any, dim: int, algorithm: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and cells of the mesh."""
    import gmsh

    gmsh.option.setNumber("Mesh.Algorithm3D", algorithm)
    mesh = geometry.generate_mesh(dim)
    cells = mesh.cells_dict.get({2: "triangle", 3: "tetra"}[dim])
    if cells is None:
        raise RuntimeError("it made no cells")
    return mesh.points, cells.astype(np.int64)


def run(job: dict[str, Any]) -> dict[str, Any]:
    """The answer to a job: the mesh, or the kind of failure and its message."""
    try:
        geometry = start(job)
    except (ImportError, OSError) as error:
        return {"failure": type(error).__name__, "message": str(error)}
    try:
        volume = None
        if "solid" in job:
            volume = add_volumes(geometry, job)
        else:
            add_faces(geometry, job["points"], job["faces"])
        points, cells = generate(geometry, job["dim"], HXT if job["retry"] else DELAUNAY)
    except Exception as error:  # gmsh raises nothing more specific
        return {"failure": type(error).__name__, "message": str(error)}
    return {"points": points, "cells": cells, "volume": volume}


def die_with(parent: int, seconds: float) -> None:
    """End this process if the one that waits for it is killed."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and (os.name == "nt" or os.getppid() == parent):
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    """Answer the job on standard input."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the CAD kernel prints whatever gmsh is told
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=die_with, args=(os.getppid(), job["seconds"] + 5), daemon=True).start()
    pickle.dump(run(job), answers)
    answers.close()
    os._exit(0)  # freeing gmsh's model takes time and gains nothing


if __name__ == "__main__":
    main()
