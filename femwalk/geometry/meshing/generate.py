"""From a shape and sizes to nodes and cells."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from femwalk.errors import muted, progress
from femwalk.geometry.cells.bends import Bends
from femwalk.geometry.cells.repair import inverted_cells
from femwalk.geometry.cells.simplices import determinants, edge_vectors, lay_flat, volumes
from femwalk.geometry.cells.topology import split_pinches
from femwalk.geometry.frame import Chart
from femwalk.geometry.mesher.process import GRID, MesherError, piece_numbers, rounded, run_mesher
from femwalk.geometry.meshing.borders import Traced, even_steps, rings_of, sample_sizes, traced_in
from femwalk.geometry.meshing.carving import carve, detail_of
from femwalk.geometry.meshing.sizing import (
    DEFAULT_NODES,
    Following,
    Size,
    Sizes,
    size_for,
    size_options,
)
from femwalk.geometry.meshing.solids import mesh_solid
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.shape import Shape
from femwalk.geometry.shapes.surface import Surface
from femwalk.numerics.lagrange import lattice

# The size, in the chart, of the mesh that first tells how large a surface or curve is.
SURFACE_SURVEY = {1: 1e-3, 2: 0.02}
# Cells beside an outline's short sides are this many times as long, and heed so many such sides.
BESIDE_SHORT, NEAREST_SEEDS = 1.5, 8
# A scan's detail may take this share of the nodes, and raise their default to so many.
DETAILED, SCAN_NODES = 0.8, 100_000


class Cells(NamedTuple):
    """Nodes and cells. The keys of the `bends` are the numbers of these nodes.

    Cells with one number among `pieces` are on one side of every border that the mesher followed.
    """

    points: np.ndarray
    cells: np.ndarray
    bends: Bends | None
    pieces: np.ndarray


def mesh_shape(
    shape: Shape,
    chart: Chart,
    size: Size | None,
    inner: Sequence[Any],
    nodes: float | None,
    following: Following,
) -> Cells:
    """Nodes and oriented cells for `shape`, `following` it and the borders of `inner` shapes.

    With no `size`, it is the one that gives about so many `nodes`.
    """
    progress("Meshing")
    measure, seeds = shape.measure * chart.factors.prod(), None
    if isinstance(shape, Surface):
        measure = shape.measure / shape.extents.max() ** shape.dim
        if size is None or callable(size):
            survey = Sizes(SURFACE_SURVEY[shape.dim] * chart.length, shape, chart, measure, None)
            surveyor: Any = partial(carve, spare=0) if shape.scans() else _surface
            with muted():
                seeds, cells, *_ = surveyor(shape, chart, survey, (), Following())
            seeds, cells = split_pinches(seeds, cells) if shape.scans() else (seeds, cells)
            measure = volumes(lay_flat(edge_vectors(seeds, cells))).sum()
    detail, usual = detail_of([shape, *inner], following), DEFAULT_NODES[shape.dim]
    budget = nodes or max(usual, min(detail, SCAN_NODES))
    if size is None:
        even = budget - min(detail, DETAILED * budget)
        size = size_for(even, measure, shape.dim) * chart.length
    sizes = Sizes(size, shape, chart, measure, seeds)
    if isinstance(shape, Intervals):
        points, cells = _segments(shape, chart, sizes, inner)
        return Cells(points, cells, None, np.arange(len(cells)))
    mesher: Any = _surface if isinstance(shape, Surface) else mesh_solid
    mesher = _triangles if isinstance(shape, Outline) else mesher
    if shape.scans():
        mesher = partial(carve, spare=min(detail, DETAILED * budget))
    points, cells, bends, pieces = mesher(shape, chart, sizes, inner, following)
    flipped = inverted_cells(points, cells)
    cells[flipped, :2] = cells[flipped, 1::-1]
    points, parted = split_pinches(points, cells)  # which also drops unused nodes
    if bends is not None:
        sites = np.empty(len(points), np.int64)
        sites[parted] = cells
        bends = bends._replace(sites=sites, shifts=bends.shifts / chart.factors)
    return Cells(chart.back(points), parted, bends, pieces)


def _surface(
    shape: Surface, chart: Chart, sizes: Sizes, inner: Sequence[Any], following: Following
) -> Cells:
    if not isinstance(shape.body, Outline):
        return Cells(*mesh_solid(shape, chart, sizes, inner, following))
    traced = traced_in(chart, [shape.body], sizes, following)
    rings = [ring[:-1] for face in rings_of(traced.faces) for ring in face]
    numbers = np.split(np.arange(sum(map(len, rings))), np.cumsum(list(map(len, rings)))[:-1])
    cells = np.vstack([np.c_[ring, np.roll(ring, -1)] for ring in numbers])
    return Cells(np.vstack(rings), cells, _bends(np.vstack(rings), traced), np.arange(len(cells)))


def _bends(points: np.ndarray, traced: Traced) -> Bends | None:
    """Those of the chords, whose ends are among `points`."""
    moved, rough = np.abs(traced.shifts).max(axis=2) > 0, bool(traced.rough.any())
    if not (moved.any() or rough):
        return None
    moved[:, 1:-1] |= moved.any(axis=1, keepdims=True)
    keys = KDTree(points).query(traced.ends)[1][:, lattice(1, moved.shape[1] - 1)]
    return Bends(np.arange(len(points)), keys[moved], traced.shifts[moved], rough)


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
    shape: Outline, chart: Chart, sizes: Sizes, inner: Sequence[Outline], following: Following
) -> Cells:
    traced = traced_in(chart, [shape, *inner], sizes, following)
    job = {"dim": 2, **size_options(sizes, following)}
    if slope := following.gradation:
        seeds, short = _short_sides(traced, sizes)
        job["seeds"] = np.pad(rounded(seeds), ((0, 0), (0, 1))), short.astype(np.float32)
        if len(seeds):
            graded = partial(_graded, sizes, KDTree(seeds), short, slope)
            traced = traced_in(chart, [shape, *inner], graded, following)
    numbers: dict[tuple[float, ...], int] = {}
    loops = [
        [np.array([numbers.setdefault(tuple(xy), len(numbers)) for xy in ring]) for ring in face]
        for face in rings_of(traced.faces)
    ]
    exact = np.array(list(numbers))
    points = rounded(exact)
    valid = (shapely.transform(face, rounded).is_valid for face in traced.faces)
    if len(np.unique(points, axis=0)) < len(points) or not all(valid):
        points = exact
    answer = run_mesher(job | {"points": points, "faces": loops}, sizes.nodes + len(points))
    nodes, cells = answer["points"][:, :2], answer["cells"]
    used = np.unique(cells)
    gaps, found = KDTree(nodes[used], balanced_tree=False).query(points)
    order = np.r_[used[found], np.setdiff1d(used, used[found])]  # the border's nodes come first
    numbering = np.empty(len(nodes), np.int64)
    numbering[order], nodes = np.arange(len(order)), np.vstack([exact, nodes[order[len(exact) :]]])
    pieces, cells = piece_numbers(answer), numbering[cells]
    area = np.abs(determinants(edge_vectors(nodes, cells))).sum() / 2
    if gaps.any() or abs(area / shapely.area(traced.faces).sum() - 1) > 1e-6:
        raise MesherError("gmsh's triangles do not fill the outline. Try another size.")
    return Cells(nodes, cells, _bends(exact, traced), pieces)


def _short_sides(traced: Traced, sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """The vertices whose sides are far shorter than the size there, and a size for each."""
    lengths = np.linalg.norm(np.diff(traced.ends, axis=1), axis=2).repeat(2)
    points, numbers = np.unique(traced.ends.reshape(-1, 2), return_inverse=True, axis=0)
    logs = np.bincount(numbers.ravel(), np.log(lengths)) / np.bincount(numbers.ravel())
    short = (wanted := BESIDE_SHORT * np.exp(logs)) < sizes(points) / 2
    return points[short], wanted[short]


def _graded(
    sizes: Sizes, seeds: KDTree, short: np.ndarray, slope: float, points: np.ndarray
) -> np.ndarray:
    distances, nearest = seeds.query(points, list(range(1, min(len(short), NEAREST_SEEDS) + 1)))
    return np.minimum(sizes(points), (short[nearest] + slope * distances).min(axis=1))
