"""The choice of a method in time, and its run over many sources in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, progress
from femwalk.limits import check_limit
from femwalk.numerics.linear.system import System
from femwalk.numerics.parallel.cluster import check_client, distribute, threads_of
from femwalk.numerics.parallel.threads import mapped
from femwalk.numerics.time.job import Job, Task
from femwalk.numerics.time.stepping import ORDERS

SOLVERS = ("auto", "chebyshev", "products", *ORDERS)
# Rounding in the series reaches 1e-13 of the result.
SMALLEST_TOL = 1e-12
# These methods use every core by themselves.
THREADED = ("lanczos", "products")


@dataclass(frozen=True)
class Integrator:
    """A method that meets `tol`, or `time_steps` equal steps to each time, here or on a cluster."""

    solver: str = "auto"
    tol: float = 1e-6
    time_steps: int | None = None
    client: Any = None

    def __post_init__(self) -> None:
        if self.client is not None:
            check_client(self.client)
        if not isinstance(self.solver, str) or self.solver not in SOLVERS:
            raise InputError(f"unknown solver {self.solver!r}. Use one of: {', '.join(SOLVERS)}.")
        if not (isinstance(self.tol, Real) and SMALLEST_TOL <= float(self.tol) < 1):
            raise InputError(f"tol must be from {SMALLEST_TOL:g} to below 1, not {self.tol!r}.")
        if self.solver not in ORDERS:
            if self.time_steps is not None:
                raise InputError(
                    "time_steps goes with the solvers 'backward-euler' and 'bdf2'; "
                    f"{self.solver!r} chooses its own steps to meet tol."
                )
        elif not (isinstance(self.time_steps, Integral) and int(self.time_steps) > 0):
            raise InputError(
                f"the solver {self.solver!r} needs time_steps, a positive whole number; "
                f"got {self.time_steps!r}."
            )
        check_limit("FEMWALK_MAX_STEPS", self.time_steps or 0, "time_steps is {}", "Take fewer.")

    def settings(self, methods: set[str]) -> dict[str, Any]:
        """The `methods` that have run, and the setting that governs their accuracy."""
        if self.time_steps is None:
            return {"solver": " + ".join(sorted(methods)), "tol": float(self.tol)}
        return {"solver": self.solver, "time_steps": int(self.time_steps)}

    def blocks(
        self,
        system: System,
        loads: sp.csr_array,
        times: np.ndarray,
        decaying: bool = False,
        finish: Callable[[np.ndarray, np.ndarray], Any] | None = None,
    ) -> Iterator[tuple[slice, np.ndarray, Any, set[str]]]:
        """Yield `(times, sources, states, methods)` of the `Job` with these arguments."""
        if not system.size:
            return
        method = self.solver, float(self.tol), self.time_steps
        job = Job(system, loads, times, *method, decaying, finish)
        if self.client is None:
            tasks = job.tasks()
            results = _locally(job, tasks)
        else:
            tasks = job.tasks(threads_of(self.client))
            results = distribute(self.client, job, Job.run, tasks)
        progress("Solving", 0)
        for number, (task, (states, ran)) in enumerate(zip(tasks, results, strict=True), 1):
            progress("Solving", number / len(tasks))
            yield task.when, task.which, states, ran


def _locally(job: Job, tasks: list[Task]) -> Iterator[tuple[Any, set[str]]]:
    for (method, _), alike in groupby(tasks, lambda task: (task.method, task.when)):
        yield from (map if method in THREADED else mapped)(job.run, alike)
