"""The part of the mesher's process that builds solids. It imports nothing of femwalk."""

import os
import tempfile
from itertools import pairwise
from typing import Any

import numpy as np

Entities = list[tuple[int, int]]

# Faces of a triangle surface that meet at more than this, in radians, keep their common edge.
CREASE = np.radians(40)
STEP_UNITS = {"in": "INCH"}


def add_outline(kernel: Any, points: np.ndarray, faces: list[list[np.ndarray]]) -> None:
    """Add flat faces whose sides are mesh edges already, as closed rings of point numbers.

    Each stretch between junctions is one curve. A line for each side would take gmsh a time that
    grows with the square of their number.
    """
    import gmsh

    model, rings = gmsh.model, [ring for face in faces for ring in face]
    sides = np.unique(np.sort(np.vstack([np.c_[ring[:-1], ring[1:]] for ring in rings])), axis=0)
    ends = np.bincount(sides.ravel()) != 2
    for ring in rings:
        ends[ring[np.arange(3) * (len(ring) - 1) // 3]] = True
    for end in np.flatnonzero(ends).tolist():
        model.setCoordinates(model.addDiscreteEntity(0, end + 1), *points[end])
        model.mesh.addNodes(0, end + 1, [end + 1], points[end])
        model.mesh.addElementsByType(end + 1, 15, [], [end + 1])
    curves: dict[tuple[int, int], int] = {}

    def curve(nodes: np.ndarray) -> int:
        if (back := (nodes[-1], nodes[-2])) in curves:
            return -curves[back]
        if (forth := (nodes[0], nodes[1])) not in curves:
            tag = curves[forth] = model.addDiscreteEntity(1, -1, (nodes[[0, -1]] + 1).tolist())
            model.mesh.addNodes(1, tag, nodes[1:-1] + 1, points[nodes[1:-1]].ravel())
            model.mesh.addElementsByType(tag, 1, [], np.c_[nodes[:-1], nodes[1:]].ravel() + 1)
        return curves[forth]

    def loop(ring: np.ndarray) -> int:
        stops = np.flatnonzero(ends[ring])
        return int(kernel.addCurveLoop([curve(ring[a : b + 1]) for a, b in pairwise(stops)]))

    for face in faces:
        kernel.addPlaneSurface(list(map(loop, face)))


def add_faces(
    geometry: Any, points: np.ndarray, faces: Any, bulges: np.ndarray | None = None
) -> list[Any]:
    """Add flat faces, given as closed rings of point numbers.

    The side from each point is an arc that `bulges` to its left by that share of its length.
    """
    nodes = [geometry.add_point(point) for point in points.tolist()]
    lines: dict[tuple[int, int], Any] = {}

    def line(a: int, b: int) -> Any:
        if (b, a) in lines:
            return -lines[b, a]
        if bulges is not None and bulges[a]:
            (x, y, _), bulge = points[b] - points[a], bulges[a]
            centre = (points[a] + points[b]) / 2 + (bulge / 2 - 1 / (8 * bulge)) * np.r_[-y, x, 0]
            return geometry.add_circle_arc(nodes[a], geometry.add_point(centre.tolist()), nodes[b])
        if (a, b) not in lines:
            lines[a, b] = geometry.add_line(nodes[a], nodes[b])
        return lines[a, b]

    surfaces = []
    for face in faces:
        shell, *holes = (
            geometry.add_curve_loop(list(map(line, ring[:-1].tolist(), ring[1:].tolist())))
            for ring in face
        )
        surfaces.append(geometry.add_plane_surface(shell, holes))
    return surfaces


def add_solid(geometry: Any, recipe: dict[str, Any]) -> Entities:
    """Add a recipe's solid to the CAD kernel, and return its volumes; for a surface, its faces."""
    kind, kernel = recipe["kind"], geometry.env
    if kind == "box":
        lo, hi = recipe["corners"]
        return [geometry.add_box(lo.tolist(), (hi - lo).tolist()).dim_tag]
    if kind == "ball":
        center, radii = recipe["center"].tolist(), recipe["radii"].tolist()
        ball = geometry.add_ball(center, radii[0]).dim_tag
        # A cut along a sphere's seam or through its pole defeats gmsh. Users cut along the axes.
        kernel.rotate([ball], *center, 0.43, 0.71, 0.29, 0.83)
        if max(radii) - min(radii) > 1e-6 * max(radii):
            kernel.dilate([ball], *center, *(radius / radii[0] for radius in radii))
        return [ball]
    if kind == "prism":
        return _add_prism(geometry, recipe["faces"], recipe["heights"])
    if kind == "step":
        return add_step(geometry, recipe)
    if kind == "shell":
        return _add_polyhedron(geometry, recipe)
    parts = [add_solid(geometry, part) for part in recipe["parts"]]
    if kind == "surface":
        return surface_of(geometry, parts[0])
    left, right = parts
    if left and right:  # pygmsh's own operations fail on results with several parts
        operation = {"union": kernel.fuse, "intersection": kernel.intersect}.get(kind, kernel.cut)
        return operation(left, right)[0]
    kept = {"union": left + right, "intersection": [], "difference": left}[kind]
    kernel.remove([volume for volume in left + right if volume not in kept], recursive=True)
    return kept


def surface_of(geometry: Any, volumes: Entities) -> Entities:
    """Remove `volumes`, and return their outer faces."""
    import gmsh

    geometry.synchronize()
    outer = gmsh.model.getBoundary(volumes, oriented=False)
    inner = set(gmsh.model.getBoundary(volumes, combined=False, oriented=False)) - set(outer)
    geometry.env.remove(volumes)
    geometry.env.remove(sorted(inner), recursive=True)
    return outer


def add_step(geometry: Any, recipe: dict[str, Any]) -> Entities:
    """Add the solids of a STEP file, joined where they touch."""
    import gmsh

    kernel, unit = geometry.env, recipe["unit"]
    gmsh.option.setString("Geometry.OCCTargetUnit", STEP_UNITS.get(unit, unit.upper()))
    # Unlike a dilation afterwards, scaling on import leaves planes and cylinders what they are.
    gmsh.option.setNumber("Geometry.OCCScaling", recipe.get("scale", 1))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "part.step")
        with open(path, "wb") as file:
            file.write(recipe["step"])
        volumes = [shape.dim_tag for shape in geometry.import_shapes(path) if shape.dim == 3]
    if not volumes:
        raise RuntimeError("it holds no solid")
    if "shift" in recipe:
        kernel.translate(volumes, *recipe["shift"])
    return kernel.fragment(volumes[:1], volumes[1:])[0] if len(volumes) > 1 else volumes


def _add_prism(geometry: Any, faces: list[list[np.ndarray]], heights: np.ndarray) -> Entities:
    """A ring has a row for each corner: its place, and the bulge of the side from it."""
    volumes = []
    for face in faces:
        rows = np.vstack([ring[:-1] for ring in face])
        corners = np.insert(rows[:, :2], 2, heights[0], axis=1)
        rings = np.split(np.arange(len(corners)), np.cumsum([len(ring) - 1 for ring in face])[:-1])
        (base,) = add_faces(geometry, corners, [[np.r_[n, n[0]] for n in rings]], rows[:, 2])
        swept = geometry.env.extrude([base.dim_tag], 0, 0, heights[1] - heights[0])
        volumes += [entity for entity in swept if entity[0] == 3]
    return volumes


def _add_polyhedron(geometry: Any, shell: dict[str, Any]) -> Entities:
    """Each triangle becomes a face: slow, but boolean operations then work."""
    faces = add_faces(geometry, shell["points"], shell["triangles"][:, None, [0, 1, 2, 0]])
    tags = np.array([face.dim_tag[1] for face in faces])
    return _bodies(geometry.env, shell, tags, shell["surface"])


def add_shell(geometry: Any, shell: dict[str, Any], remesh: bool) -> Entities:
    """Add a triangle surface as it is, or as patches to be meshed anew, and return its volumes."""
    import gmsh

    mesh, points = gmsh.model.mesh, shell["points"]
    tags = [gmsh.model.addDiscreteEntity(2) for _ in range(shell["surface"].max() + 1)]
    mesh.addNodes(2, tags[0], np.arange(1, len(points) + 1), points.ravel())
    for number, tag in enumerate(tags):
        triangles = shell["triangles"][shell["surface"] == number]
        mesh.addElementsByType(tag, 2, [], triangles.ravel() + 1)
    mesh.reclassifyNodes()
    owners = list(range(len(tags)))
    if remesh:
        mesh.classifySurfaces(CREASE, True, True, CREASE)
        mesh.createGeometry()
        tags = [tag for _, tag in gmsh.model.getEntities(2)]
        centres = points[shell["triangles"]].mean(axis=1)
        owners = []
        for tag in tags:
            corners = [mesh.getNode(node)[0] for node in mesh.getElementsByType(2, tag)[1][:3]]
            nearest = np.square(centres - np.mean(corners, axis=0)).sum(axis=1).argmin()
            owners.append(shell["surface"][nearest])
    return _bodies(geometry.env, shell, np.array(tags), np.array(owners))


def _bodies(kernel: Any, shell: dict[str, Any], tags: np.ndarray, owners: np.ndarray) -> Entities:
    """One loop for each surface: were they to share one, a cavity would be filled."""
    return [
        (3, kernel.addVolume([kernel.addSurfaceLoop(tags[owners == n].tolist()) for n in body]))
        for body in shell["bodies"]
    ]
