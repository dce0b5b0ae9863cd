"""From a shape and sizes to nodes and cells."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from femwalk.errors import InputError
from femwalk.geometry.borders import even_steps, sample_sizes, trace_faces
from femwalk.geometry.frame import Chart
from femwalk.geometry.intervals import Intervals
from femwalk.geometry.mesher import MesherError, run_mesher
from femwalk.geometry.outline import Outline
from femwalk.geometry.shape import Shape
from femwalk.geometry.simplices import determinants, edge_vectors
from femwalk.geometry.sizing import Size, Sizes
from femwalk.geometry.solids import Solid
from femwalk.geometry.topology import split_pinches

logger = logging.getLogger(__name__)

# gmsh breaks ties by the last digit, so its input is rounded to this grid: a domain that is moved
# or rescaled then gets the same mesh.
GRID = 2.0**-23
# The CAD kernel takes points within 1e-7 to be one.
THINNEST = 1e-5
# Flat faces cut off up to a third of a coarsely meshed ball. More means that a part is missing.
VOLUME_SLACK = 0.5


def mesh_shape(
    shape: Shape, chart: Chart, size: Size | None, inner: Sequence[Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and positively oriented cells for `shape`, following the borders of `inner` shapes."""
    logger.debug("Meshing", extra={"progress": None})
    sizes = Sizes(size, shape, chart)
    if isinstance(shape, Intervals):
        return _segments(shape, chart, sizes, inner)
    if isinstance(shape, Outline):
        points, cells = _triangles(shape, chart, sizes, inner)
    else:
        assert isinstance(shape, Solid)
        points, cells = _tetrahedra(shape, chart, sizes, inner)
    flipped = determinants(edge_vectors(points, cells)) < 0
    cells[flipped, :2] = cells[flipped, 1::-1]
    points, cells = split_pinches(points, cells)  # which also drops unused nodes
    return chart.back(points), cells


def _segments(
    shape: Intervals, chart: Chart, sizes: Sizes, inner: Sequence[Intervals]
) -> tuple[np.ndarray, np.ndarray]:
    """Spacing nodes along a line is what an outline's border needs too, and takes no mesher."""
    cuts = shape.ends.ravel()
    for cut in np.concatenate([[], *(each.ends.ravel() for each in inner)]):
        if shape.contains(cut.reshape(1, 1))[0] and np.abs(cuts - cut).min() > GRID * shape.measure:
            cuts = np.union1d(cuts, cut)
    joined = shape.contains((cuts[:-1, None] + cuts[1:, None]) / 2)
    dense, positions, given = sample_sizes(chart.forward(cuts[:, None]), joined, sizes)
    at = positions[given]
    between = np.interp(even_steps(at[:-1][joined], at[1:][joined]), positions, dense[:, 0])
    nodes = np.sort(np.r_[cuts, chart.back(between[:, None])[:, 0]])[:, None]
    starts = np.flatnonzero(shape.contains((nodes[:-1] + nodes[1:]) / 2))
    return nodes, np.c_[starts, starts + 1]


def _rings(faces: Sequence[shapely.Polygon]) -> list[list[np.ndarray]]:
    return [[np.array(ring.coords) for ring in shapely.get_rings(face)] for face in faces]


def _rounded(value: Any) -> Any:
    """A job's coordinates, on the grid."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == float:
        return np.round(value / GRID) * GRID
    return value


def _size_job(sizes: Sizes) -> dict[str, Any]:
    def short(size: Any) -> Any:
        fraction, exponent = np.frexp(size)
        return np.ldexp(np.round(fraction * 2**16) / 2**16, exponent)

    boxes = None if sizes.boxes is None else (sizes.boxes[0], short(sizes.boxes[1]))
    return {"smallest": short(sizes.smallest), "largest": short(sizes.largest), "boxes": boxes}


def _triangles(
    shape: Outline, chart: Chart, sizes: Sizes, inner: Sequence[Outline]
) -> tuple[np.ndarray, np.ndarray]:
    polygons, *others = (shapely.transform(s.polygons, chart.forward) for s in (shape, *inner))
    faces = trace_faces(polygons, sizes, others)
    numbers: dict[tuple[float, ...], int] = {}
    loops = [
        [np.array([numbers.setdefault(tuple(xy), len(numbers)) for xy in ring]) for ring in face]
        for face in _rings(faces)
    ]
    exact = np.array(list(numbers))
    points = _rounded(exact)
    if len(np.unique(points, axis=0)) < len(points) or not all(
        shapely.transform(face, _rounded).is_valid for face in faces
    ):
        points = exact
    job = {"dim": 2, "points": points, "faces": loops, **_size_job(sizes)}
    answer = run_mesher(job, sizes.nodes + len(points))
    nodes, cells = answer["points"][:, :2], answer["cells"]
    kept = np.array_equal(nodes[: len(points)], points)
    nodes[: len(points)] = exact
    area = np.abs(determinants(edge_vectors(nodes, cells))).sum() / 2
    if not kept or abs(area / shapely.area(faces).sum() - 1) > 1e-6:
        raise MesherError("gmsh's triangles do not fill the outline. Try another size.")
    return nodes, cells


def _tetrahedra(
    shape: Solid, chart: Chart, sizes: Sizes, inner: Sequence[Solid]
) -> tuple[np.ndarray, np.ndarray]:
    if (shape.extents * chart.factors).min() < THINNEST:
        raise InputError(
            f"the solid is over {1 / THINNEST:,.0f} times wider than it is thick, which cannot be "
            "meshed. Use a two-dimensional domain, or check the unit of each axis."
        )
    flat = Chart(chart.origin[:2], chart.factors[:2], chart.length)

    def trace(outline: Outline, heights: np.ndarray) -> list[list[np.ndarray]]:
        levels = (np.linspace(heights[0], heights[1], 5) - chart.origin[2]) * chart.factors[2]

        def size(points: np.ndarray) -> np.ndarray:
            return np.min([sizes(np.insert(points, 2, z, axis=1)) for z in levels], axis=0)

        faces = trace_faces(shapely.transform(outline.polygons, flat.forward), size)
        # A straight wall is one face, however many edges wide it is.
        return _rings(shapely.orient_polygons(shapely.simplify(faces, 1e-10)))

    recipes = [each.recipe(chart, trace) for each in (shape, *inner)]
    solid, *others = _rounded(recipes)
    job = {"dim": 3, "solid": solid, "inner": others, **_size_job(sizes)}
    try:
        points, cells = _filled(job, sizes.nodes)
    except MesherError:  # gmsh has a second algorithm, which fails on other shapes
        points, cells = _filled(job | {"retry": True}, sizes.nodes)
    for axis, level in _levels(recipes):  # flat faces go back from the grid to where they belong
        points[np.abs(points[:, axis] - level) <= GRID, axis] = level
    return points, cells


def _filled(job: dict[str, Any], nodes: float) -> tuple[np.ndarray, np.ndarray]:
    answer = run_mesher(job, nodes)
    points, cells = answer["points"], answer["cells"]
    volume = np.abs(determinants(edge_vectors(points, cells))).sum() / 6
    if abs(volume / answer["volume"] - 1) > VOLUME_SLACK:
        raise MesherError("gmsh's tetrahedra do not fill the solid. Try a smaller size.")
    return points, cells


def _levels(recipes: Sequence[dict[str, Any]]) -> list[tuple[int, float]]:
    """The planes across an axis in which the recipes have faces."""
    levels = []
    for recipe in recipes:
        levels += _levels(recipe.get("parts", ()))
        levels += [(2, height) for height in recipe.get("heights", ())]
        levels += [pair for corner in recipe.get("corners", ()) for pair in enumerate(corner)]
    return levels
