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

# Where there is no terminal to draw a bar on, a step's progress is printed this often.
SECONDS_BETWEEN_LINES = 10


class _Reporter(logging.Handler):
    """Prints log records. Those with a `progress`, a share or None, are steps of the work."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.bar, self._step, self._printed = progress, "", 0.0

    def say(self, text: str, style: str | None = None) -> None:
        self.bar.console.out(text, style=style, highlight=False)

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "progress"):
            if record.levelno >= logging.INFO:
                self.say(record.getMessage())
            return
        step, share, bar = record.getMessage(), record.progress, self.bar
        if bar.disable:
            if step != self._step or time.monotonic() > self._printed + SECONDS_BETWEEN_LINES:
                self.say(f"{step}..." + (f" {share:.0%}" if share else ""))
                self._printed = time.monotonic()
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
def reporting(quiet: bool) -> Iterator[None]:
    """Show what the library logs and warns of while the block runs."""
    console = Console(file=sys.stderr)
    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    hidden = quiet or not console.is_terminal
    progress = Progress(*columns, console=console, transient=True, disable=hidden)
    reporter, logger = _Reporter(progress), logging.getLogger("femwalk")
    level = logger.level

    def show_warning(message: Any, *_: Any) -> None:
        reporter.say(f"warning: {message}", "yellow")

    logger.addHandler(reporter)
    logger.setLevel(logging.WARNING if quiet else logging.DEBUG)
    if not progress.disable:
        progress.start()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", FemwalkWarning)
            warnings.showwarning = show_warning  # type: ignore[assignment]
            yield
    finally:
        if not progress.disable:
            progress.stop()
        logger.removeHandler(reporter)
        logger.setLevel(level)
