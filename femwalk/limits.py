"""Limits on size and time, each of which an environment variable can raise."""

import os
from contextlib import suppress

from femwalk.errors import InputError

DEFAULTS = {
    # More than one machine could factor: surely a size in the wrong unit.
    "FEMWALK_MAX_NODES": 2e7,
    "FEMWALK_MAX_PIXELS": 2e8,
    # So many moves of one walker take about a quarter of an hour.
    "FEMWALK_MAX_MOVES": 3e6,
    # The CAD kernel needs about 10 ms for each triangle of a surface in a boolean operation.
    "FEMWALK_MAX_FACES": 1e4,
    # A longer walk on a graph would take over a quarter of a million products.
    "FEMWALK_MAX_STEPS": 1e9,
    "FEMWALK_READ_TIMEOUT": 120.0,
}


def limit(variable: str, default: float | None = None) -> float:
    """The value that the user has set, or else the default."""
    if not (given := os.environ.get(variable)):
        return DEFAULTS[variable] if default is None else default
    with suppress(ValueError):
        if 0 < float(given) < float("inf"):
            return float(given)
    raise InputError(f"{variable} must be a positive number; got {given!r}.")


def check_limit(variable: str, needed: float, fault: str, cure: str) -> None:
    """Refuse what has `needed` more than its limit."""
    if not needed <= limit(variable):
        raise InputError(f"{fault}; the limit is {limit(variable):,.0f} ({variable}). {cure}")
