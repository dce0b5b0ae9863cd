"""From a shape to a moving field that is good to 1e-3, beside FiPy and NGSolve.

A peer gets the quickest of some settings that reaches that, found with the true answer in hand.
NGSolve is also run as it would check itself, by raising its order until two answers agree.
"""

from itertools import product

import numpy as np
from contest import cases, moving

ACCURACY = 1e-3
# A peer that still misses after so many seconds is tried no further.
PATIENCE = 30
# For each case and peer: the sizes of cell, the orders and the numbers of steps that are tried.
TRIED = {
    ("puff", "fipy"): ([0.01, 0.007, 0.005, 0.004], [1], [200]),
    ("puff", "ngsolve"): ([0.15, 0.2], [5, 6], [200]),
    ("fisher", "fipy"): ([1.0, 0.7, 0.5], [1], [60, 100]),
    ("fisher", "ngsolve"): ([3.0, 5.0], [3, 4], [60, 100]),
}


def timed(name, job, true):
    python = {"python": cases.PEERS} if name != "femwalk" else {}
    found, said = cases.entered(name, job, module="moving", **python)
    return said | {"error": cases.error(found, true)}


def best(name, job, true, checked=False):
    """Settings are tried from the cheapest on, for each size, until one is good enough."""
    sizes, orders, steps = TRIED[job["case"], name]
    tries = []
    for size in sizes:
        for order, count in product(orders, steps):
            settings = {"size": size, "order": order, "steps": count, "checked": checked}
            tries.append(timed(name, job | settings, true))
            if tries[-1]["error"] <= ACCURACY:
                break
        if tries[-1]["seconds"] > PATIENCE:
            break
    return min(tries, key=lambda said: (max(said["error"], ACCURACY), said["seconds"]))


if __name__ == "__main__":
    print("| Case | By | Time | Error | On | Its time / ours |\n" + "|---" * 6 + "|")
    for case, (box, time, *_) in moving.CASES.items():
        probes = np.random.default_rng(0).uniform(*box, (cases.PROBES, 2))
        job, true = {"case": case, "probes": probes}, moving.exact(case, *probes.T, time)
        rows = {"femwalk": timed("femwalk", job, true), "FiPy": best("fipy", job, true)}
        rows["NGSolve, checked"] = best("ngsolve", job, true, checked=True)
        rows["NGSolve"] = best("ngsolve", job, true)
        for name, said in rows.items():
            ratio = said["seconds"] / rows["femwalk"]["seconds"]
            numbers = f"{said['seconds']:.2f} s | {said['error']:.1e} | {said['method']}"
            print(f"| {case} | {name} | {numbers} | {ratio:.2f} |", flush=True)
