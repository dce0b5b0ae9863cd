"""Large jobs, and the same at a tenth of the size: python benchmarks/scale.py [WORD].

Each runs in a process of its own, from arrays or a file, imports included. The peer of a job
is its own tenth: a slope of 1 means that time or memory grows in step with the size.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from contest.entry import peak_megabytes

import femwalk as fw

WORK = Path(__file__).parent.parent / ".bench"
CONTRAST, RADIUS = 200.0, 0.3
NODES_PER_CUBE = {2: 1.16, 3: 0.76}


def mesh_file(dim, nodes):
    path = WORK / f"mesh-{dim}-{nodes}.npz"
    if not path.exists():
        mesh = fw.Domain.box([0] * dim, [1] * dim).mesh((NODES_PER_CUBE[dim] / nodes) ** (1 / dim))
        slow = np.linalg.norm(mesh.points[mesh.cells].mean(axis=1) - 0.5, axis=1) < RADIUS
        np.savez(path, points=mesh.points, cells=mesh.cells, capacity=np.where(slow, CONTRAST, 1))
    return path


def table_file(suffix, rows):
    import pandas as pd

    path, random = WORK / f"samples-{rows}.{suffix}", np.random.default_rng(0)
    if not path.exists():
        middles = random.uniform(0.3, 0.7, (5, 2))[random.integers(5, size=rows)]
        table = pd.DataFrame(random.normal(middles, 0.04).round(7), columns=["x", "y"])
        getattr(table, f"to_{suffix}")(path, index=False)
    return path


def walk_of(path):
    points, cells, capacity = np.load(path).values()
    return fw.Walk.from_coefficients(fw.Mesh(points, cells), capacity=capacity)


def source(path):
    walk = walk_of(path)
    result = walk.transition([0.5] * walk.mesh.dim, 0.15**2 / 2 * CONTRAST)
    return f"{walk.mesh}, {result.settings['solver']}, mass − 1 = {result.mass - 1:.0e}"


def kernel(path, count, spread):
    walk, points = walk_of(path), np.random.default_rng(0).uniform(0, 1, (int(count), 2))
    time = float(spread) ** 2 / 2 * CONTRAST
    values = walk.kernel(points, t=time)
    exact = walk.transition(points[:3], time, tol=1e-9).phi
    errors = np.abs(values[:3] - exact(points)).max(axis=1) / exact.values.max(axis=1)
    return f"{walk.mesh}, error {errors.max():.0e}"


def density(path):
    walk = fw.Walk(fw.Domain.box([0, 0], [1, 1]), fw.Samples.read(path))
    return f"{walk.mesh}, mass {walk.density.integral():,.0f}"


def streamed(path, count):
    points = np.random.default_rng(0).uniform(0, 1, (int(count), 2))
    walk_of(path).transition(points, 0.15**2 / 2 * CONTRAST, tol=1e-3, store=WORK / "phi.npy")
    size = (WORK / "phi.npy").stat().st_size
    (WORK / "phi.npy").unlink()
    return f"{size / 1e9:.1f} GB on disk"


# For each job, its arguments at a share of the full size.
JOBS = {
    "a source on 1,000,000 triangle nodes": lambda s: ["source", mesh_file(2, int(1e6 * s))],
    "a source on 500,000 tetrahedral nodes": lambda s: ["source", mesh_file(3, int(5e5 * s))],
    "a kernel of 5,000 points": lambda s: ["kernel", mesh_file(2, 50_000), int(5000 * s), 0.15],
    "the same kernel at spread 5%": lambda s: ["kernel", mesh_file(2, 50_000), int(5000 * s), 0.05],
    "2,000 fields streamed": lambda s: ["streamed", mesh_file(2, 100_000), int(2000 * s)],
    "10,000,000 samples from CSV": lambda s: ["density", table_file("csv", int(1e7 * s))],
    "10,000,000 samples from Parquet": lambda s: ["density", table_file("parquet", int(1e7 * s))],
}


def seconds(*arguments):
    """The least of five runs of Python."""

    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def main(word=""):
    WORK.mkdir(exist_ok=True)
    for title, arguments in JOBS.items():
        if word in title:
            commands = (
                [sys.executable, __file__, "--job", *map(str, arguments(s))] for s in (0.1, 1)
            )
            tenth, full = (json.loads(subprocess.check_output(each)) for each in commands)
            slopes = np.log10(np.divide(full[:2], tenth[:2]))
            print(f"{title}: {full[2]}")
            print("  {:.1f} s, {:,.0f} MB; a tenth {:.1f} s, {:,.0f} MB".format(*full[:2], *tenth))
            print(f"  slopes: time {slopes[0]:.2f}, memory {slopes[1]:.2f}")
    peer = seconds("-c", "import numpy")
    for arguments in (("-c", "import femwalk"), ("-m", "femwalk", "--help")):
        own = seconds(*arguments)
        print(f"python {' '.join(arguments)}: {own:.2f} s, {own / peer:.2f} of importing NumPy")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        job, start = globals()[sys.argv[2]], time.perf_counter()
        remark = job(*sys.argv[3:])
        print(json.dumps([time.perf_counter() - start, peak_megabytes(), remark]))
    else:
        main(*sys.argv[1:])
