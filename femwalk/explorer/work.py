"""Work on threads of its own, so that the server always answers."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from femwalk.errors import Cancelled, until

Made = TypeVar("Made")


class Workers:
    """A thread for each job. A pool would keep a short job waiting behind long ones."""

    def __init__(self) -> None:
        self._running: dict[threading.Thread, threading.Event] = {}

    async def run(self, job: Callable[[], Made]) -> Made:
        """The result of `job`, which is cancelled if whoever waits for it is."""
        outcome, unwanted = Future[Made](), threading.Event()

        def work() -> None:
            try:
                with suppress(Cancelled), until(unwanted):
                    outcome.set_result(job())
            except Exception as error:
                outcome.set_exception(error)
            finally:
                del self._running[thread]

        outcome.set_running_or_notify_cancel()
        self._running[thread := threading.Thread(target=work, daemon=True)] = unwanted
        thread.start()
        try:
            return await asyncio.wrap_future(outcome)
        finally:
            unwanted.set()

    def stop(self, seconds: float) -> bool:
        """Cancel every job, and say whether all have ended within so many `seconds`."""
        running, deadline = self._running.copy(), time.monotonic() + seconds
        for unwanted in running.values():
            unwanted.set()
        for thread in running:
            thread.join(max(deadline - time.monotonic(), 0))
        return not self._running
