"""Whole commands beside the first release: python benchmarks/commands.py [FOLDER OF PUBLIC FILES].

Each is timed from the start of its process to its exit, pictures and report included. The two
versions take turns, and the best of some runs counts. With no folder, two commands are left out.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK, RELEASE, RUNS = ROOT / ".bench", "36f72cb", int(os.getenv("RUNS", "3"))
DEMO_ERROR = """
import sys
from femwalk.cli import demos
done = getattr(demos, sys.argv[1])()
print(done.walk.transition(done.sources, done.times, estimate_error=True).mesh_error.max())
"""


def commands(data):
    lake = ["walk", ROOT / "meshes/lake.geojson", "--points", ROOT / "meshes/sightings.csv"]
    found = {"the README's lake": [*lake, "--source", "9.92,46.01"], "channel": ["demo", "channel"]}
    if data:
        gorillas = [data / "gorillas_boundary.geojson", "--points", data / "gorillas_nests.csv"]
        found["gorillas"] = ["walk", *gorillas, "--source", "582500,676900"]
        found["Lake Huron"] = ["walk", data / "lake_huron.geojson", "--source=-82.4,44.8"]
    return found


def released():
    """A folder with that version's package."""
    if not (home := WORK / RELEASE).exists():
        home.mkdir(parents=True)
        packed = subprocess.check_output(["git", "archive", RELEASE, "femwalk"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", home], input=packed, check=True)
    return home


def error(package, words):
    """The largest error that it reports. The release has to be asked for that, and is not timed."""
    if package != ROOT and words[0] == "demo":
        found = subprocess.check_output([sys.executable, "-c", DEMO_ERROR, words[1]], cwd=package)
        return f"{float(found):.0e}"
    if package != ROOT:
        run(package, [*words, "--estimate-error"])
    found = json.loads((WORK / f"out-{package.name}/summary.json").read_text())["mesh_error"]
    return f"{max(found[0]):.0e}"


def run(package, words):
    """The seconds, and the megabytes of the folder."""
    folder, start = WORK / f"out-{package.name}", time.perf_counter()
    command = [sys.executable, "-m", "femwalk", *words, "--quiet", "-o", folder]
    subprocess.run(
        command, cwd=package, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""}, check=True
    )
    return time.perf_counter() - start, sum(f.stat().st_size for f in folder.iterdir()) / 1e6


if __name__ == "__main__":
    print(f"| Command | femwalk | {RELEASE} | Sooner | Folders, MB | Errors |\n" + "|---" * 6 + "|")
    for name, words in commands(sys.argv[1:] and Path(sys.argv[1]).resolve()).items():
        runs = [[run(package, words) for package in (ROOT, released())] for _ in range(RUNS)]
        (new, size), (old, before) = map(min, zip(*runs, strict=True))
        times = f"{new:.1f} s | {old:.1f} s | {old / new:.1f}×"
        errors = ", ".join(error(package, words) for package in (ROOT, released()))
        print(f"| {name} | {times} | {size:.2f}, {before:.2f} | {errors} |", flush=True)
