"""Limits on size, memory and time, each of which an environment variable can raise."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from femwalk.errors import InputError

DEFAULTS = {
    # More than one machine could factor: surely a size in the wrong unit.
    "FEMWALK_MAX_NODES": 2e7,
    "FEMWALK_MAX_PIXELS": 2e8,
    # So many moves of one walker take about a quarter of an hour.
    "FEMWALK_MAX_MOVES": 3e6,
    # So many moves of all walkers together take some hours.
    "FEMWALK_MAX_ALL_MOVES": 3e10,
    # The CAD kernel needs about 10 ms for each triangle of a surface in a boolean operation.
    "FEMWALK_MAX_FACES": 1e4,
    # A longer walk on a graph would take over a quarter of a million products.
    "FEMWALK_MAX_STEPS": 1e9,
    "FEMWALK_READ_TIMEOUT": 120.0,
}
MEMORY = "FEMWALK_MEMORY_GB"
# A container's limit, in the two versions of Linux's control groups.
LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def limit(variable: str, default: float | None = None) -> float:
    """The value that the user has set, or else the default."""
    if not (given := os.environ.get(variable)):
        return DEFAULTS[variable] if default is None else default
    with suppress(ValueError):
        if 0 < float(given) < float("inf"):
            return float(given)
    raise InputError(f"{variable} must be a positive number; got {given!r}.")


def check_limit(variable: str, needed: float, fault: str, cure: str) -> None:
    """Refuse what has `needed` more than its limit. That figure stands for {} in `fault`."""
    if not needed <= limit(variable):
        figure, most = _apart(needed, limit(variable))
        raise InputError(f"{fault.replace('{}', figure)}; the limit is {most} ({variable}). {cure}")


def _apart(needed: float, most: float) -> tuple[str, str]:
    """Two figures, with as many digits as it takes to tell them apart. Counts are written out."""
    needed, most = float(needed), float(most)
    digits = next((n for n in range(3, 17) if f"{needed:.{n}g}" != f"{most:.{n}g}"), 17)
    rounded = (each if each % 1 == 0 else float(f"{each:.{digits}g}") for each in (needed, most))
    first, second = (f"{each:,.15g}" if each < 1e12 else f"{each:.{digits}g}" for each in rounded)
    return first, second


def capacity() -> float:
    """The bytes that a job may plan on."""
    return 1e9 * limit(MEMORY, _installed() / 1e9)


@cache
def _installed() -> float:
    """All the memory, and not what is free, so that a job is not refused on one day only."""
    limits = [psutil.virtual_memory().total]
    for name in LIMIT_FILES:
        with suppress(OSError, ValueError):
            limits.append(int(Path(name).read_text()))
    return float(min(limits))


def require_memory(needed: float, what: str, cure: str) -> None:
    """Refuse `what`, if it needs more bytes than there are."""
    if needed > capacity():
        figure, most = _apart(needed / 1e9, capacity() / 1e9)
        raise InputError(
            f"{what} would need about {figure} GB, and there are {most} GB. {cure} To try anyway, "
            f"set {MEMORY} higher."
        )
