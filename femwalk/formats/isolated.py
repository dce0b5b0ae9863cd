"""Running a script in a process of its own, for libraries that can crash or hang."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


class CrashError(Exception):
    """The script ended without an answer."""


def run_script(script: Path, job: Any, seconds: float) -> Any:
    """What `script` pickles to its standard output, given `job` pickled on its standard input.

    After `seconds` it is killed, with `TimeoutError`.
    """
    # A fresh interpreter, unlike multiprocessing, does not run the user's script again. Nor does
    # it see that script's neighbours, which may be named as a library is.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path[1:])))}
    with tempfile.TemporaryFile() as file:
        pickle.dump(job, file)
        file.seek(0)
        try:
            words = [sys.executable, "-P", str(script)]
            done = subprocess.run(words, stdin=file, capture_output=True, timeout=seconds, env=env)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"no answer in {seconds:.3g} s") from None
    if done.returncode != 0:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CrashError(last if done.returncode == 1 else f"it ended with code {done.returncode}")
    return pickle.loads(done.stdout)
