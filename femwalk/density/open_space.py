"""A density that is spread on a mesh, for points that come with none."""

from collections.abc import Callable

import numpy as np

from femwalk.fem.expressions.base import Expression
from femwalk.fem.space.space import Space
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.lattice import lattice
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.sizing import DEFAULT_NODES

# The walls are this share of the data's extent away, and so many of a known spread.
MARGIN, SPREADS = 0.5, 5.0


def in_the_open(
    bind: Callable[[Space], Expression],
    data: np.ndarray,
    own: Frame,
    spread: float,
    points: np.ndarray,
    frame: Frame,
) -> np.ndarray:
    """At `points`, what `bind` makes of `data` in a wide box, beyond which it is zero."""
    data = data[:, :2] if own.crs else data
    scales = (own := Frame.of(data, None, own.crs, None)).scales(data[0])
    reach = max(MARGIN * (np.ptp(data, axis=0) * scales).max(), SPREADS * spread) or 1
    box = np.array([data.min(axis=0) - reach / scales, data.max(axis=0) + reach / scales])
    if own.geographic:
        box[:, 1] = box[:, 1].clip(-89, 89)
    grid = lattice(box, data, DEFAULT_NODES[data.shape[1]])
    values = bind(Space(mesh_of(Triangulation(grid.points, grid.cells, own)))).called(points, frame)
    return np.where(np.isfinite(points).all(axis=1), np.nan_to_num(values), np.nan)
