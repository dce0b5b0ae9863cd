"""Meshes of solids and of their surfaces."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from femwalk.errors import InputError
from femwalk.geometry.cells.bends import Bends
from femwalk.geometry.cells.refine import split_long_edges
from femwalk.geometry.cells.repair import inverted_cells
from femwalk.geometry.cells.simplices import edge_vectors, lay_flat, volumes
from femwalk.geometry.frame import Chart
from femwalk.geometry.mesher.process import GRID, MesherError, piece_numbers, rounded, run_mesher
from femwalk.geometry.meshing.borders import Traced, rings_of, traced_in
from femwalk.geometry.meshing.sizing import Following, Sizes, size_options
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.solids import Recipe, Solid, Tracer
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
# A triangle surface has no smooth curve to follow beyond this order.
SHELL_BENDS = 3
# Less than this, in the chart, is rounding: a face that bends no more is flat.
FLAT = 1e-9
# A side that bulges by less than this share of its length is too straight for an arc.
STRAIGHT = 1e-4

Meshed = tuple[np.ndarray, np.ndarray, Bends | None, np.ndarray]


def mesh_solid(
    shape: Any, chart: Chart, sizes: Sizes, inner: Sequence[Solid], following: Following
) -> Meshed:
    """The nodes, in the chart, cells, bends and cells' pieces of a `Solid` or its `Surface`."""
    if (shape.extents * chart.factors).min() < THINNEST:
        raise InputError(
            f"the solid is over {1 / THINNEST:,.0f} times wider than it is thick, which cannot be "
            "meshed. Use a two-dimensional domain, or check the unit of each axis."
        )
    traced: list[Traced] = []
    tracer = partial(_rings, chart, sizes, following, traced)
    recipes = [_recipe(each, chart, tracer) for each in (shape, *inner)]
    job = {"dim": shape.dim, "bends": following.bends, **size_options(sizes, following)}
    body = recipes[0]["parts"][0] if recipes[0]["kind"] == "surface" else recipes[0]
    if body["kind"] == "shell" and not inner:
        return _from_shell(job, body, sizes)
    faces = sum(each.faces for each in (shape, *inner))
    fault = f"a surface of {faces:,} triangles can be filled, but not combined with another shape"
    check_limit("FEMWALK_MAX_FACES", faces, fault, "Simplify it first.")
    if any(leaf["kind"] == "step" for leaf in _leaves(recipes)):
        job["floor"] = FILLET * sizes.smallest
    job["solid"], *job["inner"] = rounded(recipes)
    points, cells, bends, pieces = _attempt([job, job | {"retry": True}], sizes.nodes)
    for leaf in _leaves(recipes):  # flat faces go back from the grid to where they belong
        levels = [(2, height) for height in leaf.get("heights", ())]
        levels += [pair for corner in leaf.get("corners", ()) for pair in enumerate(corner)]
        for axis, level in levels:
            points[np.abs(points[:, axis] - level) <= GRID, axis] = level
    if any(each.rough.any() for each in traced):
        straight = Bends(np.arange(len(points)), np.empty((0, 2), int), np.empty((0, 3)))
        bends = (bends or straight)._replace(rough=True)
    return points, cells, bends, pieces


def _rings(
    chart: Chart,
    sizes: Sizes,
    following: Following,
    found: list[Traced],
    outline: Outline,
    heights: np.ndarray,
) -> list[list[np.ndarray]]:
    """A `Tracer`, which adds to those `found`. Cells of high order get arcs where it is curved."""
    flat = Chart(chart.origin[:2], chart.factors[:2], chart.length)
    levels = (np.linspace(heights[0], heights[1], 5) - chart.origin[2]) * chart.factors[2]

    def size(points: np.ndarray) -> np.ndarray:
        return np.min([sizes(np.insert(points, 2, z, axis=1)) for z in levels], axis=0)

    found.append(traced := traced_in(flat, [outline], size, following._replace(bends=2)))
    tree, curved = KDTree(traced.ends.mean(axis=1)), ~traced.rough & (following.bends > 2)

    def with_bulges(ring: np.ndarray) -> np.ndarray:
        sides = np.diff(ring, axis=0)
        gaps, chords = tree.query(ring[:-1] + sides / 2)
        lefts = sides[:, ::-1] * [-1, 1] / np.square(sides).sum(axis=1, keepdims=True)
        # The bend is the parabola with the arc's area, which is a little higher than the arc.
        bulges = np.vecdot(traced.shifts[chords, 1], lefts) * (curved[chords] & (gaps < FLAT))
        bulges = np.where(np.abs(bulges) > STRAIGHT, bulges * (1 - 0.8 * bulges**2), 0)
        return np.c_[ring, np.r_[bulges, 0]]

    # A straight wall is one face, however many edges wide it is.
    rings = rings_of(shapely.orient_polygons(shapely.simplify(traced.faces, 1e-10)))
    # The CAD kernel wants holes to run the same way as the ring round them.
    return [[with_bulges(shell), *(with_bulges(h[::-1]) for h in holes)] for shell, *holes in rings]


def _recipe(shape: Solid | Surface, chart: Chart, trace: Tracer) -> Recipe:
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


def _from_shell(job: dict[str, Any], shell: Recipe, sizes: Sizes) -> Meshed:
    """Mesh a triangle surface anew or, if that fails or loses detail, split its own triangles."""
    points, triangles = shell["points"], shell["triangles"]
    measure = _enclosed(shell) if job["dim"] == 3 else _measure(points, triangles)
    job = job | {"measure": measure}
    try:
        slack = SCAN_SLACK if len(points) > 2 * sizes.nodes else REMESH_SLACK
        bends = min(job["bends"], SHELL_BENDS)
        # Bent faces win back what flat ones cut off.
        anew = {"shell": shell, "remesh": True, "slack": slack * (bends - 1) ** 2, "bends": bends}
        return _attempt([job | anew], sizes.nodes + len(points))
    except MesherError:
        points, triangles, parents = split_long_edges(points, triangles, sizes)
    if job["dim"] == 2:
        return points, triangles, None, np.zeros(len(triangles), np.int64)
    shell = shell | {"points": points, "triangles": triangles, "surface": shell["surface"][parents]}
    job |= {"shell": shell, "remesh": False, "bends": 1}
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


def _attempt(jobs: list[dict[str, Any]], nodes: float) -> Meshed:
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
    bends = answer["curved"] and _bends(points, cells, **answer["curved"])
    return points, cells, bends, piece_numbers(answer)


def _bends(
    points: np.ndarray, cells: np.ndarray, nodes: np.ndarray, powers: np.ndarray
) -> Bends | None:
    """From the `nodes` of curved triangles, whose first three are among `points`."""
    order, used = int(powers[0].sum()), np.unique(cells)
    shifts = nodes - powers / order @ nodes[:, :3]
    bent = np.abs(shifts).max(axis=(1, 2)) > FLAT
    if not bent.any():
        return None
    corners = used[KDTree(points[used]).query(nodes[bent, :3])[1]]
    keys = corners[:, [np.arange(3).repeat(each) for each in powers[3:]]].reshape(-1, order)
    return Bends(np.arange(len(points)), keys, shifts[bent, 3:].reshape(-1, 3))
