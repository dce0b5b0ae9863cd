"""Many sources and times, as tasks that can run in any order and anywhere."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.numerics.linear.factor import SingularError, one_blas_thread
from femwalk.numerics.linear.sizes import check_factor
from femwalk.numerics.linear.system import System
from femwalk.numerics.time import arnoldi, costs, krylov, products, series, stepping
from femwalk.numerics.time.patches import RIM_SHARE, on_patches
from femwalk.numerics.time.propagate import propagate, spans

# Solves get no cheaper a source beyond this width. Patches that miss are then solved together.
BLOCK_WIDTH, PATCH_WIDTH = 16, 64
# Values in the working arrays of one block: 256 MB.
BLOCK_VALUES = 1 << 25
WORKING_ARRAYS = 6
# A cached factor serves block Lanczos iteration if its step is within this factor of the best.
NEAR = 2.5


class Task(NamedTuple):
    """The sources `which`, at the times `when`."""

    method: str
    when: slice
    which: np.ndarray


@dataclass(frozen=True, eq=False)
class Job:
    """One row of `loads` a source, and ascending `times`.

    If `decaying`, the states leave out their equilibrium, and `tol` is relative to what remains.
    `finish` turns a task's sources and states into what is kept of them.
    """

    system: System
    loads: sp.csr_array
    times: np.ndarray
    solver: str
    tol: float
    time_steps: int | None
    decaying: bool
    finish: Callable[[np.ndarray, np.ndarray], Any] | None

    def tasks(self, workers: int = 1) -> list[Task]:
        """All sources pass through one factor before the next is made."""
        system, times, tasks = self.system, self.times, []
        stepped = self.time_steps is not None
        solver = "arnoldi" if self.solver == "auto" and not system.symmetric else self.solver
        module = (
            stepping if stepped else {"products": products, "arnoldi": arnoldi}.get(solver, series)
        )
        system.require(module.NEEDS, f"the solver {self.solver!r}")
        runs = [slice(0, len(times))][: len(times)] if solver == "arnoldi" else spans(times)
        for when in [slice(i, i + 1) for i in range(len(times))] if stepped else runs:
            series.check_many_times(len(times[when]), system.size)
            chosen = {solver: np.arange(self.loads.shape[0])}
            if solver == "auto":
                chosen = costs.methods(system, self.loads, times[when], self.tol, not self.decaying)
            elif self.solver != "products":
                check_factor(system)
            for method, sources in chosen.items():
                width = min(self._width(method, len(times[when])), -(-len(sources) // workers))
                blocks = np.array_split(sources, -(-len(sources) // width)) if len(sources) else []
                tasks += [Task(method, when, which) for which in blocks]
        return tasks

    def _width(self, method: str, times: int) -> int:
        if method == "lanczos":
            return costs.sharing_width(self.system, times)
        if method == "arnoldi":
            return 1
        arrays, most = (WORKING_ARRAYS + 2 * times, BLOCK_WIDTH)
        if method == "patches":
            arrays, most = (1 + times, PATCH_WIDTH)
        return int(np.clip(BLOCK_VALUES // (arrays * self.system.size), 1, most))

    def run(self, task: Task) -> tuple[Any, set[str]]:
        """The states `(times, sources, n)` or their finish, and the methods that gave them."""
        ran: set[str] = set()
        with one_blas_thread:
            states = self._by(task.method, self.loads[task.which], self.times[task.when], ran)
        for state in states if self.decaying else ():
            self.system.deflate(state)
        return states if self.finish is None else self.finish(task.which, states), ran

    def _by(self, method: str, loads: sp.csr_array, times: np.ndarray, ran: set[str]) -> np.ndarray:
        system = self.system
        if method == "patches":
            solve = partial(_solved, None, times=times, tol=RIM_SHARE * self.tol / 10, ran=set())
            states, missed = on_patches(system, loads, times, self.tol, solve)
            rows = np.flatnonzero(missed)
            ran.update([method] * (not missed.all()))
            width = self._width("chebyshev", len(times))
            for start in range(0, len(rows), width):
                part = rows[start : start + width]
                method = costs.whole_method(system, len(rows), times, self.tol)[0]
                states[:, part] = self._by(method, loads[part], times, ran)
            return states
        block = system.deflated(loads.toarray()) if self.decaying else loads.toarray()
        if method == "arnoldi":
            ran.add(method)
            return arnoldi.course(system, block[0], times, self.tol).states[:, None]
        if self.time_steps is None:
            return _solved(method, system, block, times, self.tol, ran)
        ran.add(method)
        return stepping.step_to(system, block, times[0], self.time_steps, method)[None]


def _solved(
    method: str | None,
    system: System,
    loads: np.ndarray,
    times: np.ndarray,
    tol: float,
    ran: set[str],
) -> np.ndarray:
    """By `method`, or the cheapest. The series takes over whatever another gives up."""
    method, states = method or costs.whole_method(system, len(loads), times, tol)[0], None
    if method == "products":
        if np.isfinite(cost := costs.products_cost(system, len(loads), times, tol, system.fastest)):
            states = products.evolved(system, loads, times, tol)
            system.spent(cost)
    elif method == "lanczos":
        best = float(np.sqrt(times[0]) * np.sqrt(times[-1]) / krylov.RATIO)
        near = [step for step in system.cached_steps() if best / NEAR <= step <= best * NEAR]
        with suppress(SingularError):
            resolvent = system.resolvent([best, *near][-1])
            states = krylov.evolved(system, resolvent, loads, times, tol)
    ran.add(method if states is not None else "chebyshev")
    if states is None:
        check_factor(system)
        return propagate(system, loads, times, tol)
    return states
