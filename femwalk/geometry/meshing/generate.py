"""From a shape and sizes to nodes and cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from femwalk.errors import progress
from femwalk.geometry.cells.repair import inverted_cells
from femwalk.geometry.cells.simplices import determinants, edge_vectors, lay_flat, volumes
from femwalk.geometry.cells.topology import split_pinches
from femwalk.geometry.frame import Chart
from femwalk.geometry.mesher.process import GRID, MesherError, rounded, run_mesher
from femwalk.geometry.meshing.borders import even_steps, rings_of, sample_sizes, trace_faces
from femwalk.geometry.meshing.sizing import DEFAULT_NODES, Size, Sizes, size_for, size_options
from femwalk.geometry.meshing.solids import mesh_solid
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.shape import Shape
from femwalk.geometry.shapes.surface import Surface

# The size, in the chart, of the mesh that first tells how large a surface or curve is.
SURFACE_SURVEY = {1: 1e-3, 2: 0.02}


def mesh_shape(
    shape: Shape, chart: Chart, size: Size | None, inner: Sequence[Any], nodes: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and oriented cells for `shape`, following the borders of `inner` shapes.

    With no `size`, it is the one that gives about so many `nodes`.
    """
    progress("Meshing")
    measure, seeds = shape.measure * chart.factors.prod(), None
    if isinstance(shape, Surface):
        measure = shape.measure / shape.extents.max() ** shape.dim
        if size is None or callable(size):
            survey = Sizes(SURFACE_SURVEY[shape.dim] * chart.length, shape, chart, measure, None)
            seeds, cells = _surface(shape, chart, survey, ())
            measure = volumes(lay_flat(edge_vectors(seeds, cells))).sum()
    if size is None:
        size = size_for(nodes or DEFAULT_NODES[shape.dim], measure, shape.dim) * chart.length
    sizes = Sizes(size, shape, chart, measure, seeds)
    if isinstance(shape, Intervals):
        return _segments(shape, chart, sizes, inner)
    if isinstance(shape, Surface):
        points, cells = _surface(shape, chart, sizes, inner)
    elif isinstance(shape, Outline):
        points, cells = _triangles(shape, chart, sizes, inner)
    else:
        points, cells = mesh_solid(shape, chart, sizes, inner)
    flipped = inverted_cells(points, cells)
    cells[flipped, :2] = cells[flipped, 1::-1]
    points, cells = split_pinches(points, cells)  # which also drops unused nodes
    return chart.back(points), cells


def _surface(
    shape: Surface, chart: Chart, sizes: Sizes, inner: Sequence[Any]
) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(shape.body, Outline):
        return mesh_solid(shape, chart, sizes, inner)
    faces = trace_faces(shapely.transform(shape.body.polygons, chart.forward), sizes)
    rings = [ring[:-1] for face in rings_of(faces) for ring in face]
    numbers = np.split(np.arange(sum(map(len, rings))), np.cumsum(list(map(len, rings)))[:-1])
    return np.vstack(rings), np.vstack([np.c_[ring, np.roll(ring, -1)] for ring in numbers])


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


def _triangles(
    shape: Outline, chart: Chart, sizes: Sizes, inner: Sequence[Outline]
) -> tuple[np.ndarray, np.ndarray]:
    polygons, *others = (shapely.transform(s.polygons, chart.forward) for s in (shape, *inner))
    faces = trace_faces(polygons, sizes, others)
    numbers: dict[tuple[float, ...], int] = {}
    loops = [
        [np.array([numbers.setdefault(tuple(xy), len(numbers)) for xy in ring]) for ring in face]
        for face in rings_of(faces)
    ]
    exact = np.array(list(numbers))
    points = rounded(exact)
    valid = (shapely.transform(face, rounded).is_valid for face in faces)
    if len(np.unique(points, axis=0)) < len(points) or not all(valid):
        points = exact
    job = {"dim": 2, "points": points, "faces": loops, **size_options(sizes)}
    answer = run_mesher(job, sizes.nodes + len(points))
    nodes, cells = answer["points"][:, :2], answer["cells"]
    kept = np.array_equal(nodes[: len(points)], points)
    nodes[: len(points)] = exact
    area = np.abs(determinants(edge_vectors(nodes, cells))).sum() / 2
    if not kept or abs(area / shapely.area(faces).sum() - 1) > 1e-6:
        raise MesherError("gmsh's triangles do not fill the outline. Try another size.")
    return nodes, cells
