"""From a shape to an answer, beside NGSolve and the first release: answers.py [FOLDER]

The folder has the public files that `contest/cases.py` names; without it, those are left out.
"""

import io
import subprocess
import sys
import tarfile
from functools import partial

from contest import cases

RELEASE = "36f72cb"
HURON, PART = "lake_huron.geojson", "component8.step"


def race(name, case, accuracy, sizes):
    """NGSolve gets the best of some `sizes` of cell, and of two orders to start from."""
    job, true = case()
    found, ours = cases.entered("femwalk", job := job | {"accuracy": accuracy})
    tries = []
    for size in sizes:
        for first in (2, 3):
            options = {"size": size, "first": first, "last": 8}
            answer, said = cases.entered("ngsolve", job | options, cases.PEERS)
            tries.append(said | {"error": cases.error(answer, true)})
    theirs = min(tries, key=lambda said: (not said["error"] <= accuracy, said["seconds"]))
    row = f"{name}, to {accuracy:.0e}", ours | {"error": cases.error(found, true)}, theirs
    show(*row)


def since_release(name, case, package):
    job, true = case()
    runs = [cases.entered("femwalk", job, package=each) for each in ("", package)]
    show(name, *(said | {"error": cases.error(found, true)} for found, said in runs))


def show(name, ours, theirs):
    both = (f"{e['seconds']:.2f} s | {e['error']:.1e} | {e['method']}" for e in (ours, theirs))
    print(
        f"| {name} | {' | '.join(both)} | {theirs['seconds'] / ours['seconds']:.2f} |", flush=True
    )


def released():
    """A folder with the package as it was released."""
    command = ["git", "-C", cases.WORK.parent, "archive", RELEASE, "femwalk"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        archive.extractall(folder := cases.WORK / RELEASE)
    return folder


if __name__ == "__main__":
    read = partial(partial, cases.from_file, *sys.argv[1:2])
    header = (
        "| Job | femwalk | Error | On | {} | Error | On | Its time / ours |\n" + "|---" * 8 + "|"
    )
    print(header.format(RELEASE))
    defaults = {"ball": cases.ball, "cored ball": partial(cases.cored, 3)}
    for name, case in (
        defaults | {each: read(each) for each in cases.FILES if sys.argv[1:]}
    ).items():
        since_release(name, case, released())
    print(header.format("NGSolve"))
    race("cored disk", partial(cases.cored, 2), 1e-5, (0.35, 0.5, 0.7))
    race("cored ball", partial(cases.cored, 3), 2e-3, (0.25, 0.35))
    for sources in (1, 64) if sys.argv[1:] else ():
        race(f"Lake Huron, {sources}", read(HURON, sources), 1e-3, (0.1, 0.4))
        race(f"`{PART}`, {sources}", read(PART, sources), 2e-3, (6.0, 20.0))
