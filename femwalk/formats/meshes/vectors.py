"""Vectors as mesh files hold them: a row of three parts each, whatever the mesh's coordinates."""

import numpy as np

from femwalk.errors import warn

# A part that is under this share of the largest is a solver's rounding.
ROUNDING = 1e-12


def holds_vectors(values: np.ndarray, width: int) -> bool:
    """Whether a file's array has a part for each of `width` coordinates. Bytes are colours."""
    return values.ndim == 2 and width <= values.shape[1] <= 3 and values.dtype != np.uint8


def as_rows(components: np.ndarray) -> np.ndarray:
    """The rows `(n, 3)` of `(D, n)` components."""
    return np.ascontiguousarray(np.pad(components, ((0, 3 - len(components)), (0, 0))).T, float)


def as_components(rows: np.ndarray, width: int, name: str) -> np.ndarray:
    """The components `(..., width, n)` of rows `(..., n, 3)`, with a warning if any is lost."""
    sizes = np.abs(rows).reshape(-1, 3)
    sizes = sizes.max(axis=0, where=np.isfinite(sizes), initial=0)
    if lost := [axis for axis in range(width, 3) if sizes[axis] > ROUNDING * sizes.max()]:
        parts = " and ".join("xyz"[axis] for axis in lost)
        warn(
            f"{name!r} has parts along {parts} of up to {sizes[lost].max():.3g}. They are dropped, "
            f"as the mesh does not extend along {parts}."
        )
    return np.ascontiguousarray(np.swapaxes(rows, -1, -2)[..., :width, :])
