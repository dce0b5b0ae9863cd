"""An outline in another CRS."""

import numpy as np
import shapely
import shapely.affinity

from femwalk.errors import InputError
from femwalk.geometry.frame import Frame
from femwalk.geometry.shapes.outline import Outline

# An edge as long as its shape bends in so many pieces.
PIECES = 512
# What lies this share of a box's sides beyond it is cut away. The box is probed on such a grid.
MARGIN, PROBES = 0.25, 21


def reprojected(outline: Outline, own: Frame, frame: Frame, bounds: np.ndarray | None) -> Outline:
    """`outline` in `frame`. Far from `bounds` it is cut away, as a projection may fail there."""
    polygons = outline.polygons
    if bounds is not None:
        bounds = bounds[:, :2]
        polygons = _near(polygons, own, frame, bounds)
        if not polygons.area:  # a stand-in that is just as much outside
            return Outline(shapely.box(*(bounds + 2 * np.ptp(bounds, axis=0)).ravel()))

    def moved(given: np.ndarray) -> np.ndarray:
        points = frame.taken(given, own)
        if not np.isfinite(points).all():
            raise InputError(f"an outline in {own} reaches beyond what {frame} can show.")
        if own.geographic and frame.geographic:
            points[:, 0] += 360 * np.round((given[:, 0] - points[:, 0]) / 360)
            return points
        return frame.wrapped(points, points[0, 0] if bounds is None else bounds[:, 0].mean())

    step = np.ptp(np.reshape(polygons.bounds, (2, 2)), axis=0).max() / PIECES
    result = shapely.transform(shapely.segmentize(polygons, step), moved)
    if not result.is_valid:  # as round a pole
        if bounds is None:
            raise InputError(f"an outline in {own} folds over itself in {frame}. Cut it down.")
        result = shapely.make_valid(result, method="structure", keep_collapsed=False)
    return Outline(result, outline.slack * np.sqrt(result.area / polygons.area))


def _near(
    polygons: shapely.Geometry, own: Frame, frame: Frame, bounds: np.ndarray
) -> shapely.Geometry:
    """The part of `polygons` that is round a box of the other `frame`."""
    shares = np.linspace(-MARGIN, 1 + MARGIN, PROBES)
    probes = np.reshape(np.meshgrid(shares, shares), (2, -1)).T * np.ptp(bounds, axis=0) + bounds[0]
    if frame.geographic:
        probes[:, 1] = np.clip(probes[:, 1], -90, 90)
    found = own.taken(probes, frame)
    if not len(found := found[np.isfinite(found).all(axis=1)]):
        return shapely.Polygon()
    middle = bounds[:, 0].mean() if frame.geographic else found[len(found) // 2, 0]
    found = own.wrapped(found, middle)
    lo, hi = found.min(axis=0), found.max(axis=0)
    if own.geographic and hi[0] - lo[0] > 300:  # right round the globe, or round a pole
        lo[0], hi[0] = middle - 180, middle + 180
        if not frame.geographic:
            lo[1], hi[1] = (lo[1], 90) if found[:, 1].mean() > 0 else (-90, hi[1])
    turns = (-360, 0, 360) if own.geographic else (0,)
    cut = [shapely.affinity.translate(polygons, turn) & shapely.box(*lo, *hi) for turn in turns]
    parts = shapely.get_parts(cut)
    return shapely.union_all(parts[shapely.area(parts) > 0])
