"""What a walk's pictures show of its density."""

import numpy as np
import shapely

from femwalk.fem.expressions.base import Expression
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.shapes.outline import Outline
from femwalk.view.scene import Overlay

# More samples than this would hide the field.
SHOWN_SAMPLES = 2000
# Borders are drawn to about a pixel, in steps short enough to stop at the domain's wall.
PIXEL, STEP = 5e-4, 5e-3


def overlay_of(parts: list[Expression], mesh: Triangulation) -> Overlay:
    """The samples and borders of these simple expressions, in the longitudes that `mesh` uses."""
    some = [part.samples for part in parts if part.samples is not None]
    samples, bounds = np.vstack([np.empty((0, mesh.width)), *some]), mesh.bounds
    samples = samples[:: max(1, -(-len(samples) // SHOWN_SAMPLES))]
    extent, ends = np.ptp(bounds, axis=0).max(), [np.empty((0, 2, mesh.width))]
    for border in filter(None, (part.border(bounds) for part in parts)):
        if isinstance(shape := border.shape, Outline):
            step = STEP * max(extent, shape.extents.max() / 10)
            lines = shape.polygons.boundary.simplify(PIXEL * extent).segmentize(step)
            points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
            points = mesh.wrapped(points)
            pairs = np.stack([points[:-1], points[1:]], axis=1)[np.diff(line) == 0]
            ends.append(pairs[mesh.locator.locate(pairs.mean(axis=1)).cells >= 0])
    return Overlay(mesh.wrapped(samples).copy(), np.vstack(ends), any(p.jumps for p in parts))
