"""Cutting a mesh where a test on points changes its answer, which no mesher can be told of."""

from dataclasses import replace

import numpy as np

from femwalk.checks import percent
from femwalk.errors import warn
from femwalk.geometry.cells.bends import Bends
from femwalk.geometry.cells.topology import edges_of, find_rows
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.naming.places import STRAIGHT, Ground, Places, Test
from femwalk.numerics.lagrange import lattice, powers

# A border within this share of an edge from its end is taken to pass through that end.
SNAP = 0.005
# By their dimension, cells and facets are searched for a border at the nodes of this order, …
SEARCH_ORDER = {0: 1, 1: 8, 2: 4, 3: 2}
# … and those that it crosses are measured at so many points.
SAMPLES = 64
# A crossing is found to one part in 2^this of its edge.
HALVINGS = 32
# Edges are searched this far inside their cell, as a test may be in doubt on a cell's very side.
INWARDS = 1e-7
# Cells on a curved border are halved until this share of what it holds is misplaced, …
GOAL = 1e-3
# … for up to so many rounds, and so many times the cells or so many more. Over the last is told.
ROUNDS, GROWTH, MORE, TOLD = 12, 2.0, 1500, 0.01


def cut_along(ground: Ground, test: Test, in_cells: bool, what: str) -> Ground:
    """`ground` with edges where `test` changes its answer: on the walls, or `in_cells`."""

    def searched(each: Ground) -> tuple[Places, Places]:
        places = each.cells if in_cells else each.walls
        return places, places.part(_crossed(places, test))

    if not (in_cells or len(ground.mesh.walls)):
        return ground
    most = max(GROWTH * len(ground.mesh.cells), len(ground.mesh.cells) + MORE)
    for round in range(ROUNDS + 1):
        if not len((crossed := searched(ground)[1]).rows):
            return ground
        cells = ground.mapped
        edges = find_rows(edges_of(crossed.rows).reshape(-1, 2), cells.edges.ends)
        cut = _divided(ground, cells.split(*_crossings(crossed, test)))
        if (missed := _misplaced(*searched(cut), test)) <= GOAL or round == ROUNDS:
            break
        finer = cells.halved(np.isin(np.arange(len(cells.lengths)), edges), cells.lengths)
        if len(finer.cells) > most:
            break
        ground = _divided(ground, finer)
    if missed > TOLD:
        warn(
            f"the mesh misplaces about {percent(missed)} of {what}, whose edge runs through its "
            "cells. Name it by a simple Domain, which a mesh follows exactly, or use more nodes."
        )
    return cut


def _passing(test: Test, points: np.ndarray) -> np.ndarray:
    return test(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])


def _crossed(places: Places, test: Test) -> np.ndarray:
    """The places in which `test` has both answers."""
    dim = places.rows.shape[1] - 1
    weights = (1 - (dim + 1) * SNAP) * powers(dim, SEARCH_ORDER[dim]) / SEARCH_ORDER[dim] + SNAP
    weights = np.vstack([weights, np.full(dim + 1, 1 / (dim + 1))])
    passed = _passing(test, places.points(weights))
    rows = np.flatnonzero(passed.any(axis=1) & ~passed.all(axis=1))
    if len(rows):  # a test for a curved wall may fail only because the cells stray from it
        passed = _passing(test, places.part(rows).exact(weights)[0])
        rows = rows[passed.any(axis=1) & ~passed.all(axis=1)]
    return rows


def _crossings(crossed: Places, test: Test) -> tuple[np.ndarray, np.ndarray]:
    """The edges whose ends differ, the longest first, and the share of each before the change."""
    count, width = crossed.rows.shape
    pairs = edges_of(np.argsort(crossed.rows))  # so that each runs as it does in the mesh
    ends = np.take_along_axis(crossed.rows[:, None], pairs, 2).reshape(-1, 2)
    edges = find_rows(ends, crossed.ground.mapped.edges.ends)
    start, end = np.moveaxis(np.eye(width)[pairs], 2, 0)

    def at(shares: np.ndarray) -> np.ndarray:
        weights = start + shares[..., None] * (end - start)
        return _passing(test, crossed.points((1 - INWARDS) * weights + INWARDS / width))

    shares = np.full((count, pairs.shape[1]), SNAP)
    rows = np.flatnonzero((first := at(shares)) != at(1 - shares))
    for halving in range(1, HALVINGS + 1):
        step = (1 - 2 * SNAP) / 2**halving
        shares += step * (at(shares + step) == first)
    rows = rows[np.unique(edges[rows], return_index=True)[1]]
    rows = rows[np.argsort(-crossed.ground.mapped.lengths[edges[rows]], kind="stable")]
    return edges[rows], shares.ravel()[rows]


def _misplaced(places: Places, crossed: Places, test: Test) -> float:
    """What is on the wrong side in the `crossed` places, as a share of all that passes `test`."""
    if not len(crossed.rows):
        return 0.0
    count, corners = crossed.rows.shape
    weights = np.random.default_rng(0).dirichlet(np.ones(corners), (count, SAMPLES))
    shares = _passing(test, crossed.exact(weights)[0]).mean(axis=1)
    wrong = np.abs(shares - test(crossed.probes[0])) @ crossed.measures
    return float(wrong / max(test(places.probes[0]) @ places.measures, wrong, 1e-300))


def _divided(ground: Ground, cells: MappedCells) -> Ground:
    """The ground of these pieces of its cells, which bend as those did."""
    if cells.whole:
        return ground
    mesh, bends, dim, order = cells.mesh, ground.mesh.bends, cells.dim, cells.order
    # A new node on a side at x = 0 is to be exactly there, for a test may ask just that.
    points, old = mesh.points[cells.cells], ground.mesh.points[ground.mesh.cells[cells.roots]]
    for corner in old.swapaxes(0, 1)[:, :, None]:
        points = np.where(np.abs(points - corner) * mesh.chart.factors < STRAIGHT, corner, points)
    nodes = np.empty_like(mesh.points)
    nodes[cells.cells], nodes[: len(ground.mesh.points)] = points, ground.mesh.points
    if bends is not None:
        bent, places = np.flatnonzero(cells.bent[cells.roots] >= 0), powers(dim, order) / order
        corners, points = cells.corners[cells.cells[bent]], cells.points(bent, places)
        shifts = points - corners[:, :1] - places @ (corners - corners[:, :1])
        keys = cells.cells[bent][:, lattice(dim, order)].reshape(-1, order)
        bends = Bends(np.arange(cells.count), keys, shifts.reshape(-1, mesh.width), bends.rough)
    return replace(
        ground, mesh=replace(mesh, points=nodes, bends=bends), pieces=ground.pieces[cells.roots]
    )
