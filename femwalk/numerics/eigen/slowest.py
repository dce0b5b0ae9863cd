"""The slowest modes of K v = λ M v, with every repeated eigenvalue."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from femwalk.limits import require_memory
from femwalk.numerics.eigen.blocks import SAME, basis_fits, block_modes, most_vectors
from femwalk.numerics.linear.factor import SingularError, one_blas_thread
from femwalk.numerics.linear.mass import Mass
from femwalk.numerics.linear.sizes import check_factor, rate_of_mode
from femwalk.numerics.linear.steady import long_step, too_stiff
from femwalk.numerics.linear.system import Needs, System

NEEDS = (Needs.SYMMETRY,)
# Below this many nodes a dense solver is faster.
DENSE_NODES = 200
ACCURACY = 1e-10
INVERSE_ITERATIONS = 4
RESTARTS = 300
# Modes that a step shrinks by less than this cannot be told from each other.
SMALLEST_GAP = 1e-6
# A mode's rate follows from its energy, and from how a step shrinks it. The two must agree.
AGREEMENT = 1e-4
# A step of this many times 1/λ tells the modes up to λ apart as well as a longer one.
LONG_ENOUGH = 300.0
# One of this many still damps what a guess at them has of faster ones, and keeps them distinct.
SHORT_STEP = 30.0
# Where the fastest rate is within this factor of the slowest, rounding leaves that seven digits.
MILD = 1e9

Modes = tuple[np.ndarray, np.ndarray]
ModeSolver = Callable[[System, int, float], Modes]


def slowest_modes(
    system: System, count: int, solver: ModeSolver | None = None, tol: float = ACCURACY
) -> Modes:
    """The `count` smallest eigenvalues, ascending, and their M-orthonormal vectors as rows.

    Each vector lives on one connected piece. Signs, and the basis of a repeated eigenvalue, are
    fixed by seeded probes and not by the path that the solver took. `solver` finds the decaying
    modes of one piece; by default, to a small relative error however stiff the piece is. `tol`
    bounds each mode's relative residual.
    """
    system.require(NEEDS, "the spectrum")
    size = system.size
    needed = 8.0 * size * (min(most_vectors(count), size) / 2 + 3 * count)
    cure = "Ask for fewer, or use a coarser mesh."
    require_memory(needed, f"{count:,} modes on {size:,} nodes", cure)
    order = np.argsort(system.piece, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(system.piece))[:-1])
    wanted = count - int(system.closed.sum())
    modes: list[tuple[float, np.ndarray, np.ndarray]] = []
    for nodes, closed in zip(members, system.closed, strict=True):
        if closed:
            modes.append((0.0, nodes, np.full(len(nodes), system.mass.totals[nodes].sum() ** -0.5)))
        here = min(wanted, len(nodes) - int(closed))
        if here > 0:
            piece = system.part(nodes) if len(members) > 1 else system
            with one_blas_thread:
                rates, states = (solver or _decaying_modes)(piece, here, tol)
            modes += [(rate, nodes, state) for rate, state in zip(rates, states, strict=True)]
    modes.sort(key=lambda mode: mode[0])
    vectors = np.zeros((count, system.size))
    for row, (_, nodes, state) in zip(vectors, modes, strict=False):
        row[nodes if len(members) > 1 else slice(None)] = state
    return np.array([mode[0] for mode in modes[:count]]), vectors


def _decaying_modes(system: System, count: int, tol: float) -> Modes:
    """At least `count` modes with λ > 0 of one connected piece, with no repeated one cut off."""
    size, mass, root = system.size, system.mass, system.mass.root
    check_factor(system)
    if system.dim and basis_fits(system, count):
        with suppress(SingularError):
            resolvent = system.resolvent(LONG_ENOUGH / rate_of_mode(system, count))
            found = block_modes(system, resolvent, count, tol)
            if found is not None and system.node_rates.max() < MILD * found[0][0]:
                return in_order(*found, root)
    resolvent = long_step(system)
    # The Rayleigh quotient squares the error of a vector, so the solves may be that much rougher.
    refinements = resolvent.refinements(np.sqrt(ACCURACY) / 100)

    def solve(rows: np.ndarray) -> np.ndarray:
        """After `mass.overlap`, a backward-Euler step. The slowest modes are its largest."""
        return root * resolvent.solve(system, root * rows, refinements)

    if size <= max(DENSE_NODES, 4 * count):
        overlaps = mass.overlap(np.eye(size))
        vectors = eigh(mass.overlap(solve(overlaps)), overlaps)[1].T[int(system.closed[0]) :]
    else:
        vectors = largest_modes(solve, mass, count)
    # One more step clears what rounding left in the stiffest cells, which the quotient magnifies.
    images = solve(loads := mass.overlap(vectors))
    shrinkage = np.einsum("kn,kn->k", loads, images)
    cleared = np.where(shrinkage > SMALLEST_GAP, system.decay_rates(images / root), np.inf)
    rates = np.minimum(system.decay_rates(vectors / root), cleared)
    slowest = np.argsort(rates)[:count]
    agree = np.abs(shrinkage * (1 + resolvent.step * rates) - 1)[slowest] < AGREEMENT
    if not agree.all() or (resolvent.step * rates < SMALLEST_GAP).sum() > 1:
        raise too_stiff()
    return in_order(rates, vectors, root)


def improved_modes(system: System, rates: np.ndarray, vectors: np.ndarray) -> Modes | None:
    """The modes from near guesses at them, by two steps and Ritz's method. None if it is stiff."""
    moving = rates > 0
    if not moving.any() or system.node_rates.max() > MILD * rates[moving].min():
        return None
    check_factor(system)
    resolvent, states = system.resolvent(SHORT_STEP / rates.max()), vectors[moving]
    loads = system.mass.apply(states := resolvent.solve(system, system.mass.apply(states)))
    images = resolvent.solve(system, loads)
    shrinkage, mixtures = eigh(-loads @ images.T, loads @ states.T)
    rates, vectors = rates.copy(), vectors.copy()
    rates[moving], vectors[moving] = (-1 / shrinkage - 1) / resolvent.step, mixtures.T @ images
    return rates, vectors


def in_order(rates: np.ndarray, vectors: np.ndarray, root: np.ndarray) -> Modes:
    """Sorted modes with a repeatable basis, from orthonormal `vectors`, which are times `root`."""
    order = np.argsort(rates)
    rates, vectors = rates[order], vectors[order]
    breaks = np.flatnonzero(np.diff(rates) > SAME * rates[1:]) + 1
    groups = np.split(vectors, breaks)
    # The probes are positive, so that a mode of one sign comes out positive.
    probes = np.random.default_rng(0).random((max(map(len, groups)), len(root)))
    for group in groups:
        group[:] = _canonical(group, probes[: len(group)])
    vectors /= root
    return rates, vectors


def largest_modes(solve: Callable[[np.ndarray], np.ndarray], mass: Mass, count: int) -> np.ndarray:
    """The leading eigenvectors of `solve` after `mass.overlap`, orthonormal under that.

    Lanczos iteration sees one vector of each eigenspace, and may miss the others. So it is run
    again, from a new start and orthogonally to all that it has found, until the best mode left is
    below the `count`-th. That one is returned too.
    """
    random, size = np.random.default_rng(0), len(mass.totals)
    values, vectors, duals = np.empty(0), np.empty((0, size)), np.empty((0, size))

    def unseen(load: np.ndarray) -> np.ndarray:
        image = solve((load - vectors @ load @ duals)[None])[0]
        return image - duals @ image @ vectors

    inverse = LinearOperator((size, size), lambda v: unseen(v.ravel()), dtype=float)
    overlap = LinearOperator((size, size), lambda v: mass.overlap(v.ravel()), dtype=float)
    # With `OPinv` given, ARPACK takes only the shape of its first argument.
    arpack = partial(eigsh, M=overlap, sigma=0, which="LA", OPinv=inverse)
    while True:
        asked, start = 1 if len(values) else count, unseen(random.standard_normal(size))
        try:
            found, columns = arpack(inverse, asked, v0=start, maxiter=RESTARTS, tol=ACCURACY)
        except ArpackError:
            raise too_stiff() from None
        if len(values) and 1 / found[0] < np.sort(values)[-count] * (1 - SAME):
            return np.vstack([vectors, columns.T])
        values, vectors = np.r_[values, 1 / found], np.vstack([vectors, columns.T])
        if len(values) >= size - 2:
            return vectors
        duals = mass.overlap(vectors)


def _canonical(basis: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """The one orthonormal basis of the same space that is triangular against fixed probes."""
    rotation, triangle = np.linalg.qr(basis @ probes.T)
    return (rotation * np.where(np.diag(triangle) < 0, -1, 1)).T @ basis


def relaxation_time(system: System, loads: np.ndarray) -> float:
    """Roughly 1/λ for the slowest decaying mode that any of `loads` excites; 0 if none does."""
    check_factor(system)
    resolvent = long_step(system)
    loads = system.deflated(loads)
    for _ in range(INVERSE_ITERATIONS):
        states = resolvent.solve(system, loads)
        states /= np.maximum(np.abs(states).max(axis=1, keepdims=True), np.finfo(float).tiny)
        loads = system.mass.apply(states)
    rates = system.decay_rates(states)
    return float(1 / rates[rates > 0].min(initial=np.inf))
