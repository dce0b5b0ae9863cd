"""Running a script in a process of its own, for libraries that can crash or hang."""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any


class CrashError(Exception):
    """The script ended without an answer."""


def run_script(script: Path, job: Any, seconds: float, keep: bool = False) -> Any:
    """What `script` pickles to its standard output, given `job` pickled on its standard input.

    After `seconds` it is killed, with `TimeoutError`. A script that goes on to read another job
    may be told to `keep` waiting, since its start takes longer than most jobs.
    """
    key = _key(script)
    child = _WAITING.pop(key, None)
    if child is None or child.ended():
        child = Child(script)
    with ExitStack() as ending:
        ending.callback(child.end)
        answer = child.answer(job, seconds)
        if keep and _WAITING.setdefault(key, child) is child:
            ending.pop_all()
    return answer


def start_ahead(script: Path) -> None:
    """Let a `script` that will soon get a job do its imports meanwhile."""
    if (key := _key(script)) not in _WAITING:
        _WAITING[key] = Child(script)


def _key(script: Path) -> tuple[Path, str, int]:
    """A fork must not talk to its parent's child.

    A fresh interpreter, unlike multiprocessing, does not run the user's script again. Nor does it
    see that script's neighbours, which may be named as a library is.
    """
    return script, os.pathsep.join(filter(None, map(str, sys.path[1:]))), os.getpid()


class Child:
    """The process of a `script`, which answers one job at a time."""

    def __init__(self, script: Path) -> None:
        path = _key(script)[1]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", str(script)], env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors,
        )  # fmt: skip

    def answer(self, job: Any, seconds: float) -> Any:
        process, late = self._process, threading.Event()

        def stop() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), stop)
        timer.start()
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            code = process.wait()
        finally:
            timer.cancel()
        if late.is_set():
            raise TimeoutError(f"no answer in {seconds:.3g} s")
        self._errors.seek(0)
        last = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise CrashError(last if code == 1 else f"it ended with code {code}")

    def ended(self) -> bool:
        """Whether it has died while it waited, as of a Ctrl-C."""
        if dead := self._process.poll() is not None:
            self.end()
        return dead

    def kill(self) -> None:
        """End it from another thread than the one that waits for its answer."""
        self._process.kill()

    def end(self) -> None:
        with suppress(OSError), self._errors, self._process:
            self._process.kill()


_WAITING: dict[tuple[Path, str, int], Child] = {}


@atexit.register
def _end_all() -> None:
    for (*_, parent), child in list(_WAITING.items()):
        if parent == os.getpid():
            child.end()
