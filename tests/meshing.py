"""The isolated scripts in forks of a warm process, as a fresh one takes longer than most jobs."""

import multiprocessing
import pickle
import runpy
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from types import ModuleType

import pytest

from femwalk.isolated import CrashError

WARM = ["gmsh", "pygmsh", "pyvista", "pytest", "concurrent.futures.process"]


def answer(script, function, job):
    return pickle.dumps(runpy.run_path(str(script))[function](pickle.loads(job)))


def forked(*arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(WARM)
    with pytest.MonkeyPatch.context() as patch, ProcessPoolExecutor(1, context) as child:
        # The child would first run the main script, which may be an example.
        patch.setitem(sys.modules, "__main__", ModuleType("main"))
        try:
            return child.submit(answer, *arguments).result()
        except (SystemExit, BrokenExecutor) as error:
            raise CrashError(str(error)) from None


shared = cache(forked)


def run_gmsh(script, job, seconds, keep=False):
    """In place of `run_script`. Tests that ask for the same mesh share it."""
    return pickle.loads(shared(script, "run", pickle.dumps(job)))


def run_vtk(script, path, seconds):
    return pickle.loads(forked(script, "contents", pickle.dumps(path)))
