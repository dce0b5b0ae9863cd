"""Streamlines: Matplotlib's in the plane, which are evenly spaced, and VTK's in a solid."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyvista as pv
import shapely
from matplotlib.figure import Figure

from femwalk.view.colours import INK, is_dark
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.arrows import HEAD, Flow, at_spots, glyphs, measures, spread
from femwalk.view.spatial.grid import to_grid
from femwalk.view.spatial.layers import Layer, line_layer

# Lengths here are shares of the longest side.
# In the plane: the step of the grid that is traced on, and the least and most room between lines.
STEP, CLOSEST, WIDEST = 1 / 400, 1 / 70, 1 / 32
# Lines across the domain, were it a square; across a thin strip, with those along its two walls;
# and those that Matplotlib has at a density of 1.
ACROSS, FEWEST, USUAL = 24, 4.5, 30
# The length of a head in the plane, as a share of the room between lines.
FLAT_HEAD = 0.65
# In a solid: the most lines, the longest half of one, its radius, and the length of its head.
LINES, LONGEST, RADIUS, SOLID_HEAD = 40, 1.5, 0.0035, 0.042
# A line that has reached a sink would go to and fro there for ever.
STEPS = 600


def in_plane(scene: Scene, panel: Panel, flow: Flow) -> Iterator[Layer]:
    """Lines that end at walls, with a head each, in ink or in white as the ground needs."""
    grid, area = _grid(scene, flow), measures(scene.placed_points, scene.cells).sum()
    room = float(np.clip(np.sqrt(area) / ACROSS, CLOSEST, WIDEST))
    lines = _traced(scene, grid, flow.least / flow.top, room)
    if not lines:
        return
    segments = np.concatenate([np.stack([line[:-1], line[1:]], axis=1) for line in lines])
    owners = np.arange(len(lines)).repeat([len(line) - 1 for line in lines])
    steps, vectors = segments[:, 1] - segments[:, 0], _sampled(grid, segments.mean(axis=1))
    good = (steps * vectors).sum(axis=1) > 0  # a line overshoots at a source or a sink
    # The grid knows the walls only to within a step, and a slit not at all.
    walls = shapely.STRtree(shapely.linestrings(scene.placed_points[scene.walls, :2]))
    good[walls.query(shapely.linestrings(segments[..., :2]), "intersects")[0]] = False
    runs = (np.cumsum(~good) + owners)[good]
    segments, steps = segments[good], steps[good]
    sizes = np.linalg.norm(vectors[good], axis=1) * flow.top
    _, starts, counts = np.unique(runs, return_index=True, return_counts=True)
    middles = starts + counts // 2
    spots, shown = shapely.points(segments[middles, 0, :2]), counts * STEP > room
    shown[walls.query(spots, "dwithin", FLAT_HEAD * room / 2)[0]] = False  # no room for its head
    kept, headed = shown.repeat(counts), np.isin(np.arange(len(runs)), middles[shown])
    steps *= FLAT_HEAD * room / np.linalg.norm(steps, axis=1, keepdims=True)
    dark = is_dark(scene, panel, sizes)
    for colour, chosen in ((INK, kept & ~dark), ("white", kept & dark)):
        if chosen.any():
            yield line_layer(segments[chosen], colour=colour, width=1)
        if (heads := chosen & headed).any():
            yield Layer(*glyphs(segments[heads, 0], steps[heads], HEAD), colour=colour)


def in_solid(scene: Scene, panel: Panel, flow: Flow) -> Iterator[Layer]:
    """Tubes in the colours of the field, each with a head where it was begun."""
    strong = np.hypot.reduce(flow.vectors, axis=1) > flow.least
    cells = scene.cells[strong[scene.cells].any(axis=1)]
    if not len(cells):
        return
    # Points that are far apart crowd the walls, where lines are short.
    inner = cells[~np.isin(cells, scene.walls).any(axis=1)]
    volumes = [measures(scene.placed_points, each).sum() for each in (inner, cells)]
    cells = inner if volumes[0] > volumes[1] / 2 else cells
    nodes, weights, _ = spread(scene.placed_points, cells, LINES, 0)
    seeds = pv.PolyData(at_spots(scene.placed_points, nodes, weights))
    lines = _grid(scene, flow).streamlines_from_source(
        seeds, "vectors", max_length=LONGEST, terminal_speed=flow.least / flow.top, max_steps=STEPS,
        initial_step_length=0.1, max_step_length=0.3, compute_vorticity=False,
    )  # fmt: skip
    if not lines.n_cells:
        return
    tubes = lines.tube(radius=RADIUS, n_sides=6, capping=False).triangulate()
    tones = panel.scale.tones(np.linalg.norm(tubes["vectors"], axis=1) * flow.top)
    yield Layer(np.array(tubes.points), np.array(tubes.regular_faces), tones, lit=True)
    vectors = at_spots(flow.vectors, nodes, weights)
    sizes = np.hypot.reduce(vectors, axis=1)
    if (kept := sizes > flow.least).any():
        steps = SOLID_HEAD * vectors[kept] / sizes[kept, None]
        points, faces = glyphs(np.array(seeds.points)[kept], steps, HEAD)
        tones = panel.scale.tones(sizes[kept]).repeat(len(points) // len(steps))
        yield Layer(points, faces, tones, lit=True)


def _grid(scene: Scene, flow: Flow) -> pv.UnstructuredGrid:
    """The mesh with its vectors at about unit size, as the tracers' tolerances are absolute."""
    grid = to_grid(scene.placed_points, scene.cells)
    grid.point_data["vectors"] = flow.vectors / flow.top
    return grid


def _sampled(grid: Any, points: np.ndarray) -> np.ndarray:
    """The vectors at `points`; zero outside."""
    return np.array(pv.PolyData(points).sample(grid, tolerance=1e-9)["vectors"])


def _traced(scene: Scene, grid: Any, least: float, room: float) -> list[np.ndarray]:
    """Lines about `room` apart, each as placed points no more than a step apart."""
    x, y = (np.linspace(-side / 2, side / 2, max(int(side / STEP), 16)) for side in scene.extents)
    points = np.stack(np.meshgrid(x, y, 0.0), axis=-1).reshape(-1, 3)
    u, v, _ = _sampled(grid, points).T.reshape(3, len(y), len(x))
    u, v = (np.ma.masked_where(np.hypot(u, v) <= least, each) for each in (u, v))
    density: Any = tuple(np.maximum(scene.extents / room, FEWEST) / USUAL)
    drawn = Figure().add_subplot().streamplot(x, y, u, v, density=density, minlength=2 * room)
    paths = [shapely.linestrings(path.vertices) for path in drawn.lines.get_paths()]
    lines = [shapely.segmentize(path, STEP) for path in paths if path.length > 0]
    return [shapely.get_coordinates(shapely.force_3d(line), include_z=True) for line in lines]
