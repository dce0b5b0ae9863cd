"""A shape round points that come with no domain."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from femwalk.checks import show
from femwalk.errors import InputError, warn
from femwalk.geometry.frame import Chart, Frame
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.shape import Shape
from femwalk.geometry.shapes.solids import Prism
from femwalk.numerics.parallel.threads import cores

# The default margin, as a share of the points' extent.
MARGIN = 0.1
# A stray point's 10th neighbour is over 20 times as far as is usual, and further than the others
# reach. One of them would take up most of the mesh.
NEIGHBOUR = 10
STRAY = 20
# So many points, and boxes, outline the data as well as all of them would.
ENOUGH, BOXES = 200_000, 1 << 18


def shape_around(points: np.ndarray, frame: Frame, margin: float | None) -> Shape:
    """The points' convex hull with a rounded margin; in 3D, that of their plan, swept upwards."""
    points = _thinned(points)
    if frame.geographic:  # cut the globe at the widest gap between the points
        longitudes = np.sort(points[:, 0] % 360)
        gaps = np.diff(longitudes, append=longitudes[0] + 360)
        if np.ptp(points[:, 0]) > 360 - gaps.max() + 1e-6:
            points = frame.wrapped(points, (longitudes[gaps.argmax()] + gaps.max() / 2 + 180) % 360)
    points = np.unique(points, axis=0)
    if (stray := strays(points * frame.scales(np.median(points, axis=0)))).any():
        warn(
            f"the domain leaves out {stray.sum():,} of the points, far from the rest, such as "
            f"{show(points[stray.argmax()])}. To keep them, give a domain of your own."
        )
        points = points[~stray]
    bounds = np.array([points.min(axis=0), points.max(axis=0)])
    scales = frame.scales(bounds.mean(axis=0))
    if margin is None:
        if len(points) < 2:
            raise InputError("a domain round fewer than two distinct points needs a margin.")
        margin = MARGIN * float((np.ptp(bounds, axis=0) * scales).max())
    padded = bounds + np.outer([-margin, margin], 1 / scales)
    if points.shape[1] == 1:
        return Intervals(padded.T)
    chart = Chart.of(padded[:, :2], frame)
    hull = shapely.convex_hull(shapely.linestrings(chart.forward(np.r_[points, points[:1]][:, :2])))
    plan = shapely.transform(hull.buffer(margin / chart.length, quad_segs=128), chart.back)
    if frame.geographic:
        west, east = chart.origin[0] - 180, chart.origin[0] + 180
        plan = plan.intersection(shapely.box(west, -90, east, 90))
    return Outline(plan) if points.shape[1] == 2 else Prism(Outline(plan), padded[:, 2])


def _thinned(points: np.ndarray) -> np.ndarray:
    """Of very many points, a share, and one from each box of a fine grid that holds any."""
    if len(points) <= 2 * ENOUGH:
        return points
    keys, side = np.zeros(len(points), np.int64), round(BOXES ** (1 / points.shape[1]))
    for x in points.T:
        keys = keys * (side + 1) + ((x - x.min()) * (side / (np.ptp(x) or 1))).astype(np.int64)
    holders = np.full(keys.max() + 1, -1)
    holders[keys] = np.arange(len(points))
    return np.r_[points[:: len(points) // ENOUGH], points[holders[holders >= 0]]]


def strays(points: np.ndarray) -> np.ndarray:
    """Which of the distinct `points` are among a few that lie far from all the rest."""
    if len(points) <= 2 * NEIGHBOUR:
        return np.zeros(len(points), bool)
    reach = KDTree(points).query(points, [NEIGHBOUR + 1], workers=cores())[0][:, 0]
    stray = reach > STRAY * np.median(reach)
    # The thin tail of a large sample, or sparse data beside a tight cluster, is not astray.
    stray &= reach > np.ptp(points[~stray], axis=0).max() / 2
    return stray & (stray.mean() <= 0.05)
