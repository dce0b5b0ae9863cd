"""Walkers that are bound to arrive: Doob's drift 2D ∇ log h, with h the kernel to the end."""

import numpy as np

from femwalk.errors import InputError
from femwalk.fem.operator import Operator
from femwalk.geometry.points import show
from femwalk.geometry.simplices import barycentric
from femwalk.numerics.integrator import SMALLEST_TOL, Integrator
from femwalk.walk.paths.flights import Flock
from femwalk.walk.timing import RESOLVED

# The kernel is found at times this factor apart. Its logarithm is about linear in 1/t between.
RATIO = 1.25
# Shares of the kernel's peak: what is noise, and what a start must have.
NOISE, UNLIKELY = 10 * SMALLEST_TOL, 1e-9
# A flight takes at most this share of the time that is left, and drifts at most so many spreads.
HURRY, STRONGEST = 0.1, 8.0


class Bridge:
    """The pull towards `end` at the last of `steps` outputs, which are `interval` apart.

    In the last moments, which the mesh does not resolve, the bridge is Brownian.
    """

    def __init__(
        self, operator: Operator, starts: np.ndarray, end: np.ndarray, interval: float, steps: int
    ) -> None:
        mesh, time = operator.mesh, interval * steps
        self._mesh, self._steps = mesh, steps
        location = mesh._locator.locate(end[None])
        load = location.matrix(len(mesh.points))
        self.end = (load @ mesh.points)[0]
        first = float(RESOLVED * (load @ operator.crossing_times())[0])
        count = max(2, int(np.log(max(time / first, 1)) / np.log(RATIO)) + 2)
        times = np.geomspace(first, max(time, RATIO * first), count)
        kernels = operator.solve(load, times, Integrator(tol=SMALLEST_TOL))[0]
        peaks = kernels.max(axis=1, keepdims=True)
        if not peaks[-1] > 0:
            raise InputError(
                f"no walker survives to arrive at {show(end)}. Is it on an absorbing wall?"
            )
        chances = mesh._locator.locate(starts).matrix(len(mesh.points)) @ kernels[-1] / peaks[-1]
        if chances.min() < UNLIKELY:
            raise InputError(
                f"a walker from {show(starts[chances.argmin()])} all but never gets to {show(end)} "
                f"at t = {time:g}: it is cut off, or the time is too short. Such a bridge would "
                "keep to least_action_path."
            )
        self._logs, self._times = np.log(np.maximum(kernels / peaks, NOISE)), times / interval
        self._held = np.ones(len(mesh.points), bool)
        self._held[operator.free] = False

    def longest(self, clock: np.ndarray) -> np.ndarray:
        """The most time that a flight may take."""
        return HURRY * (self._steps - clock)

    def steer(
        self, flock: Flock, rows: np.ndarray, kicks: np.ndarray, spans: np.ndarray
    ) -> np.ndarray:
        """The momenta for flights that take the times `spans`, from standard normal `kicks`."""
        cells, places, lengths = flock.cell[rows], flock.place[:, rows], flock.length[rows]
        corners, left = flock.terrain.corners[:, cells], self._steps - flock.clock[rows]
        later = np.clip(np.searchsorted(self._times, left), 1, len(self._times) - 1)
        before, after = 1 / self._times[later - 1], 1 / self._times[later]
        share = np.clip((before - 1 / left) / (before - after), 0, 1)
        logs = (1 - share) * self._logs[later - 1, corners] + share * self._logs[later, corners]
        if (walled := self._held[corners].any(axis=0)).any():  # there h itself is linear
            values = np.exp(logs[:, walled]) * ~self._held[corners[:, walled]]
            logs[:, walled] = values / np.maximum((values * places[:, walled]).sum(axis=0), 1e-100)
        pull = lengths * logs
        if (close := left < self._times[0]).any():
            points = self._mesh.points[corners[:, close].T]
            aims = barycentric(points, np.broadcast_to(self.end, (len(points), len(self.end))))
            offsets = (aims.T - places[:, close])[1:] * (spans / left / lengths)[close]
            vectors = np.einsum("xem,em->xm", flock.terrain.flat[:, :, cells[close]], offsets)
            pull[:, close] = flock.momenta(cells[close], vectors)
        pull -= pull[0]
        squares = np.einsum("im,mij,jm->m", pull, flock.terrain.inverse[cells], pull)
        pull *= STRONGEST / np.sqrt(np.maximum(squares, STRONGEST**2))
        return pull + flock.momenta(cells, kicks * np.sqrt(1 - spans / left))
