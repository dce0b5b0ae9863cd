"""Work on all cores. NumPy, SciPy and rslab release the interpreter's lock while they compute.

How work is split never depends on the number of cores, so results do not either.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")

# Each thread holds working arrays of its own, and memory's speed is used up by about this many.
MOST = 8
# Arrays over this many cells stay in a processor's cache.
PART = 1 << 14
# Fewer parts than this do not repay the start of a thread.
FEWEST_PARTS = 5


def cores() -> int:
    """The threads to use: the cores that the process may run on, or OMP_NUM_THREADS."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked):
        return int(asked)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, MOST)


def mapped(
    function: Callable[[Item], Made], items: Iterable[Item], most: int = MOST
) -> Iterator[Made]:
    """`map`, in order, with each core at most one item ahead of the reader."""
    items, count = list(items), min(cores(), most) if most < MOST else cores()
    if min(len(items), count) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count) as pool:
        running: deque[Future[Made]] = deque()
        for item in items:
            running.append(pool.submit(copy_context().run, function, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_parts(function: Callable[[slice], Made], count: int, size: int = PART) -> list[Made]:
    """`function` of each run of `size` among `count` things."""
    parts = [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]
    share = max(-(-len(parts) // cores()), FEWEST_PARTS)
    shares = (parts[start : start + share] for start in range(0, len(parts), share))
    return list(chain.from_iterable(mapped(lambda own: list(map(function, own)), shares)))
