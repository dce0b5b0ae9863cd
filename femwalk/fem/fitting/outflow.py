"""Thin cells along the walls that a current presses the field against."""

from collections.abc import Callable

import numpy as np

from femwalk.errors import muted
from femwalk.fem.expressions.changing import terms_of
from femwalk.fem.fitting.jumps import MediumLevels
from femwalk.fem.fitting.layers import parted
from femwalk.fem.problem.conditions import Fixed, Open, Periodic
from femwalk.fem.problem.problem import Problem
from femwalk.fem.problem.walls import assigned
from femwalk.fem.space.calculus import Calculus
from femwalk.fem.space.space import Space
from femwalk.geometry.cells.topology import find_rows
from femwalk.geometry.mesh.mapped import SHORTEST, MappedCells
from femwalk.geometry.mesh.mesh import mesh_of

# Each layer is this share of the last, and the thinnest about this many D / |v| for each order.
RATIO, THICKNESS = 0.35, 0.4
MOST_LAYERS = 12


def against_current(
    cells: MappedCells,
    order: int,
    problem: Problem,
    levels: MediumLevels,
    fits: Callable[[MappedCells], bool],
) -> MappedCells:
    """`cells` with layers where the current meets a wall that holds it back, or leaves a held one.

    The second are for the backward equation, whose current runs the other way.
    """
    mesh, dim = cells.mesh, cells.dim
    if not len(facets := mesh.true_walls):
        return cells
    calculus, (free, held) = Calculus(Space(mesh_of(mesh))), np.zeros((2, len(facets)), bool)
    with muted():  # whatever there is to say is said of the final mesh
        for _, own, condition in assigned(mesh, problem.walls):
            free |= (find_rows(facets, own) >= 0) & isinstance(condition, Open | Periodic)
            held |= (find_rows(facets, own) >= 0) & isinstance(condition, Fixed)
        velocity = np.zeros((*calculus.measure.shape, mesh.width))
        for axis, part in enumerate(problem.drift or ()):
            for term in (each for each in terms_of(part) if not each.factors):
                velocity[..., axis] += calculus.sampled(term.fixed, "the drift")
    sides = calculus.sides(facets, np.full((1, dim), 1 / dim), 1.0)
    along = calculus.traced((calculus.duals @ velocity[..., None])[..., 0], sides)
    outwards = np.vecdot(along, sides.normals) * sides.depths / (sides.measure**2 + 1e-300)
    logs = levels(cells, sides.cells, np.full((1, 1, dim + 1), 1 / (dim + 1)))
    numbers = (outwards * np.exp(logs[0] - logs[1]))[:, 0] * ~free
    numbers = np.where(held, np.abs(numbers), numbers) / (THICKNESS * order)
    numbers = np.minimum(numbers, RATIO * cells.sizes[sides.cells] / (10 * SHORTEST))
    wanted = np.ceil(np.log(np.maximum(numbers, 1)) / -np.log(RATIO)).astype(int)
    if not wanted.any():
        return cells
    depths = np.zeros(cells.count, int)
    np.maximum.at(depths, facets, wanted[:, None])
    apart = parted(cells, depths > 0, facets)
    depths = np.pad(depths, (0, apart.count - len(depths)))
    for most in range(min(wanted.max(), MOST_LAYERS), 0, -1):  # fewer are steeper
        fewer = np.minimum(depths, most)
        ratios = RATIO ** (depths / np.maximum(fewer, 1))
        if fits(layered := apart.layered(fewer, ratios, depths == 0)):
            return layered
    return cells
