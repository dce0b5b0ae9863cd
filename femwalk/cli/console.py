"""Notes, warnings and progress on standard error."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from femwalk.errors import FemwalkWarning

# Where there is no terminal to draw a bar on, a stage has one line, and another this often.
SECONDS_BETWEEN_LINES = 30


class _Reporter(logging.Handler):
    """Prints log records. Those with a `progress`, a share or None, are steps of the work."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.bar, self._step, self._printed, self._seen = progress, "", 0.0, set[str]()

    def say(self, text: str, style: str | None = None) -> None:
        self.bar.console.out(text, style=style, highlight=False)

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "progress"):
            if record.levelno >= logging.INFO:
                self.say(record.getMessage())
            return
        step, share, bar = record.getMessage(), record.progress, self.bar
        if bar.disable:
            late = time.monotonic() > self._printed + SECONDS_BETWEEN_LINES
            if step not in self._seen or (late and share):
                self.say(f"{step}..." + f" {share or 0:.0%}" * (step in self._seen))
                self._printed = time.monotonic()
            self._seen.add(step)
        else:
            if step != self._step:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(step, total=None)
            if share:
                bar.update(bar.task_ids[0], total=1, completed=share)
        self._step = step


def end_progress() -> None:
    """Show only warnings from now on, and no bar."""
    logger = logging.getLogger("femwalk")
    logger.setLevel(logging.WARNING)
    for handler in logger.handlers:
        if isinstance(handler, _Reporter) and not handler.bar.disable:
            handler.bar.stop()


@contextmanager
def _showing(quiet: bool) -> Iterator[_Reporter]:
    console = Console(file=sys.stderr)
    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    hidden = quiet or not (console.is_terminal or console.is_jupyter)
    progress = Progress(*columns, console=console, transient=True, disable=hidden)
    reporter, logger = _Reporter(progress), logging.getLogger("femwalk")
    level = logger.level
    logger.addHandler(reporter)
    logger.setLevel(logging.WARNING if quiet else logging.DEBUG)
    if not progress.disable:
        progress.start()
    try:
        yield reporter
    finally:
        if not progress.disable:
            progress.stop()
        logger.removeHandler(reporter)
        logger.setLevel(level)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a bar, and what femwalk chooses, on standard error while a `with` block runs.

    Where there is no terminal or notebook, each stage gets one line.

    Returns
    -------
    context manager

    Examples
    --------
    >>> with fw.show_progress():
    ...     result = fw.Walk(fw.Domain.box([0], [1])).transition([0.5], 0.01)
    """
    with _showing(False):
        yield


@contextmanager
def reporting(quiet: bool) -> Iterator[None]:
    """Show what the library logs and warns of while the block runs."""
    with _showing(quiet) as reporter, warnings.catch_warnings():

        def show_warning(message: Any, *_: Any) -> None:
            reporter.say(f"warning: {message}", "yellow")

        warnings.simplefilter("default", FemwalkWarning)
        warnings.showwarning = show_warning  # type: ignore[assignment]
        yield
