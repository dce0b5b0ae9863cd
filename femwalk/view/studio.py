"""A second process that draws, while a command goes on computing.

A thread would gain nothing: importing Matplotlib and PyVista, and drawing, hold the interpreter.
"""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from femwalk.errors import FemwalkError, warn
from femwalk.isolated import Child, CrashError
from femwalk.view.spatial.opengl import has_opengl

Made = TypeVar("Made")

WORKER = Path(__file__).with_name("studio_worker.py")
_OPEN = ContextVar[tuple[ThreadPoolExecutor, Child] | None]("femwalk_studio", default=None)


@contextmanager
def studio(modules: Sequence[str], spatial: bool) -> Iterator[None]:
    """A block whose pictures are drawn in a process that starts now, by importing `modules`."""
    child, queue = Child(WORKER), ThreadPoolExecutor(1)
    token = _OPEN.set((queue, child))
    try:
        for job in [(has_opengl,)] * spatial + [(_load, modules)]:
            order(*job)  # a picture will meet any fault again, and tell of it
        yield
    finally:
        _OPEN.reset(token)
        child.kill()
        queue.shutdown(cancel_futures=True)
        child.end()


def order(function: Callable[..., Made], *arguments: Any) -> Callable[[], Made]:
    """What fetches the result of a call. An open studio begins on it at once."""
    if (opened := _OPEN.get()) is None:
        return partial(function, *arguments)
    queue, child = opened
    answer = queue.submit(child.answer, pickle.dumps((function, arguments)), math.inf)

    def fetch() -> Made:
        try:
            made, said = answer.result()
        except CrashError as error:
            raise FemwalkError(f"the process that draws has crashed: {error}") from None
        for message in said:
            warn(message)
        if isinstance(made, Exception):
            raise made
        return made

    return fetch


def _load(modules: Sequence[str]) -> None:
    for name in modules:
        import_module(name)
