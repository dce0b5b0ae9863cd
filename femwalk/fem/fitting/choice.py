"""The first layout of a problem: its order, and a mesh that fits its medium within the budget."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral

import numpy as np

from femwalk.errors import InputError, muted, warn
from femwalk.fem.expressions.base import Constant, Deferred
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fitting.jumps import MediumLevels
from femwalk.fem.fitting.layout import Layout
from femwalk.fem.fitting.mesher import Mesher
from femwalk.fem.fitting.sizes import SizeField
from femwalk.fem.problem.problem import Problem
from femwalk.fem.problem.walls import contacts
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.space import Space
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.exact import Geometry
from femwalk.geometry.frame import Chart
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.mesh.mesh import Mesh, mesh_of
from femwalk.geometry.meshing.borders import count_corners
from femwalk.geometry.meshing.carving import detail_of
from femwalk.geometry.meshing.generate import DETAILED
from femwalk.geometry.meshing.sizing import DEFAULT_NODES, Following, check_nodes

# Meshes aim at this share of the budget, as walls and borders add nodes that are hard to foresee.
AIM = 0.8
# A pilot mesh has this share of the nodes, or by dimension as many as cost next to nothing.
PILOT_SHARE, PILOT_NODES = 0.25, {1: 4000, 2: 2500, 3: 4000}
# One that proves too coarse somewhere is graded in turn.
PILOT_ROUNDS = 3
# The order that gives the least error in a given time, where all is smooth, …
SMOOTH_ORDER = 4
# … by dimension, the accuracy beyond which it is one more, …
EXACTING = {1: 1e-6, 2: 1e-4, 3: 0.0}
# … and the order where the medium has detail all over, or the wall is made of flat triangles.
GRAINY_ORDER = 2
# By dimension: the share of `DEFAULT_NODES` at which cells of high order take no longer, …
HIGH_SHARE = {1: 1.0, 2: 1.0, 3: 0.6}
# … and the nodes beyond which their factor outgrows a laptop, unless the user asks for it.
MOST_NODES = {1: 50_000, 2: 500_000, 3: 100_000}
# A plane mesh that is graded round one focus does with this share of the nodes.
FOCUSED = 0.4
# With an accuracy to reach, the first mesh of a smooth medium has so many nodes.
COARSE_NODES = {1: 100, 2: 1500, 3: 2000}
# Each corner of an outline brings about so many corners of cells with it.
PER_CORNER = {1: 1.0, 2: 2.0, 3: 8.0}
# Cells of high order grow by this much for each unit of distance from small detail.
GRADATION = 0.8
# By dimension: the error that layers leave at a corner, unless an accuracy is asked for.
GOAL = {1: 1e-5, 2: 1e-5, 3: 3e-4}
# Walls that are eased may cost this share of the accuracy, or of the second number, in volume.
# Where they are, the error is several times as large.
LOST, EASED = 0.1, 2e-3
# Cuts and layers may go this far beyond a budget that the user did not give.
LEEWAY = 1.5


def as_budget(max_nodes: int | None) -> int | None:
    """The checked number of nodes."""
    if not (max_nodes is None or (isinstance(max_nodes, Integral) and int(max_nodes) >= 10)):
        raise InputError(f"max_nodes must be a whole number, 10 or more; got {max_nodes!r}.")
    if max_nodes is not None:
        check_nodes(float(max_nodes), 2, "max_nodes", "Give a smaller budget.")
    return max_nodes


def first_layout(problem: Problem) -> tuple[Space, Layout | None]:
    """The first space of a problem, and its layout unless that can wait."""
    shape, order = problem.shape, problem.fixed_order or 1
    if isinstance(shape, Domain):
        layout = _fitted(problem, unwrap(shape))
        return layout.space(layout.order), layout
    as_budget(problem.max_nodes)
    mesh = shape if (placed := problem.placed(unwrap(shape))) is unwrap(shape) else mesh_of(placed)
    return space_on(problem, mesh, order)


def space_on(problem: Problem, mesh: Mesh, order: int = 1) -> tuple[Space, Layout | None]:
    """The same on the cells of `mesh`."""
    if order == 1 and not contacts(unwrap(mesh), problem.walls):
        return Space(mesh), None
    layout = Layout(problem, MappedCells.of(unwrap(mesh)), order, np.inf)
    return layout.space(order), layout


def layout_of(problem: Problem, space: Space) -> Layout:
    """That of a space which came with none."""
    mesh = space.curved.coarse() if isinstance(space, LagrangeSpace) else space.mesh
    return Layout(problem, MappedCells.of(mesh), space.order, np.inf)


def refinable(layout: Layout) -> Layout:
    """`layout`, free to be cut and layered for a call, or for the accuracy that is asked for."""
    problem, dim = layout.problem, layout.cells.dim
    nodes = layout.final.nodes(layout.order)
    if problem.accuracy is None:
        more = max(nodes, 0 if problem.max_nodes else DEFAULT_NODES[dim])
        return replace(layout, budget=nodes + more, goal=layout.goal or GOAL[dim])
    levels = layout.levels or _levels(problem, layout.cells)
    budget = problem.max_nodes or max(MOST_NODES[dim], nodes)
    return replace(layout, budget=budget, goal=layout.goal or problem.accuracy, levels=levels)


def linear_mesh(problem: Problem) -> Mesh:
    """A mesh for linear cells, as even as the medium allows: nothing is cut or layered."""
    if isinstance(problem.shape, Mesh):
        return problem.shape
    domain = unwrap(problem.shape)
    budget = int(as_budget(problem.max_nodes) or DEFAULT_NODES[domain.dim] / AIM)
    mesher = _piloted(problem, _mesher(problem, domain, AIM * budget, 1, Following()))

    def laid_out(mesher: Mesher) -> Layout:
        with muted() as said:
            return Layout(problem, mesher.cells(), 1, budget, remarks=tuple(said))

    layout = _within(mesher, laid_out)
    _check_budget(layout)
    return mesh_of(layout.cells.first)


def _fitted(problem: Problem, domain: Geometry) -> Layout:
    """The highest order whose cells can follow the shape within the budget."""
    dim, accuracy, fixed, given = (
        domain.dim,
        problem.accuracy,
        problem.fixed_order,
        as_budget(problem.max_nodes),
    )
    parts = problem.medium.parts()
    grainy = domain.shape.faces > 0 or any(part.grainy for part in parts)
    smooth = SMOOTH_ORDER + ((accuracy or 1) < EXACTING[dim])
    order = fixed or (GRAINY_ORDER if grainy else smooth)
    usual = DEFAULT_NODES[dim] * (HIGH_SHARE[dim] if order > GRAINY_ORDER else 1)
    nodes = usual if given is None else AIM * min(given, np.inf if fixed else MOST_NODES[dim])
    share = 1.0
    if problem.focus is not None and given is None and dim == 2 and order > 1:
        share = min(FOCUSED * len(np.atleast_2d(problem.focus)) ** 0.25, 1)
    nodes, ease = share * nodes, share**-3  # as the cells' error goes, so may that at corners
    budget = given or LEEWAY * DEFAULT_NODES[dim]
    coarse = accuracy is not None and not any(isinstance(p, Deferred) or p.grainy for p in parts)
    if accuracy is not None:
        nodes, budget = min(nodes, COARSE_NODES[dim] if coarse else usual), given or MOST_NODES[dim]
    if detail := detail_of(
        [domain.shape, *domain.named_shapes()], _following(dim, order, accuracy)
    ):
        room = AIM * (given or MOST_NODES[dim])
        # Bent cells that follow half of it still do better than flat ones that follow all.
        order = fixed or (order if detail * order**dim <= 2 * room else 1)
        nodes = max(nodes, min(detail * order**dim / DETAILED, room))
        budget = given or max(budget, nodes / AIM)
    mesher = _mesher(problem, domain, nodes, order, _following(dim, order, accuracy))
    corners = PER_CORNER[dim] * _corners(mesher)
    while (
        not fixed and order > 1 + bool(accuracy) and corners * order**dim > (given or usual / AIM)
    ):
        order -= 1
    frugal = share < 1 and accuracy is None and all(isinstance(p, Constant) for p in parts)
    if frugal:  # the error at corners then outweighs that between them, so their nodes count too
        mesher = replace(mesher, nodes=max(nodes - corners * order**dim, nodes / 2))

    def planned(order: int, rough: bool = False) -> Mesher:
        following = _following(dim, order, accuracy, share**-0.5 if frugal else 1)
        if rough or corners * order**dim > budget:
            following = following._replace(cornered=False, smoothed=np.inf, gradation=None)
        return replace(mesher, order=order, following=following)

    def laid_out(mesher: Mesher) -> Layout:
        with muted() as said:
            cells, goal = mesher.cells(), accuracy or GOAL[dim] * (ease if mesher.order > 1 else 30)
        levels = _levels(problem, cells)
        return Layout(
            problem, cells, mesher.order, budget, goal, levels, mesher=mesher, remarks=tuple(said)
        )

    if not coarse or problem.focus is not None:
        mesher = _piloted(problem, planned(order))
    layout = _within(planned(order), laid_out, bool(corners))
    while not fixed and layout.order > 1 and layout.needed > budget:
        layout = _within(planned(layout.order - 1), laid_out, bool(corners))
    if layout.needed > budget and corners:
        layout = _within(planned(layout.order, rough=True), laid_out)
    for _ in range(PILOT_ROUNDS):
        lost = np.average(layout.cells.lost, weights=layout.cells.first.volumes)
        if lost <= LOST * (accuracy or EASED) or not (larger := layout.anew(2.0)):
            break
        layout = larger
    _check_budget(layout)
    return layout


def _following(dim: int, order: int, accuracy: float | None, larger: float = 1) -> Following:
    """Faces of solids are dear to bend, so they get no higher order than the error needs.

    Cells that are `larger` than usual also grow faster away from detail.
    """
    bends = 7 if dim < 3 else max(order + 1, 3) if (accuracy or 1) > 1e-4 else 6
    per_turn = {1: 20, 2: 12}.get(order, 9)
    gradation = min(GRADATION, 0.3 * order) * larger
    return Following(bends, per_turn, True, 1.0, min(accuracy or 1, 1e-5), gradation)


def _corners(mesher: Mesher) -> int:
    domain = mesher.domain
    borders = (each.into(domain.frame, domain.bounds).shape for each in mesher.borders)
    shapes = dict.fromkeys([domain.shape, *domain.named_shapes(), *borders])
    chart, outlines = (
        Chart.of(domain.bounds, domain.frame),
        [o for s in shapes for o in s.outlines()],
    )
    return sum(count_corners(each, chart, mesher.following) for each in outlines)


def _levels(problem: Problem, cells: MappedCells) -> MediumLevels | None:
    smooth = all(isinstance(part, Constant) or part.fades for part in problem.medium.parts())
    return None if smooth else MediumLevels(problem.medium, cells.first)


def _mesher(
    problem: Problem, domain: Geometry, nodes: float, order: int, following: Following
) -> Mesher:
    parts = [
        part for each in (*(problem.drift or ()), *(problem.tensor or ())) for part in each.parts()
    ]
    borders = [part.border(domain.bounds) for part in problem.medium.parts() + parts]
    for part in parts:  # another walk's flux jumps where its materials meet
        borders += part.function.space.mesh.zones if isinstance(part, Interpolant) else ()
    mesher = Mesher(domain, problem.metric, nodes, order, following, revolved=problem.axisymmetric)
    return mesher.along(list(filter(None, borders)))


def _piloted(problem: Problem, mesher: Mesher) -> Mesher:
    """Cells are to be small where the walker is slow, where the density changes fast, and round the
    focus."""
    given, width = problem.focus, mesher.domain.bounds.shape[1]
    focus = (
        np.empty((0, width)) if given is None else mesher.domain.frame.points(given, "focus", width)
    )
    even = all(isinstance(part, Constant) for part in problem.medium.parts())
    if even and not len(focus) and problem.metric is None:
        return mesher
    few = min(mesher.nodes, max(PILOT_SHARE * mesher.nodes, PILOT_NODES[mesher.domain.dim]))
    rough = mesher.following._replace(bends=2, cornered=False, smoothed=np.inf, gradation=None)
    for _ in range(PILOT_ROUNDS):
        with muted():  # the final mesh has the same to say
            cells = replace(mesher, nodes=few, metric=None, following=rough, revolved=False).cells()
        pilot = cells.first if mesher.order == 1 else cells.raised(mesher.order).linear
        mesher = replace(mesher, sizes=(sizes := SizeField(pilot, problem, focus)))
        if even or sizes.resolved(few):  # an even medium has nothing to miss
            break
    return mesher


def _within(mesher: Mesher, laid_out: Callable[[Mesher], Layout], hasty: bool = False) -> Layout:
    """The layout, with larger cells so long as it passes its budget and they help.

    If `hasty`, none are tried where the shape's detail alone seems to pass it.
    """
    layout, before = laid_out(mesher), np.inf
    for _ in range(3):
        if (needed := layout.needed) <= layout.budget or needed > 0.97 * before:
            break
        if hasty and needed - mesher.nodes > layout.budget:
            break
        mesher = replace(mesher, nodes=mesher.nodes * (0.9 * layout.budget / needed) ** 1.5)
        with muted():
            layout, before = laid_out(mesher), needed
    return layout


def _check_budget(layout: Layout) -> None:
    """Tell of that, and of whatever the mesher said of the one mesh that is kept."""
    for remark in layout.remarks:
        warn(remark)
    if (count := layout.final.nodes(layout.order)) > layout.budget:
        warn(
            f"the shape's own detail needs {count:,} nodes, more than the budget of "
            f"{layout.budget:,.0f}."
        )
