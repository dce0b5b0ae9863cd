"""Paths as arrays of points."""

from typing import Any

import numpy as np

from femwalk.checks import as_numbers
from femwalk.errors import InputError

# More paths than this would hide a field.
SHOWN = 50


def as_paths(given: Any, width: int | None, name: str = "paths") -> np.ndarray:
    """One path or several as `(n, m, width)`, in which NaN ends a path, as a shorter one."""
    if isinstance(given, list | tuple) and given and all(_is_path(each) for each in given):
        most = max(map(len, given))
        given = [
            np.pad(as_numbers(each, name), ((0, most - len(each)), (0, 0)), constant_values=np.nan)
            for each in given
        ]
    paths = as_numbers(given, name)
    width = width or (paths.shape[-1] if paths.ndim > 1 else 1)
    shape = paths.shape
    paths = paths[:, None] if paths.ndim == 1 and width == 1 else paths
    paths = paths[None] if paths.ndim == 2 else paths
    if paths.ndim != 3 or paths.shape[2] != width or paths.shape[1] < 2 or np.isinf(paths).any():
        raise InputError(
            f"{name} must be two finite points or more, as (m, {width}) or (n, m, {width}); "
            f"got shape {shape}."
        )
    return paths


def _is_path(given: Any) -> bool:
    return as_numbers(given, "a path").ndim == 2


def segments(paths: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    """The points that are not NaN, the segments between them, and each point's path and step."""
    there = ~np.isnan(paths).any(axis=2)
    first = (np.cumsum(there).reshape(there.shape) - 1)[:, :-1][there[:, :-1] & there[:, 1:]]
    return paths[there], np.c_[first, first + 1], np.nonzero(there)
