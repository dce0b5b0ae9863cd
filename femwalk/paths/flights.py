"""Walkers that fly in straight lines from cell to cell.

A walker's route depends on κ alone, and D only sets its clock. So each flight has a Gaussian
momentum and lasts a `length` that suits the place, and is a ray of Hamilton's equations with the
potential −log κ: it bends or turns back where κ or the metric changes, and is mirrored by walls.
That keeps the equilibrium exactly, and needs no sign of the stiffness matrix. The clock runs at
length / 2D along the ray.

A place is the weights N_i of a cell's corners. A momentum is a linear function's values there.
"""

from typing import Protocol

import numpy as np

from femwalk.errors import progress
from femwalk.paths.terrain import Terrain

# A flight that ends at the next output is no shorter than this share of a usual one's time.
SHORTEST = 0.02
# A ray that is caught between facets by rounding is given up after so many of them.
MOST_CROSSINGS = 1000
# A walker comes in by a periodic wall this share of the domain inside it: a globe has two ends.
INWARDS = 1e-10


class Guide(Protocol):
    """What draws walkers towards an end."""

    def longest(self, clock: np.ndarray) -> np.ndarray:
        """The most time that a flight may take."""

    def steer(
        self, flock: "Flock", rows: np.ndarray, kicks: np.ndarray, spans: np.ndarray
    ) -> np.ndarray:
        """The momenta for flights that take the times `spans`, from standard normal `kicks`."""


class Flock:
    """The walkers still under way, along the last axis. Time is in units of the output's step."""

    _STATE = (
        "number", "cell", "place", "momentum", "velocity", "energy", "length", "left", "clock",
        "due", "crossed",
    )  # fmt: skip

    def __init__(
        self,
        terrain: Terrain,
        cells: np.ndarray,
        places: np.ndarray,
        interval: float,
        random: np.random.Generator,
        guide: Guide | None,
    ) -> None:
        self.terrain, self._random, self._guide = terrain, random, guide
        self._pace, self._interval = terrain.slowness / interval / 2, interval
        count = len(cells)
        self.number, self.cell, self.place = np.arange(count), cells.copy(), places.T.copy()
        self.momentum, self.velocity = np.zeros((2, *self.place.shape))
        self.energy, self.length, self.left, self.clock = np.zeros((4, count))
        self.due, self.crossed = np.ones(count, int), np.zeros(count, int)

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Where some walkers are, `(m, D)`."""
        corners = self.terrain.mesh.points[self.terrain.corners[:, self.cell[rows]]]
        places = np.maximum(self.place[:, rows], 0)
        offsets = np.einsum("km,kmx->mx", places / places.sum(axis=0), corners - corners[0])
        return np.clip(corners[0] + offsets, corners.min(axis=0), corners.max(axis=0))

    def fill(self, paths: np.ndarray, part: tuple[float, float]) -> np.ndarray:
        """Enter each walker's place at each output, until it is lost. Returns the last cells."""
        paths[:, 0] = self.points(self.number)
        last, turn, ends = paths.shape[1] - 1, 0, self.cell.copy()
        while len(self.number):
            if not turn % 64:
                done = 1 - (last - self.clock).sum() / (last * len(paths))
                progress("Walking", part[0] + done * part[1])
            turn += 1
            self._launch(np.flatnonzero(self.left <= 0))
            hit, sides, arrived = self._advance()
            paths[self.number[arrived], self.due[arrived]] = self.points(arrived)
            self.clock[arrived] = self.due[arrived]
            self.due[arrived] += 1
            going = self.due <= last
            if len(self.terrain.shifts):
                self._wrap(hit, sides)
            going[self._cross(hit, sides)] = False
            if not going.all():
                ends[self.number[~going]] = self.cell[~going]
                for name in self._STATE:
                    setattr(self, name, getattr(self, name).compress(going, axis=-1))
        return ends

    def _launch(self, rows: np.ndarray) -> None:
        terrain, cells = self.terrain, self.cell[rows]
        places = np.maximum(self.place.take(rows, axis=1), 0)
        lengths = terrain.flights_at(cells, places)
        pace, clock = self._pace[cells], self.clock[rows]
        spans, ahead = np.minimum(pace * lengths**2, 1), self.due[rows] - clock
        if terrain.current is not None:
            spans = np.minimum(spans, 1 / (self._interval * terrain.sweeps[cells] + 1e-300))
        if self._guide is not None:
            spans = np.minimum(spans, self._guide.longest(clock))
        # Flights end on outputs: part of a straight flight would have too little variance.
        spans = np.maximum(ahead / np.ceil(np.maximum(ahead / spans - 1e-6, 1)), SHORTEST * spans)
        self.length[rows] = self.left[rows] = np.sqrt(spans / pace)
        kicks = self._random.standard_normal((terrain.mesh.dim, len(rows)))
        if terrain.current is not None:  # by the midpoint rule
            times = spans * self._interval
            carried = times * terrain.rises(
                cells, places + times / 2 * terrain.rises(cells, places)
            )
            edges = terrain.flat.take(cells, axis=2)
            kicks += np.einsum("xem,em->xm", edges, carried[1:] / self.length[rows])
        if self._guide is None:
            momenta = self.momenta(cells, kicks)
        else:
            momenta = self._guide.steer(self, rows, kicks, spans)
        velocities = self._velocities(cells, momenta)
        self.momentum[:, rows], self.velocity[:, rows] = momenta, velocities
        self.energy[rows], self.crossed[rows] = np.einsum("km,km->m", momenta, velocities), 0
        self.place[:, rows] = places / places.sum(axis=0)

    def momenta(self, cells: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The momenta of `vectors` `(d, m)` in the cells' flat copies."""
        momenta = np.zeros((len(vectors) + 1, len(cells)))
        np.einsum("xem,xm->em", self.terrain.flat.take(cells, axis=2), vectors, out=momenta[1:])
        return momenta

    def _velocities(self, cells: np.ndarray, momenta: np.ndarray) -> np.ndarray:
        return np.einsum("mij,jm->im", self.terrain.inverse.take(cells, axis=0), momenta, order="C")

    def _advance(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fly on to a facet, an output or the flight's end.

        Returns whether each walker met a facet, the side that it heads for, and who met an output.
        """
        nearness = -self.velocity / np.maximum(self.place, 1e-100)
        nearest, sides = nearness[0], np.zeros(len(self.cell), int)
        for side in range(1, len(nearness)):  # argmax is slow along a short axis
            np.maximum(sides, side * (nearness[side] > nearest), out=sides)
            nearest = np.maximum(nearest, nearness[side])
        pace = self._pace.take(self.cell) * self.length
        to_output, to_facet = (self.due - self.clock) / pace, 1 / np.maximum(nearest, 1e-300)
        flown = np.minimum(np.minimum(self.left, to_output), to_facet)
        self.place += flown * self.velocity
        self.clock += flown * pace
        self.left -= flown
        slack = 1e-7 * self.length
        self.left *= self.left >= slack
        return flown == to_facet, sides, np.flatnonzero(to_output - flown < slack)

    def _cross(self, hit: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """Take walkers through the facets that they have `hit`, or turn them. Returns the lost.

        Most have hit one, so all go through the same sums, and the others stay as they are.
        """
        terrain, (width, count) = self.terrain, self.place.shape
        each, slots = np.arange(count), self.cell * width + sides
        ways = np.where(hit, slots, len(terrain.across))
        beyond = np.where(hit, terrain.across.take(slots), slots)
        order, barrier = terrain.order.take(ways, axis=0).T, terrain.barrier.take(ways)
        rare = np.flatnonzero(terrain.rare.take(ways))
        refused = rare[self._random.random(len(rare)) >= self._passing(rare, slots[rare])]
        if len(forks := rare[terrain.branching[slots[rare]]]):
            beyond[forks] = self._branches(slots[forks])
            order[:, forks] = terrain.matching(slots[forks], beyond[forks])
        picks, cells = np.multiply(order, count, dtype=int, order="C") + each, beyond // width
        entrances = beyond - cells * width
        momenta, places = self.momentum.take(picks), self.place.take(picks)
        velocities, entered = self._velocities(cells, momenta), entrances * count + each
        normals = terrain.normals.take(beyond, axis=0).T
        # The momentum along the facet is kept. What energy is left goes into that across it.
        steepness, inward = terrain.steepness.take(beyond), velocities.take(entered)
        energy = self.energy - barrier
        squares = (energy - np.einsum("km,km->m", momenta, velocities)) * steepness + inward**2
        squares[refused] = -1
        change = hit * (np.sqrt(np.maximum(squares, 0)) - inward) / steepness
        momenta.ravel()[entered] += change
        velocities += change * normals
        if len(back := np.flatnonzero(hit & (squares <= 0))):
            self._mirror(back, sides[back])
            cells[back], energy[back] = self.cell[back], self.energy[back]
            places[:, back], momenta[:, back] = self.place[:, back], self.momentum[:, back]
            velocities[:, back] = self.velocity[:, back]
        self.cell, self.place, self.energy = cells, places, energy
        self.momentum, self.velocity = momenta, velocities
        self.crossed += 1
        self.left *= self.crossed < MOST_CROSSINGS
        return rare[:0] if self._guide is not None else self._lost(rare, terrain.leak[slots[rare]])

    def _passing(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The chance that a ray may go on. At a contact it is as at a leak; see `_lost`."""
        terrain, chances = self.terrain, self.terrain.passing[slots]
        gaps = np.isfinite(terrain.gap[slots])
        both = terrain.gap[[slots[gaps], terrain.across[slots[gaps]]]]
        shares = both * self.length[rows[gaps]] / np.sqrt(2 / np.pi)
        chances[gaps] = shares[0] / (1 + shares.mean(axis=0))
        return chances

    def _wrap(self, hit: np.ndarray, sides: np.ndarray) -> None:
        """Take those that have `hit` a periodic wall to its twin, and clear their `hit`."""
        terrain, mesh = self.terrain, self.terrain.mesh
        seams = terrain.seam[self.cell * len(self.place) + sides]
        if not len(rows := np.flatnonzero(hit & (seams >= 0))):
            return
        points = self.points(rows) + terrain.shifts[seams[rows]]
        inwards = -np.sign(points - mesh.chart.origin) * INWARDS * np.ptp(mesh.bounds, axis=0)
        found = mesh.locator.locate(mesh.locator.nearest(points + inwards))
        ratios = terrain.conductivity[found.cells] / terrain.conductivity[self.cell[rows]]
        passing = (self._random.random(len(rows)) < ratios) & (found.cells >= 0)
        rows, cells, weights = rows[passing], found.cells[passing], found.weights[passing]
        old, new = (mesh.points[mesh.cells[each]] for each in (self.cell[rows], cells))
        headings = np.einsum("km,mkx->mx", self.velocity[:, rows], old - old[:, :1])
        along = (headings[:, None] @ np.linalg.pinv(new[:, 1:] - new[:, :1]))[:, 0]
        momenta = self.momenta(cells, np.einsum("xem,me->xm", terrain.flat[:, :, cells], along))
        velocities = self._velocities(cells, momenta)
        self.cell[rows], self.place[:, rows], hit[rows] = cells, np.maximum(weights.T, 0), False
        self.momentum[:, rows], self.velocity[:, rows] = momenta, velocities
        self.energy[rows] = np.einsum("km,km->m", momenta, velocities)

    def _mirror(self, rows: np.ndarray, sides: np.ndarray) -> None:
        slots = self.cell[rows] * len(self.place) + sides
        change = -2 * self.velocity[sides, rows] / self.terrain.steepness[slots]
        self.momentum[sides, rows] += change
        self.velocity[:, rows] += change * self.terrain.normals[slots].T

    def _branches(self, slots: np.ndarray) -> np.ndarray:
        """One side of each facet that has more than two, by its share of the conductivity."""
        adjacency = self.terrain.adjacency
        owners, sides = adjacency.sides(adjacency.facet[slots])
        waits = self._random.exponential(1 / self.terrain.conductivity[sides // adjacency.width])
        return sides[np.lexsort((waits, owners))[np.searchsorted(owners, np.arange(len(slots)))]]

    def _lost(self, rows: np.ndarray, leak: np.ndarray) -> np.ndarray:
        """Who is absorbed. Rays meet a wall at the rate φ κ √(2/π) / length, and h φ must leave."""
        rows, leak = rows[leak > 0], leak[leak > 0]
        # The rays that come in are denser than φ at the wall, by half of those that do not return.
        chances = 1 / (np.sqrt(2 / np.pi) / (leak * self.length[rows]) + 0.5)
        return rows[self._random.random(len(rows)) < chances]
