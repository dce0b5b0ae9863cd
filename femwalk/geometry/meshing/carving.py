"""Meshes of solids that are known only by a test on points, as scans are.

A lattice is refined where borders turn, and cut along them. Nodes that lie near a border move onto
it, which leaves no slivers (after Labelle and Shewchuk's isosurface stuffing, 2007).
"""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from femwalk.checks import percent
from femwalk.errors import InputError, ResolutionWarning, warn
from femwalk.geometry.cells.bends import Bends
from femwalk.geometry.cells.simplices import centres, determinants, edge_vectors
from femwalk.geometry.cells.splitting import Pieces
from femwalk.geometry.cells.topology import (
    edges_of,
    facets_of,
    find_rows,
    outer_facets,
    shared_facets,
)
from femwalk.geometry.frame import Chart
from femwalk.geometry.meshing.sizing import Following, Sizes
from femwalk.geometry.shapes.shape import Shape
from femwalk.geometry.shapes.surface import Surface
from femwalk.geometry.shapes.voxels import Voxels

# The first lattice has at least so many blocks along the shape.
FIRST_BLOCKS = 6
# A lattice has as many nodes as a mesh whose size is this share of its blocks' side, …
PER_BLOCK = 0.93
# … and no edges longer than this many sizes.
LONGEST = 2.0
# For a border's sake, no edge of fewer voxels is halved.
FINEST = 2.0
# A node moves onto a border that is within this share of its shortest edge, …
WARP = 0.35
# … unless a cell would keep less than this share of its volume.
CRUSHED = 0.25
# One that cannot move has a cut no nearer than this share of the edge.
NEAREST = 0.02
HALVINGS = 16
# Each block in which a border turns too much brings about so many nodes.
PER_DETAIL = 3
# So does each edge that crosses a wall.
PER_CROSSING = 0.3
# Detail gets this share of its nodes, however many the sizes have taken.
SURELY = 0.7
# An edge bends by no more than this share of its length.
BEND = 0.2
# Of the volume: a mesh that misplaces the first is rough, and the second is told.
ROUGH, TOLD = 2e-3, 0.02
SAMPLES = 50_000
# The bit of a node that is on a border between labels; lower ones are for the sides of the box.
BORDER = 1 << 6

Labels = Callable[[np.ndarray], np.ndarray]


class Lattice(NamedTuple):
    """Cells with ascending corners. A node moves only towards one that has all its `ties`."""

    points: np.ndarray
    cells: np.ndarray
    ties: np.ndarray

    @property
    def pieces(self) -> Pieces:
        every, width = np.arange(len(self.cells)), self.cells.shape[1]
        return Pieces(self.cells, every, np.empty((len(every), width, 0)), every)

    def split(
        self, pieces: Pieces, edges: np.ndarray, shares: np.ndarray
    ) -> tuple["Lattice", np.ndarray]:
        """With a node after `shares` of some `edges`; and the cell that each new one was in."""
        a, b = pieces.edges.ends[edges].T
        new = self.points[a] + shares[:, None] * (self.points[b] - self.points[a])
        ties, cut = np.r_[self.ties, self.ties[a] & self.ties[b]], pieces.split(edges, shares)
        return Lattice(np.vstack([self.points, new]), cut.cells, ties), cut.roots

    @property
    def volumes(self) -> np.ndarray:
        """With their signs, and six times over."""
        return determinants(edge_vectors(self.points, self.cells))


def detail_of(shapes: Sequence[Shape], following: Following) -> int:
    """About how many nodes it takes to follow the borders of the scans in some shapes.

    Those are meshed by carving only if the first has one.
    """
    scans = {each for shape in shapes for each in shape.scans()} if shapes[0].scans() else ()
    return PER_DETAIL * sum(each.detail(_turn(following)) for each in scans)


def _turn(following: Following) -> float:
    """The angle by which a border may turn along an edge."""
    return float(2 * np.pi / following.per_turn * np.sqrt(following.coarseness))


def carve(
    shape: Shape,
    chart: Chart,
    sizes: Sizes,
    inner: Sequence[Shape],
    following: Following,
    spare: float,
) -> tuple[np.ndarray, np.ndarray, Bends, np.ndarray]:
    """What `mesh_solid` gives. So many `spare` nodes are for following detail."""
    body, skin = (shape.body, True) if isinstance(shape, Surface) else (shape, False)
    box, parts = (
        chart.forward(body.bounds),
        list(dict.fromkeys(v for s in inner for v in s.scans())),
    )

    def inside(points: np.ndarray) -> np.ndarray:
        return body.contains(chart.back(np.clip(points, *box * (1 - 1e-7))))

    def labels(points: np.ndarray) -> np.ndarray:
        found = np.zeros(len(points), np.int64)
        for each in parts:
            found = found * (int(each.labels.max()) + 1) + each.at(chart.back(points))
        return found

    spare = (spare + sizes.nodes) / np.sqrt(following.coarseness) - sizes.nodes
    lattice = _refined(
        _first(box, sizes.largest),
        inside,
        sizes,
        [*body.scans(), *parts],
        chart,
        _turn(following),
        spare,
        skin,
    )
    codes = np.zeros(len(lattice.cells), np.int64)
    if parts:
        lattice, codes, _ = _cut(lattice, labels)
    lattice, held, roots = _cut(lattice, inside)
    if not held.any():
        raise InputError("no cell lies in the scan's shape, which is too thin. Use more nodes.")
    ends, shifts = _bends(lattice, np.where(held, codes[roots], -1), inside, labels)
    missed, lost = _misplaced(lattice, held, codes[roots], ends, shifts, inside, labels)
    if max(missed, lost) > TOLD:
        what = "the scan" if missed > TOLD else "the scan's worst region"
        warn(
            f"the mesh misplaces about {percent(missed if missed > TOLD else lost)} of {what}, "
            "whose detail is finer than its cells. "
            "Use more nodes, or a part of the scan.",
            ResolutionWarning,
        )
    cells, codes = lattice.cells[held], np.unique(codes[roots][held], return_inverse=True)[1]
    if skin:
        walls, owners = outer_facets(cells)
        cells, codes = walls, codes[owners]
    bends = Bends(np.arange(len(lattice.points)), ends, shifts, max(missed, lost) > ROUGH)
    return lattice.points, cells, bends, codes


def _first(box: np.ndarray, size: float) -> Lattice:
    """Blocks whose halving leads to this size. Neighbours mirror each other, and favour no axis."""
    side = size / PER_BLOCK
    side *= 2 ** max(np.floor(np.log2(1 / (FIRST_BLOCKS * side))), 0)
    counts = np.ceil((box[1] - box[0]) / side).astype(int)
    places = np.indices(counts + 1).reshape(3, -1).T
    blocks = np.indices(counts).reshape(3, -1).T[:, None, None]
    paths = np.array(
        [np.cumsum(np.eye(4, 3, -1, int)[:, turn], 0) for turn in permutations(range(3))]
    )
    corners = blocks + np.where(blocks % 2, 1 - paths, paths)
    cells = np.ravel_multi_index(tuple(np.moveaxis(corners, -1, 0)), counts + 1).reshape(-1, 4)
    ties = np.hstack([places == 0, places == counts]) @ (1 << np.arange(6))
    return Lattice(box[0] + places / counts * (box[1] - box[0]), np.sort(cells), ties)


def _refined(
    lattice: Lattice,
    inside: Labels,
    sizes: Sizes,
    scans: list[Voxels],
    chart: Chart,
    turn: float,
    spare: float,
    hollow: bool,
) -> Lattice:
    """Halved to its `sizes`, and then where most would be misplaced."""
    unit, most = 1 / chart.factors.prod() ** (1 / 3), 0.0
    while True:
        pieces, held = lattice.pieces, inside(lattice.points)
        ends, of = pieces.edges.ends, pieces.edges.of
        lengths = np.linalg.norm(np.diff(lattice.points[ends], axis=1)[:, 0], axis=1)
        longest = np.unique(of[np.arange(len(of)), lengths[of].argmax(axis=1)])
        middles, spans = lattice.points[ends[longest]].mean(axis=1), unit * lengths[longest]
        harm, near = np.zeros(len(longest)), np.zeros(len(longest), bool)
        for voxels in scans:
            turns, areas, worth = voxels.turns(chart.back(middles), spans)
            there = (areas > 0.05 * spans**2) | ((turns > 1) & (areas > 0))
            wanted = there & (turns > turn) & (spans > FINEST * voxels.steps.prod() ** (1 / 3))
            harm, near = (
                np.maximum(harm, wanted * turns * worth * spans),
                near | (there & (not voxels.filled)),
            )
        own = held[ends[longest]] & ((lattice.ties[ends[longest]] > 0) | (not hollow))
        chosen = (near | own.any(axis=1)) & (lengths[longest] > LONGEST * sizes(middles))
        every, order = np.arange(len(ends)), longest[np.argsort(-harm)]
        edges = pieces.closed(np.isin(every, longest[chosen]), lengths)
        if not chosen.any():
            nodes = (not hollow) * held.sum() + PER_CROSSING * (held[ends].sum(axis=1) == 1).sum()
            most = most or max(sizes.nodes + spare, nodes + SURELY * spare)
            room, count = most - nodes, int((harm > harm.max() / 4).sum())
            if room < 0.05 * most or not count:
                return lattice
            while (
                len(edges := pieces.closed(np.isin(every, order[:count]), lengths)) > room
                and count > 1
            ):
                count //= 2
        lattice = lattice.split(pieces, edges, np.full(len(edges), 0.5))[0]


def _crossings(labels: Labels, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The share of each way at which the label changes."""
    first, shares = labels(starts), np.zeros(len(starts))
    for step in 0.5 ** np.arange(1, HALVINGS + 1):
        shares += step * (labels(starts + (shares + step)[:, None] * (ends - starts)) == first)
    return shares + 0.5 ** (HALVINGS + 1)


def _cut(lattice: Lattice, labels: Labels) -> tuple[Lattice, np.ndarray, np.ndarray]:
    """With faces where the label changes; each cell's label; and the cell that it was in."""
    pieces, points, ties = lattice.pieces, lattice.points, lattice.ties
    own, ends = labels(points), pieces.edges.ends
    crossed = np.flatnonzero(own[ends[:, 0]] != own[ends[:, 1]])
    shares = _crossings(labels, *points[ends[crossed].T])
    lengths, shortest = (
        np.linalg.norm(np.diff(points[ends], axis=1)[:, 0], axis=1),
        np.full(len(points), np.inf),
    )
    np.minimum.at(shortest, ends, lengths[:, None])
    nodes, others = ends[crossed].T.ravel(), ends[crossed].T[::-1].ravel()
    ways = np.r_[shares, 1 - shares]
    distances = ways * np.tile(lengths[crossed], 2)
    rows = np.flatnonzero((distances < WARP * shortest[nodes]) & (ties[nodes] & ~ties[others] == 0))
    rows = rows[np.argsort(distances[rows], kind="stable")]
    rows = rows[np.unique(nodes[rows], return_index=True)[1]]
    moves, before = np.zeros(points.shape), lattice.volumes
    moves[nodes[rows]] = ways[rows, None] * (points[others[rows]] - points[nodes[rows]])
    while (bad := lattice._replace(points=points + moves).volumes / before < CRUSHED).any():
        corners = lattice.cells[bad]
        moves[corners[np.arange(len(corners)), np.square(moves[corners]).sum(2).argmax(1)]] = 0
    moved = np.logical_or.reduce(moves != 0, axis=1)
    left = np.flatnonzero(~moved[ends[crossed]].any(axis=1))
    order = np.argsort(-lengths[crossed[left]], kind="stable")
    warped = Lattice(points + moves, lattice.cells, ties | BORDER * moved)
    cut, roots = warped.split(
        pieces, crossed[left][order], np.clip(shares[left][order], NEAREST, 1 - NEAREST)
    )
    cut.ties[len(points) :] |= BORDER
    # A cell has the label of a corner that is on no border; if it has none, of its middle.
    clear = np.r_[~moved, np.zeros(len(left), bool)][cut.cells]
    found = own[np.where(clear, cut.cells, 0).max(axis=1)]
    found[~clear.any(axis=1)] = labels(centres(cut.points, cut.cells[~clear.any(axis=1)]))
    return cut, found, roots


def _bends(
    lattice: Lattice, codes: np.ndarray, inside: Labels, labels: Labels
) -> tuple[np.ndarray, np.ndarray]:
    """The edges on borders, and the ways from their middles to those. Outside, `codes` are −1."""
    points, slots = lattice.points, shared_facets(lattice.cells)
    slots = slots[np.diff(codes[slots // 4], axis=1)[:, 0] != 0]
    slots = np.take_along_axis(slots, np.argsort(codes[slots // 4], axis=1), 1)
    facets, outer = facets_of(lattice.cells)[slots[:, 0]], codes[slots[:, 0] // 4] < 0
    normals = np.cross(*(points[facets[:, 1:]] - points[facets[:, :1]]).swapaxes(0, 1))
    outwards = points[facets[:, 0]] - centres(points, lattice.cells[slots[:, 1] // 4])
    normals *= np.sign(np.vecdot(normals, outwards))[:, None]
    found, done = [], np.empty((0, 2), np.int64)
    for chosen, test in ((outer, inside), (~outer, labels)):
        ends, numbers = np.unique(
            np.sort(edges_of(facets[chosen]).reshape(-1, 2)), False, True, axis=0
        )
        ways = np.zeros((len(ends), 3))
        np.add.at(ways, numbers.ravel(), normals[chosen].repeat(3, axis=0))
        sides = np.bitwise_and(*lattice.ties[ends].T)
        ways *= (sides | sides >> 3)[:, None] & [1, 2, 4] == 0
        middles, spans = points[ends].mean(axis=1), np.diff(points[ends], axis=1)[:, 0]
        ways -= spans * (np.vecdot(ways, spans) / np.vecdot(spans, spans))[:, None]
        ways *= (BEND * np.linalg.norm(spans, axis=1) / (np.linalg.norm(ways, axis=1) + 1e-300))[
            :, None
        ]
        met = (test(middles - ways) != test(middles + ways)) & ~np.isin(
            ends @ [len(points), 1], done @ [len(points), 1]
        )
        middles, ways, done = middles[met], ways[met], ends
        found.append(
            (ends[met], (2 * _crossings(test, middles - ways, middles + ways) - 1)[:, None] * ways)
        )
    return np.vstack([ends for ends, _ in found]), np.vstack([shifts for _, shifts in found])


def _misplaced(
    lattice: Lattice,
    held: np.ndarray,
    codes: np.ndarray,
    ends: np.ndarray,
    shifts: np.ndarray,
    inside: Labels,
    labels: Labels,
) -> tuple[float, float]:
    """The share of what is `held` that is labelled wrongly, and the most that a label is off."""
    cells, volumes = lattice.cells, np.abs(lattice.volumes)
    owners = np.arange(len(cells)).repeat(count := max(SAMPLES // len(cells), 1))
    weights = np.random.default_rng(0).dirichlet(np.ones(4), len(owners))
    points = np.einsum("mk,mkx->mx", weights, lattice.points[cells[owners]])
    rows = find_rows(edges_of(cells).reshape(-1, 2), ends).reshape(len(cells), -1)
    shifts = np.vstack([shifts, np.zeros(3)])
    for own, (a, b) in zip(rows.T, edges_of(np.arange(4)[None])[0], strict=True):
        points += 4 * (weights[:, a] * weights[:, b])[:, None] * shifts[own[owners]]
    given, true = np.where(held, codes, -1)[owners], np.where(inside(points), labels(points), -1)
    numbers = np.unique(np.r_[-1, given, true], return_inverse=True)[1][1:].reshape(2, -1)
    shares, kinds = volumes[owners] / count, numbers.max() + 1
    ours, theirs = (np.bincount(each, shares, kinds)[1:] for each in numbers)
    # What chance alone could give does not count.
    noise = np.bincount(numbers.ravel(), np.tile((shares * (given != true)) ** 2, 2), kinds)[1:]
    off = (np.abs(ours - theirs) - 2 * np.sqrt(noise)) / np.maximum(ours, theirs)
    return float(shares[given != true].sum() / volumes[held].sum()), float(off.max(initial=0))
