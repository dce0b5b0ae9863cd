"""Fields as pixels."""

from collections.abc import Callable

import numpy as np

from femwalk.checks import as_positive
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.limits import check_limit

DEFAULT_PIXELS = 800
# A pixel larger than the cells is the mean of many points in it, up to about so many in all.
SUBSAMPLES = 2_000_000


def to_pixels(
    mesh: Triangulation, field: Callable[[np.ndarray], np.ndarray], resolution: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """A field's `(bands, rows, columns)` means, north up, and their transform to coordinates.

    A pixel that is less than half inside is NaN. `resolution` is a pixel's side in the mesh's unit.
    """
    chart = mesh.chart
    side = (
        chart.length / DEFAULT_PIXELS
        if resolution is None
        else as_positive(resolution, "resolution")
    )
    steps = side / mesh.frame.scales(chart.origin)
    lo, hi = mesh.points.min(axis=0), mesh.points.max(axis=0)
    counts = np.maximum(np.ceil((hi - lo) / steps - 1e-6), 1)
    fault = f"a resolution of {mesh.frame.length(side)} means {counts.prod():.1g} pixels"
    check_limit("FEMWALK_MAX_PIXELS", counts.prod(), fault, "Use a coarser one.")
    columns, rows = counts.astype(int)
    wanted = np.ceil(2 * side / np.quantile(mesh.plain_sizes, 0.05))
    splits = int(max(1, min(wanted, np.sqrt(SUBSAMPLES / counts.prod()))))
    x = lo[0] + steps[0] * (np.arange(columns * splits) + 0.5) / splits
    strips, height = [], max(1, SUBSAMPLES // (4 * len(x) * splits))
    for top in range(0, rows, height):
        y = (
            hi[1]
            - steps[1] * (np.arange(top * splits, min(top + height, rows) * splits) + 0.5) / splits
        )
        values = field(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
        values = values.reshape(-1, len(y) // splits, splits, columns, splits)
        inside = np.isfinite(values).sum(axis=(2, 4))
        strips.append(
            np.nansum(values, axis=(2, 4)) / np.where(2 * inside >= splits**2, inside, np.nan)
        )
    return np.concatenate(strips, axis=1), np.array([[steps[0], 0, lo[0]], [0, -steps[1], hi[1]]])
