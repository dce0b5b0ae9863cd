"""The mesher's script in forks of a warm process, since a fresh one takes longer than most jobs."""

import multiprocessing
import pickle
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from types import ModuleType

import pytest


def answer(script, job):
    return pickle.dumps(runpy.run_path(script)["run"](pickle.loads(job)))


@cache
def forked(script, job):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["gmsh", "pygmsh", "concurrent.futures.process", "pytest"])
    with pytest.MonkeyPatch.context() as patch, ProcessPoolExecutor(1, context) as child:
        # The child would first run the main script, which may be an example.
        patch.setitem(sys.modules, "__main__", ModuleType("main"))
        return child.submit(answer, script, job).result()


def run_script(script, job, seconds):
    """In place of `formats.isolated.run_script`. Tests that ask for the same mesh share it."""
    return pickle.loads(forked(str(script), pickle.dumps(job)))
