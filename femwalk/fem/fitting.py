"""A mesh that fits a walk: the loop of pilot mesh, density, better mesh."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from scipy.spatial import KDTree

from femwalk.checks import as_points
from femwalk.errors import InputError, muted, warn
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.problem.problem import Problem
from femwalk.fem.space.space import Space
from femwalk.front import unwrap
from femwalk.geometry.cells.topology import edges_of, first_of_each, graded, row_labels
from femwalk.geometry.exact import Geometry
from femwalk.geometry.mesh.mesh import Mesh, mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.mesher.process import MesherError
from femwalk.geometry.meshing.sizing import DEFAULT_NODES, NODES_PER_CUBE, check_nodes, size_for

# Meshes aim at this share of the budget, as walls and borders add nodes that are hard to foresee.
AIM = 0.8
# A pilot mesh has this share of the nodes, or as many as cost no more than starting the mesher.
PILOT_SHARE, PILOT_NODES = 0.25, 4000
# One that proves too coarse somewhere is graded in turn.
PILOT_ROUNDS, TOO_COARSE = 3, 4.0
# Sizes grow by at most this much for each unit of distance. Sudden changes cost accuracy.
GRADATION = 0.25
# The limits on sizes, as multiples of the uniform size for the same budget.
FINEST, COARSEST = 0.01, {1: 6.0, 2: 3.0, 3: 1.7}
# Lengths that cells should resolve, as shares of the domain's: a typical spread, …
SPREAD = 0.1
# … and that within which cells round a focus are all alike.
FOCUS = 0.05
# A fast change in the density makes cells at most this much smaller.
STEEPEST = 3.0
# A node takes the mean of its cells' sizes, up to this much above the least. A slow region can have
# coarser cells at its edge, where the fast side evens the field out.
EDGE_RELIEF = 1.25
# The CAD kernel is too slow to follow a border of more triangles than this.
MOST_BORDER_FACES = 500


def space_for(problem: Problem) -> Space:
    """The space on a problem's mesh, or on one that is fitted to its domain."""
    shape, metric = problem.shape, problem.metric
    if isinstance(shape, Mesh):
        return Space(shape if metric is None else mesh_of(unwrap(shape).under(metric)))
    return Space(mesh_of(_fitted(problem, unwrap(shape)).under(metric)))


def _fitted(problem: Problem, domain: Geometry) -> Triangulation:
    """Cells are small where the walker is slow, where the density changes fast, and round the
    focus. They follow the borders of regions, within the budget."""
    budget = int(as_budget(problem.max_nodes) or DEFAULT_NODES[domain.dim] / AIM)
    parts, width, given = problem.medium.parts(), domain.bounds.shape[1], problem.focus
    focus = np.empty((0, width)) if given is None else as_points(given, "focus", width)
    borders, nodes, sizes = _region_borders(domain, parts), AIM * budget, None

    def meshed(nodes: float) -> Triangulation:
        try:
            return domain.mesh(sizes and sizes.function(nodes), borders, nodes)
        except MesherError as error:
            if not borders:
                raise
            warn(f"the mesh cannot follow the regions' borders, so they cut through cells: {error}")
            borders.clear()
            return meshed(nodes)

    if len(focus) or problem.metric is not None or not all(isinstance(p, Constant) for p in parts):
        few = min(nodes, max(PILOT_SHARE * nodes, PILOT_NODES))
        for _ in range(PILOT_ROUNDS):
            sizes = SizeField(meshed(few), problem, focus)
            if sizes.resolved(few):
                break
    mesh = meshed(nodes)
    for _ in range(3):
        if len(mesh.points) > budget:
            nodes *= (0.9 * budget / len(mesh.points)) ** 1.5
            mesh = meshed(nodes)
    if (count := len(mesh.points)) > budget:
        warn(f"the shape's own detail needs {count:,} nodes, more than the budget of {budget:,}.")
    return mesh


def as_budget(max_nodes: int | None) -> int | None:
    """The checked number of nodes."""
    if not (max_nodes is None or (isinstance(max_nodes, Integral) and int(max_nodes) >= 10)):
        raise InputError(f"max_nodes must be a whole number, 10 or more; got {max_nodes!r}.")
    if max_nodes is not None:
        check_nodes(float(max_nodes), 2, "max_nodes", "Give a smaller budget.")
    return max_nodes


def _region_borders(domain: Geometry, parts: list[Expression]) -> list[Geometry]:
    """The shapes whose borders a mesh of `domain` should follow for these densities."""
    borders = [part.border(domain.bounds) for part in parts]
    if domain.shape.faces > MOST_BORDER_FACES or domain.dim < min(2, domain.bounds.shape[1]):
        return []
    return [b for b in borders if b is not None and b.shape.faces <= MOST_BORDER_FACES]


class SizeField:
    """The sizes that suit a problem, at the nodes of a pilot mesh, for any number of nodes."""

    def __init__(self, pilot: Triangulation, problem: Problem, focus: np.ndarray) -> None:
        self._pilot, dim, measured = pilot, pilot.dim, pilot.under(problem.metric)
        with muted():  # whatever there is to say is said of the final mesh
            found = problem.medium.on(Space(mesh_of(measured)), sketch=True)
        located = pilot.locate_inside(focus, "the source or focus")
        foci, stretch = located.nodes[located.weights > 0.2], measured.sizes / pilot.sizes
        self._edges = edges_of(pilot.cells).reshape(-1, 2)
        self._edges = self._edges[first_of_each(row_labels(self._edges))]
        self._lengths = pilot.frame.distance(*pilot.points[self._edges.T])
        # Where the walker is slow its spread is short: lengths go as √D.
        with np.errstate(all="ignore"):
            logs = np.log(found.conductivity / found.capacity) / 2 - np.log(stretch)
        logs = np.nan_to_num(logs, posinf=700, neginf=-700)
        speeds = np.exp(np.minimum(logs - logs.min(), 50))
        typical = np.average(speeds, weights=pilot.volumes * speeds**-dim)
        extent = pilot.chart.length
        lengths = SPREAD * extent * speeds / typical
        lengths /= np.clip(lengths * found.slopes() * stretch, 1, STEEPEST)
        self._scales = np.full(len(pilot.points), np.inf)
        np.minimum.at(self._scales, pilot.cells, lengths[:, None])
        self._scales = np.minimum(pilot.at_nodes(lengths), EDGE_RELIEF * self._scales)
        if len(foci):  # and at a distance r from a source, the field is smooth over about r
            start = np.where(np.isin(np.arange(len(pilot.points)), foci), 0, extent)
            self._scales *= 1 + self._limited(start, 1) / (FOCUS * extent)

    def _limited(self, values: np.ndarray, slope: float) -> np.ndarray:
        """The largest values under `values` that change by at most `slope` along any edge."""
        return graded(values, self._edges, slope * self._lengths)

    def _sizes(self, nodes: float) -> np.ndarray:
        pilot, dim = self._pilot, self._pilot.dim
        uniform = size_for(nodes, pilot.measure, dim)
        finest, coarsest = FINEST * uniform, COARSEST[dim] * uniform
        low, high = np.log(finest / self._scales.max()), np.log(coarsest / self._scales.min())
        while high - low > 0.005:
            middle = (low + high) / 2
            sizes = self._limited((np.exp(middle) * self._scales).clip(finest, coarsest), GRADATION)
            count = NODES_PER_CUBE[dim] * pilot.volumes @ sizes[pilot.cells].mean(axis=1) ** -dim
            low, high = (middle, high) if count > nodes else (low, middle)
        return sizes

    def resolved(self, nodes: float) -> bool:
        """Whether the pilot is nowhere much coarser than a graded mesh of so many nodes."""
        pilot = self._pilot
        return bool((pilot.sizes < TOO_COARSE * self._sizes(nodes)[pilot.cells].min(axis=1)).all())

    def function(self, nodes: float) -> Callable[[np.ndarray], np.ndarray]:
        """The sizes for a mesh of about so many nodes."""
        pilot, at_nodes = self._pilot, self._sizes(nodes)
        tree = KDTree(pilot.chart.forward(pilot.points))

        def size(points: np.ndarray) -> np.ndarray:
            sizes = Space(mesh_of(pilot)).evaluate(at_nodes, points)
            off = np.isnan(sizes)
            sizes[off] = at_nodes[tree.query(pilot.chart.forward(points[off]))[1]]
            return sizes

        return size
