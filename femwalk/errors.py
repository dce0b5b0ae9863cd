"""Errors, warnings, notes and progress."""

import functools
import inspect
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_RECORDS: ContextVar[tuple[list[str], ...]] = ContextVar("femwalk_warnings", default=())
_STAGE = ContextVar("femwalk_stage", default="")
_UNWANTED = ContextVar[Event | None]("femwalk_unwanted", default=None)
_MUTED = ContextVar[list[str] | None]("femwalk_muted", default=None)


class FemwalkError(Exception):
    """The base of every error that femwalk raises on purpose."""


class InputError(FemwalkError, ValueError):
    """An argument or a file cannot be used. The message names the thing and the cure."""


class UnfitError(InputError):
    """A function has no good value for some state. A shorter step may keep clear of that."""


class StiffError(InputError):
    """A walk's rates are too far apart for floating point."""


class FemwalkWarning(UserWarning):
    """The base of every warning that femwalk gives."""


class ResolutionWarning(FemwalkWarning):
    """The mesh is too coarse for what was asked. The message names the size needed."""


class Cancelled(BaseException):
    """Nobody waits for this work any more. Like Ctrl-C, it passes whatever catches errors."""


def warn(message: str, category: type[FemwalkWarning] = FemwalkWarning) -> None:
    """Warn at the caller's line that entered femwalk, however deep the cause lies."""
    if (withheld := _MUTED.get()) is not None:
        withheld.append(message)
        return
    for record in _RECORDS.get():
        record.append(message)
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith((_PACKAGE, functools.__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def note(message: str) -> None:
    """Log something that was chosen for the user."""
    if _MUTED.get() is None:
        logging.getLogger("femwalk").info(message)


@contextmanager
def muted() -> Iterator[list[str]]:
    """A block of trial work. Its notes are dropped, and its warnings only listed."""
    token = _MUTED.set(withheld := list[str]())
    try:
        yield withheld
    finally:
        _MUTED.reset(token)


@contextmanager
def recording() -> Iterator[list[str]]:
    """The warnings given in this block, and so far in any recording block round it.

    Results keep these. Unlike `warnings.catch_warnings`, it is thread-safe and hides nothing.
    """
    outer = _RECORDS.get()
    record = list(outer[-1]) if outer else []
    token = _RECORDS.set((*outer, record))
    try:
        yield record
    finally:
        _RECORDS.reset(token)


def progress(stage: str, share: float | None = None) -> None:
    """Log the stage of the work, and the share of it that is done, for a bar.

    Within a `stage` it is only a sign of life, since that is a small part of the whole.
    """
    if (unwanted := _UNWANTED.get()) and unwanted.is_set():
        raise Cancelled
    if outer := _STAGE.get():
        stage, share = outer, share if stage == outer else None
    logging.getLogger("femwalk").debug(stage, extra={"progress": share})


@contextmanager
def stage(name: str) -> Iterator[None]:
    """A block that is one stage, whatever it does. The outermost counts."""
    token = _STAGE.set(_STAGE.get() or name)
    try:
        progress(name)
        yield
    finally:
        _STAGE.reset(token)


@contextmanager
def until(unwanted: Event) -> Iterator[None]:
    """A block that is `Cancelled` at its next `progress`, once it is `unwanted`."""
    token = _UNWANTED.set(unwanted)
    try:
        yield
    finally:
        _UNWANTED.reset(token)
