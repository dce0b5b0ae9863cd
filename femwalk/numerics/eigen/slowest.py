"""The slowest modes of K v = λ M v, with every repeated eigenvalue."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from femwalk.numerics.eigen.blocks import SAME, basis_fits, block_modes, most_vectors
from femwalk.numerics.linear.factor import SingularError, one_blas_thread
from femwalk.numerics.linear.sizes import check_factor, rate_of_mode
from femwalk.numerics.linear.steady import long_step, too_stiff
from femwalk.numerics.linear.system import System
from femwalk.numerics.memory import require_memory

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
# Where the fastest rate is within this factor of the slowest, rounding leaves that seven digits.
MILD = 1e9


Modes = tuple[np.ndarray, np.ndarray]


def slowest_modes(
    system: System,
    count: int,
    solver: Callable[[System, int, float], Modes] | None = None,
    tol: float = ACCURACY,
) -> Modes:
    """The `count` smallest eigenvalues, ascending, and their M-orthonormal vectors as rows.

    Each vector lives on one connected piece. Signs, and the basis of a repeated eigenvalue, are
    fixed by seeded probes and not by the path that the solver took. `solver` finds the decaying
    modes of one piece; by default, to a small relative error however stiff the piece is. `tol`
    bounds each mode's relative residual.
    """
    size = len(system.mass)
    require_memory(
        8.0 * size * (min(most_vectors(count), size) / 2 + 3 * count),
        f"{count:,} modes on {size:,} nodes",
        "Ask for fewer, or use a coarser mesh.",
    )
    order = np.argsort(system.piece, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(system.piece))[:-1])
    wanted = count - int(system.closed.sum())
    modes: list[tuple[float, np.ndarray, np.ndarray]] = []
    for nodes, closed in zip(members, system.closed, strict=True):
        if closed:
            modes.append((0.0, nodes, np.full(len(nodes), system.mass[nodes].sum() ** -0.5)))
        here = min(wanted, len(nodes) - int(closed))
        if here > 0:
            piece = system
            if len(members) > 1:
                stiffness = system.stiffness[nodes][:, nodes]
                piece = System(system.mass[nodes], stiffness, system.leak[nodes], system.dim)
            with one_blas_thread:
                rates, states = (solver or _decaying_modes)(piece, here, tol)
            modes += [(rate, nodes, state) for rate, state in zip(rates, states, strict=True)]
    modes.sort(key=lambda mode: mode[0])
    vectors = np.zeros((count, len(system.mass)))
    for row, (_, nodes, state) in zip(vectors, modes, strict=False):
        row[nodes if len(members) > 1 else slice(None)] = state
    return np.array([mode[0] for mode in modes[:count]]), vectors


def _decaying_modes(system: System, count: int, tol: float) -> Modes:
    """At least `count` modes with λ > 0 of one connected piece, with no repeated one cut off."""
    size, root = len(system.mass), np.sqrt(system.mass)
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

    def step(rows: np.ndarray) -> np.ndarray:
        """The symmetric form of a backward-Euler step. The slowest modes are its largest."""
        return root * resolvent.solve(system, root * rows, refinements)

    if size <= max(DENSE_NODES, 4 * count):
        vectors = eigh(step(np.eye(size)))[1].T[int(system.closed[0]) :]
    else:
        vectors = largest_modes(step, size, count)
    # One more step clears what rounding left in the stiffest cells, which the quotient magnifies.
    images = step(vectors)
    shrinkage = np.einsum("kn,kn->k", vectors, images)
    rates = np.minimum(
        system.decay_rates(vectors / root),
        np.where(shrinkage > SMALLEST_GAP, system.decay_rates(images / root), np.inf),
    )
    slowest = np.argsort(rates)[:count]
    agree = np.abs(shrinkage * (1 + resolvent.step * rates) - 1)[slowest] < AGREEMENT
    if not agree.all() or (resolvent.step * rates < SMALLEST_GAP).sum() > 1:
        raise too_stiff()
    return in_order(rates, vectors, root)


def in_order(rates: np.ndarray, vectors: np.ndarray, root: np.ndarray) -> Modes:
    """Sorted modes with a repeatable basis, from orthonormal `vectors` of the symmetric form."""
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


def largest_modes(step: Callable[[np.ndarray], np.ndarray], size: int, count: int) -> np.ndarray:
    """Lanczos iteration sees one vector of each eigenspace, and may miss the others.

    So it is run again, from a new start and orthogonally to all that it has found, until the best
    mode left is below the `count`-th. That one is returned too.
    """
    random = np.random.default_rng(0)
    values, vectors = np.empty(0), np.empty((0, size))

    def unseen(vector: np.ndarray) -> np.ndarray:
        image = step((vector - vectors @ vector @ vectors)[None])[0]
        return image - vectors @ image @ vectors

    operator = LinearOperator((size, size), matvec=lambda v: unseen(v.ravel()), dtype=float)
    while True:
        asked = 1 if len(values) else count
        start = unseen(random.standard_normal(size))
        try:
            found, columns = eigsh(
                operator, asked, which="LA", v0=start, tol=ACCURACY, maxiter=RESTARTS
            )
        except ArpackError:
            raise too_stiff() from None
        if len(values) and found[0] < np.sort(values)[-count] * (1 - SAME):
            return np.vstack([vectors, columns.T])
        values, vectors = np.r_[values, found], np.vstack([vectors, columns.T])
        if len(values) >= size - 2:
            return vectors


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
        loads = states * system.mass
    rates = system.decay_rates(states)
    return float(1 / rates[rates > 0].min(initial=np.inf))
