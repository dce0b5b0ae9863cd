"""The surfaces that hold given shares of a field in a solid."""

from collections.abc import Iterator

import numpy as np
import pyvista as pv

from femwalk.view.colours import SHELLS, colour_map
from femwalk.view.scene import Panel, Patch, Scene
from femwalk.view.spatial.grid import to_grid
from femwalk.view.spatial.layers import Layer

# The shells let paths show through, at no more than this opacity.
OPACITY_WITH_PATHS = 0.4
# Placed points this near are one.
WELD = 1e-6
# Taubin's smoothing, which does not shrink, takes out the facets of the cells in so many rounds.
ROUNDS, PASSED = 30, 0.01


def shell_levels(values: np.ndarray, volumes: np.ndarray) -> list[float]:
    """The levels above which lie the shares of the positive `values` that `SHELLS` lists."""
    order = np.argsort(-values)
    held = np.cumsum(np.maximum(values, 0)[order] * volumes[order])
    return [float(values[order[np.searchsorted(held, share * held[-1])]]) for share, _, _ in SHELLS]


def shells(scene: Scene, panel: Panel) -> Iterator[Layer]:
    if panel.values is None:
        return
    values = np.nan_to_num(panel.values, posinf=0, neginf=0)
    if scene.on_cells:
        corners = scene.cells.ravel()
        values = np.bincount(corners, values.repeat(4)) / np.bincount(corners)
    signed, peak = panel.scale.signed, np.abs(values).max()
    for sign in (1, -1) if signed else (1,):
        if (sign * values).max() <= 0:
            continue
        levels, inner = shell_levels(sign * values / peak, scene.volumes), np.inf
        for level, (_, tone, opacity) in zip(levels, SHELLS, strict=True):
            level *= sign * peak * (1 - 1e-4)
            patch = (panel.finer or _Linear(scene, values)).where(values / level - 1)
            colour = colour_map(scene, panel)((1 + sign * tone) / 2 if signed else tone)[:3]
            shown = opacity if panel.paths is None else min(opacity, OPACITY_WITH_PATHS)
            for part in _closed(patch._replace(points=scene.placed(patch.points)), level, inner):
                faces = np.array(part.points), np.array(part.regular_faces)
                yield Layer(*faces, colour=colour, opacity=shown, lit=True)
            inner = level


class _Linear:
    """A field that has only its values at the nodes."""

    def __init__(self, scene: Scene, values: np.ndarray) -> None:
        self._whole = Patch(scene.points, scene.cells, scene.walls, values)

    def where(self, heights: np.ndarray, above: bool = False) -> Patch:
        held = (heights > 0)[self._whole.cells]
        return self._whole._replace(cells=self._whole.cells[held.any(axis=1) & ~held.all(axis=1)])


def _closed(patch: Patch, level: float, inner: float) -> Iterator[pv.PolyData]:
    """The surface at a level, and the walls that close it, up to the level of an `inner` one."""
    heights = patch.values / level
    held = (heights > 1)[patch.cells]
    if len(cells := patch.cells[held.any(axis=1) & ~held.all(axis=1)]):
        grid = to_grid(patch.points, cells)
        surface = grid.contour([1.0], heights, compute_scalars=False).clean(
            tolerance=WELD, absolute=True, lines_to_points=False, polys_to_lines=False
        )
        if surface.n_cells:
            yield surface.smooth_taubin(
                n_iter=ROUNDS,
                pass_band=PASSED,
                boundary_smoothing=False,
                normalize_coordinates=True,
            )
    if len(walls := patch.walls[(heights > 1)[patch.walls].any(axis=1)]):
        cap = pv.PolyData.from_regular_faces(patch.points, walls)
        cap["heights"] = heights
        cap = cap.clip_scalar(scalars="heights", value=1.0, invert=False)
        if cap.n_cells and np.isfinite(inner):
            cap = cap.clip_scalar(scalars="heights", value=inner / level)
        cap = cap.triangulate() if cap.n_cells else cap
        cap = cap.clean(tolerance=WELD, absolute=True, lines_to_points=False, polys_to_lines=False)
        if cap.n_cells:
            yield cap
