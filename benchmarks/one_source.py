"""One source on a 100,000-node triangle mesh: femwalk beside the plain scikit-fem recipe.

Both go from mesh arrays to φ at the nodes, with a 200× jump in density and a spread √(2Dt) of 15%
of the domain in its slow part. Both answers are checked against a converged one.
"""

import statistics
import time

import numpy as np
import scipy.sparse as sp
import skfem
from scipy.sparse.linalg import splu
from skfem.helpers import dot, grad

import femwalk as fw

SIZE, CONTRAST, SPREAD = 0.0034, 200.0, 0.15
SOURCE, TIME = np.array([0.52, 0.47]), SPREAD**2 / 2 * CONTRAST
TOL, STEPS, ROUNDS = 1e-3, 25, 7


def density(x, y):
    return np.where(np.hypot(x - 0.5, y - 0.5) < 0.3, CONTRAST, 1.0)


def with_femwalk(points, cells, tol=TOL):
    walk = fw.Walk(fw.Mesh(points, cells), lambda x: density(x[:, 0], x[:, 1]))
    return walk.transition(SOURCE, TIME, tol=tol).phi.values


def with_the_recipe(points, cells):
    """Crank–Nicolson, with its first two steps replaced by four half-steps of backward Euler."""
    mesh = skfem.MeshTri(np.ascontiguousarray(points.T), np.ascontiguousarray(cells.T))
    basis = skfem.Basis(mesh, skfem.ElementTriP1())
    stiffness = skfem.BilinearForm(lambda u, v, _: dot(grad(u), grad(v))).assemble(basis)
    mass = skfem.LinearForm(lambda v, w: density(*w.x) * v).assemble(basis)
    half = TIME / STEPS / 2 * stiffness
    factor = splu((sp.diags(mass) + half).tocsc())
    phi = basis.probes(SOURCE[:, None]).toarray()[0] / mass
    for _ in range(4):
        phi = factor.solve(mass * phi)
    for _ in range(STEPS - 2):
        phi = factor.solve(mass * phi - half @ phi)
    return phi


def main():
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(SIZE)
    arrays = np.array(mesh.points), np.array(mesh.cells)
    converged = with_femwalk(*arrays, tol=1e-10)
    contenders = {"femwalk": with_femwalk, "recipe": with_the_recipe}
    seconds, errors = {name: [] for name in contenders}, {}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            start = time.perf_counter()
            phi = run(*arrays)
            seconds[name].append(time.perf_counter() - start)
            errors[name] = np.abs(phi - converged).max() / converged.max()
    print(f"{len(mesh.points):,} nodes; median of {ROUNDS} alternating rounds")
    medians = {name: statistics.median(taken) for name, taken in seconds.items()}
    for name in contenders:
        print(f"{name:8} {medians[name]:.2f} s, error {errors[name]:.1e} of the peak")
    print(f"femwalk takes {medians['femwalk'] / medians['recipe']:.2f} of the recipe's time")


if __name__ == "__main__":
    main()
