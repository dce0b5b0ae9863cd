"""Walkers that are bound to arrive: Doob's drift 2D ∇ log h, with h the kernel to the end."""

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError, ResolutionWarning, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.solving import solve
from femwalk.geometry.cells.simplices import barycentric
from femwalk.geometry.mesh.locator import Location
from femwalk.markov.timing import RESOLVED, check_resolution
from femwalk.numerics.time.integrator import SMALLEST_TOL, Integrator
from femwalk.paths.flights import Flock

# The kernel is found at times this factor apart. Its logarithm is about linear in 1/t between.
RATIO = 1.25
# Shares of the kernel's peak: what is noise, and what a start must have.
NOISE, UNLIKELY = 10 * SMALLEST_TOL, 1e-9
# A flight takes at most this share of the time that is left, and drifts at most so many spreads.
HURRY, STRONGEST = 0.1, 8.0
# The last flight takes this share of an output's time, or of what the mesh resolves.
LAST = 1e-3
# If log h changes by more than the first number across a cell, the mesh distorts its tail. That is
# made up for as far as the second.
COARSE, COARSEST = 1.5, 3.0
# The Brownian end is wrong if κ is this many times higher within so many of its spreads.
STARK, SPREADS = 20.0, 3.0


class Bridge:
    """The pull towards `end` at the last of `steps` outputs, which are `interval` apart.

    In the last moments, which the mesh does not resolve, the bridge is Brownian.
    """

    def __init__(
        self,
        discrete: DiscreteProblem,
        starts: Location,
        end: np.ndarray,
        interval: float,
        steps: int,
    ) -> None:
        mesh, time = discrete.mesh, interval * steps
        self._mesh, self._steps = mesh, steps
        location = mesh.locator.locate(end[None])
        load = discrete.space.interpolation(location)
        self.end = (load @ mesh.points)[0]
        first = float(RESOLVED * (load @ discrete.crossing_times)[0])
        count = max(2, int(np.log(max(time / first, 1)) / np.log(RATIO)) + 2)
        times = np.geomspace(first, max(time, RATIO * first), count)
        kernels = solve(discrete, load, times, Integrator(tol=SMALLEST_TOL)).phi[0]
        peaks = kernels.max(axis=1, keepdims=True)
        if not peaks[-1] > 0:
            raise InputError(
                f"no walker survives to arrive at {show(end)}. If it is on an absorbing wall, move "
                "it a little way in."
            )
        origins = discrete.space.interpolation(starts)
        chances = origins @ kernels[-1] / peaks[-1]
        if chances.min() < UNLIKELY:
            worst = (origins @ mesh.points)[chances.argmin()]
            raise InputError(
                f"a walker from {show(worst)} all but never gets to {show(end)} "
                f"at t = {time:g}: it is cut off, or the time is too short. Such a bridge would "
                "keep to least_action_path."
            )
        self._logs, self._times = np.log(np.maximum(kernels / peaks, NOISE)), times / interval
        self._held = np.ones(discrete.space.size, bool)
        self._held[discrete.free] = False
        self._near = np.isin(mesh.cells, location.nodes).sum(axis=1) > 0
        if np.ptp(discrete.capacity) or np.ptp(discrete.conductivity):
            check_resolution(discrete, load, end[None], time)
            _check_jump(discrete, location.cells[0], self.end, min(first, time))
        inner = starts.nodes[~self._held[starts.nodes].any(axis=1)]
        change = np.ptp(self._logs[-1, inner], axis=1).max(initial=0)
        if time > first and change > COARSE:
            warn(
                f"so fast a bridge needs cells {change / COARSE:.1f} times smaller, or its pace "
                "and spread are only rough.",
                ResolutionWarning,
            )

    def missed(self, cells: np.ndarray) -> np.ndarray:
        """Which walkers that end in these `cells` were kept from the end by a wall."""
        return ~self._near[cells]

    def longest(self, clock: np.ndarray) -> np.ndarray:
        """The most time that a flight may take."""
        return np.maximum(HURRY * (self._steps - clock), LAST * min(self._times[0], 1))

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
        logs -= logs[0]
        slopes = np.sqrt(abs(np.einsum("im,mij,jm->m", logs, flock.terrain.inverse[cells], logs)))
        # On a mesh a slope p of log h goes with the speed 2D sinh(p h) / h, and not with 2D p.
        steep = slopes * self._mesh.sizes[cells] * np.sqrt(3 / (len(kicks) + 2)) * ~walled
        steep = np.clip(steep, 1e-9, COARSEST)
        pull = logs * np.minimum(lengths * np.sinh(steep) / steep, STRONGEST / (slopes + 1e-300))
        if (close := left < self._times[0]).any():
            points = self._mesh.points[corners[:, close].T]
            aims = barycentric(points, np.broadcast_to(self.end, (len(points), len(self.end))))
            haste = np.minimum(spans / left, 1) / lengths
            offsets = (aims.T - places[:, close])[1:] * haste[close]
            vectors = np.einsum("xem,em->xm", flock.terrain.flat[:, :, cells[close]], offsets)
            pull[:, close] = flock.momenta(cells[close], vectors)
        return pull + flock.momenta(cells, kicks * np.sqrt(np.maximum(1 - spans / left, 0)))


def _check_jump(discrete: DiscreteProblem, cell: int, end: np.ndarray, last: float) -> None:
    """Warn if walkers may still be beyond a jump in the `last` time, which the mesh misses."""
    mesh, kappa = discrete.mesh, discrete.conductivity
    gap = mesh.frame.distance(mesh.centres[kappa > STARK * kappa[cell]], end).min(initial=np.inf)
    spread = np.sqrt(2 * last * kappa[cell] / discrete.capacity[cell])
    reach = SPREADS * spread * mesh.plain_sizes[cell] / mesh.sizes[cell]
    if gap < reach:
        warn(
            f"a bridge that ends so near a jump in κ needs cells {reach / gap:.1f} times smaller "
            "there, or it may be far too wide.",
            ResolutionWarning,
        )
