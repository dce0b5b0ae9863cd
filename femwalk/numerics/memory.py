"""Whether a job fits in memory, found out before it starts."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from femwalk.errors import InputError
from femwalk.limits import limit

VARIABLE = "FEMWALK_MEMORY_GB"
# A container's limit, in the two versions of Linux's control groups.
LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def capacity() -> float:
    """The bytes that a job may plan on."""
    return 1e9 * limit(VARIABLE, _installed() / 1e9)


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
        raise InputError(
            f"{what} would need about {needed / 1e9:.3g} GB, and there are "
            f"{capacity() / 1e9:.3g} GB. {cure} To try anyway, set {VARIABLE} higher."
        )
