"""`femwalk view`, as a process."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil


@contextmanager
def served(*arguments):
    """The port and process of a running `femwalk view`, which one Ctrl-C must end cleanly."""
    command = [sys.executable, "-m", "femwalk", "view", *map(str, arguments), "-q", "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            line = run.stderr.readline()
            address = re.search(r"http://127.0.0.1:(\d+)/", line)
            assert address, line
            yield int(address[1]), psutil.Process(run.pid)
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=20) == ("", "") and run.returncode == 0
        finally:
            run.kill()
