"""Meshes of solids and of their surfaces."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely

from femwalk.errors import InputError
from femwalk.geometry.cells.refine import split_long_edges
from femwalk.geometry.cells.repair import inverted_cells
from femwalk.geometry.cells.simplices import edge_vectors, lay_flat, volumes
from femwalk.geometry.frame import Chart
from femwalk.geometry.mesher.process import GRID, MesherError, rounded, run_mesher
from femwalk.geometry.meshing.borders import rings_of, trace_faces
from femwalk.geometry.meshing.sizing import Sizes, size_options
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.solids import Recipe, Solid
from femwalk.geometry.shapes.surface import Surface
from femwalk.limits import check_limit

# The CAD kernel takes points within 1e-7 to be one.
THINNEST = 1e-5
# Flat faces cut off up to a third of a coarsely meshed ball. More means that a part is missing.
SLACK = 0.5
# A triangle surface is meshed anew only if that keeps its measure this well, or less well if
# its own triangles would make far more nodes than were asked for.
REMESH_SLACK, SCAN_SLACK = 0.008, 0.05
# Edges follow a CAD part's curves only down to this share of the size, or its fillets and threads
# would take all the nodes.
FILLET = 0.2


def mesh_solid(
    shape: Any, chart: Chart, sizes: Sizes, inner: Sequence[Solid]
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, in the chart, and the cells of a `Solid` or of its `Surface`."""
    if (shape.extents * chart.factors).min() < THINNEST:
        raise InputError(
            f"the solid is over {1 / THINNEST:,.0f} times wider than it is thick, which cannot be "
            "meshed. Use a two-dimensional domain, or check the unit of each axis."
        )
    recipes = [_recipe(each, chart, sizes) for each in (shape, *inner)]
    job = {"dim": shape.dim, **size_options(sizes)}
    body = recipes[0]["parts"][0] if recipes[0]["kind"] == "surface" else recipes[0]
    if body["kind"] == "shell" and not inner:
        return _from_shell(job, body, sizes)
    faces = sum(each.faces for each in (shape, *inner))
    fault = f"a surface of {faces:,} triangles can be filled, but not combined with another shape"
    check_limit("FEMWALK_MAX_FACES", faces, fault, "Simplify it first.")
    if any(leaf["kind"] == "step" for leaf in _leaves(recipes)):
        job["floor"] = FILLET * sizes.smallest
    job["solid"], *job["inner"] = rounded(recipes)
    points, cells = _attempt([job, job | {"retry": True}], sizes.nodes)
    for leaf in _leaves(recipes):  # flat faces go back from the grid to where they belong
        levels = [(2, height) for height in leaf.get("heights", ())]
        levels += [pair for corner in leaf.get("corners", ()) for pair in enumerate(corner)]
        for axis, level in levels:
            points[np.abs(points[:, axis] - level) <= GRID, axis] = level
    return points, cells


def _recipe(shape: Solid | Surface, chart: Chart, sizes: Sizes) -> Recipe:
    def trace(outline: Outline, heights: np.ndarray) -> list[list[np.ndarray]]:
        flat = Chart(chart.origin[:2], chart.factors[:2], chart.length)
        levels = (np.linspace(heights[0], heights[1], 5) - chart.origin[2]) * chart.factors[2]

        def size(points: np.ndarray) -> np.ndarray:
            return np.min([sizes(np.insert(points, 2, z, axis=1)) for z in levels], axis=0)

        faces = trace_faces(shapely.transform(outline.polygons, flat.forward), size)
        # A straight wall is one face, however many edges wide it is.
        rings = rings_of(shapely.orient_polygons(shapely.simplify(faces, 1e-10)))
        # The CAD kernel wants holes to run the same way as the ring round them.
        return [[shell, *(hole[::-1] for hole in holes)] for shell, *holes in rings]

    if isinstance(shape, Solid):
        return shape.recipe(chart, trace)
    assert isinstance(shape.body, Solid)
    recipe = {"kind": "surface", "parts": [shape.body.recipe(chart, trace)]}
    for operation, solid in shape.cuts:
        recipe = {"kind": operation, "parts": [recipe, solid.recipe(chart, trace)]}
    return recipe


def _leaves(recipes: Sequence[Recipe]) -> Iterator[Recipe]:
    for recipe in recipes:
        yield from _leaves(recipe["parts"]) if "parts" in recipe else [recipe]


def _from_shell(job: dict[str, Any], shell: Recipe, sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """Mesh a triangle surface anew or, if that fails or loses detail, split its own triangles."""
    points, triangles = shell["points"], shell["triangles"]
    measure = _enclosed(shell) if job["dim"] == 3 else _measure(points, triangles)
    job = job | {"measure": measure}
    try:
        slack = SCAN_SLACK if len(points) > 2 * sizes.nodes else REMESH_SLACK
        anew = {"shell": shell, "remesh": True, "slack": slack}
        return _attempt([job | anew], sizes.nodes + len(points))
    except MesherError:
        points, triangles, parents = split_long_edges(points, triangles, sizes)
    if job["dim"] == 2:
        return points, triangles
    shell = shell | {"points": points, "triangles": triangles, "surface": shell["surface"][parents]}
    job |= {"shell": shell, "remesh": False}
    try:
        return _attempt([job, job | {"retry": True}], sizes.nodes + len(points))
    except MesherError as error:
        raise InputError(
            f"the surface cannot be filled; does it pass through itself? {error}"
        ) from None


def _enclosed(shell: Recipe) -> float:
    """The volume of a shell's bodies."""
    points, triangles = shell["points"], shell["triangles"]
    signs = np.where(inverted_cells(points, triangles), -1, 1)
    each = np.abs(np.bincount(shell["surface"], signs * np.linalg.det(points[triangles]))) / 6
    return sum(each[outer] - each[cavities].sum() for outer, *cavities in shell["bodies"])


def _measure(points: np.ndarray, cells: np.ndarray) -> float:
    return float(volumes(lay_flat(edge_vectors(points, cells))).sum())


def _attempt(jobs: list[dict[str, Any]], nodes: float) -> tuple[np.ndarray, np.ndarray]:
    """The mesh of the first job that works. gmsh's two algorithms fail on different shapes."""
    job, *others = jobs
    try:
        answer = run_mesher(job, nodes)
        points, cells = answer["points"], answer["cells"]
        expected = answer["measure"] or job["measure"]
        if abs(_measure(points, cells) / expected - 1) > job.get("slack", SLACK):
            raise MesherError("gmsh's cells do not fill the shape. Try a smaller size.")
    except MesherError:
        if not others:
            raise
        return _attempt(others, nodes)
    return points, cells
