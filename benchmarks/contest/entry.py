"""Runs one contender on one job, in a process of its own: entry.py MODULE NAME JOB ANSWER."""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np

# The best of so many runs counts, or of as many as have begun within so many seconds.
# A first run also pays for memory that is new to the process.
RUNS, PATIENCE = 7, 6


def peak_megabytes():
    """This program's most resident memory. `getrusage` would count its parent's too."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1000 for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    module, name, job, answer = sys.argv[1:]
    if name != "datafold":  # scikit-learn loads pandas, 60 MB, wherever that is installed
        sys.modules["pandas"] = None
    run, times = getattr(importlib.import_module(module), name)(dict(np.load(job))), []
    peaks = []
    while len(times) < RUNS and sum(times) < PATIENCE:
        found, start = None, time.perf_counter()
        found = run()
        times.append(time.perf_counter() - start)
        peaks.append(peak_megabytes())
    np.save(answer, found)
    print(json.dumps({"seconds": min(times), "MB": peaks[0], "method": getattr(run, "method", "")}))
