"""The contenders on meshes. Each goes from the arrays of a `job` to φ, or to modes.

All solve one problem: linear elements, a lumped mass, and a capacity in each cell. The peers are
handed the sources' weights at the nodes; femwalk has to find them.
"""

import os

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh, splu

TOL, MODES = 1e-3, 50
# The residual at which modes pass the check, and a shift that is small beside their rates.
MODE_TOL, SHIFT = 1e-4, 0.01


def crank_nicolson(solve, mass, loads, steps, damped):
    """`solve` is with M + K Δt/2, for columns. The first `damped` steps are two of Euler each."""
    phi = loads / mass[:, None]
    for _ in range(2 * damped):
        phi = solve(mass[:, None] * phi)
    for _ in range(steps - damped):
        phi = 2 * solve(mass[:, None] * phi) - phi
    return phi.T


def finish(job, mass, factor):
    """The answer, given a function that factors a M + b K."""
    if "sources" in job:
        steps, loads = int(job["steps"]), np.zeros((len(mass), len(job["nodes"])))
        loads[job["nodes"].T, np.arange(loads.shape[1])] = job["weights"].T
        solve = factor(1, float(job["time"]) / steps / 2)
        return crank_nicolson(solve, mass, loads, steps, int(job["damped"]))
    root, solve = np.sqrt(mass), factor(SHIFT, 1)
    inverse = LinearOperator(
        2 * mass.shape, lambda x: root * solve((root * x)[:, None])[:, 0], dtype=float
    )
    values, vectors = eigsh(inverse, MODES, which="LA", tol=MODE_TOL)
    return np.c_[1 / values - SHIFT, vectors.T / root][::-1]


def assemble(job):
    """The lumped mass and the stiffness, as scikit-fem's examples make them."""
    import skfem
    from skfem.helpers import dot, grad

    plane = job["points"].shape[1] == 2
    kind, element = (
        (skfem.MeshTri, skfem.ElementTriP1) if plane else (skfem.MeshTet, skfem.ElementTetP1)
    )
    basis = skfem.Basis(kind(job["points"].T.copy(), job["cells"].T.copy()), element())
    stiffness = skfem.BilinearForm(lambda u, v, _: dot(grad(u), grad(v))).assemble(basis)
    mass = skfem.LinearForm(lambda v, w: w.w * v).assemble(basis, w=job["capacity"][:, None])
    return mass, stiffness


def recipe(job):
    import skfem  # noqa: F401

    def run():
        mass, stiffness = assemble(job)
        if "sources" not in job:
            values, vectors = eigsh(stiffness, MODES, sp.diags(mass), sigma=-SHIFT)
            return np.c_[values, vectors.T]
        return finish(
            job, mass, lambda a, b: splu((sp.diags(a * mass) + b * stiffness).tocsc()).solve
        )

    return run


def lapy(job):
    from lapy import Solver, TetMesh, TriaMesh
    from lapy._cholmod import CholeskyFactor  # what its own solvers use with use_cholmod=True

    def run():
        points, cells = job["points"], job["cells"]
        plane = points.shape[1] == 2
        mesh = (
            TriaMesh(np.pad(points, ((0, 0), (0, 1))), cells) if plane else TetMesh(points, cells)
        )
        stiffness = Solver(mesh, lump=True).stiffness
        # LaPy has no coefficients, so the capacity's mass is added up here.
        edges = points[cells[:, 1:]] - points[cells[:, :1]]
        shares = job["capacity"] * np.abs(np.linalg.det(edges)) / (6 if plane else 24)
        mass = np.bincount(cells.ravel(), shares.repeat(cells.shape[1]))
        return finish(
            job, mass, lambda a, b: CholeskyFactor(sp.diags(a * mass) + b * stiffness).solve
        )

    return run


def ngsolve(job):
    import netgen.meshing
    import ngsolve as ng

    def run():
        points, dim = job["points"], job["points"].shape[1]
        raw = netgen.meshing.Mesh(dim=dim)
        raw.AddPoints(np.pad(points, ((0, 0), (0, 3 - dim))))
        region = raw.AddRegion("all", dim=dim)
        raw.AddElements(dim=dim, index=region, data=job["cells"].astype(np.int32), base=0)
        ng.SetNumThreads(len(os.sched_getaffinity(0)))
        with ng.TaskManager():
            mesh = ng.Mesh(raw)
            space, capacity = ng.H1(mesh, order=1), ng.GridFunction(ng.L2(mesh, order=0))
            capacity.vec.FV().NumPy()[:] = job["capacity"]
            u, v = space.TnT()
            lumped = ng.LinearForm(capacity * v * ng.dx).Assemble()
            corners = [tuple(row) for row in np.eye(dim + 1, dim)]
            rule = ng.IntegrationRule(corners, [1 / 6 if dim == 2 else 1 / 24] * (dim + 1))
            at_corners = ng.dx(intrules={ng.TRIG if dim == 2 else ng.TET: rule})

            def factor(a, b):
                form = a * capacity * u * v * at_corners + b * ng.grad(u) * ng.grad(v) * ng.dx
                matrix = ng.BilinearForm(form, symmetric=True).Assemble().mat
                inverse = matrix.Inverse(inverse="sparsecholesky")
                given, found = matrix.CreateColVector(), matrix.CreateColVector()

                def solve(columns):
                    solutions = np.empty(columns.shape, order="F")
                    for number, column in enumerate(np.asfortranarray(columns).T):
                        given.FV().NumPy()[:] = column
                        found.data = inverse * given
                        solutions[:, number] = found.FV().NumPy()
                    return solutions

                return solve

            return finish(job, lumped.vec.FV().NumPy().copy(), factor)

    return run


def femwalk(job):
    from femwalk import Mesh, Walk

    def run():
        walk = Walk.from_coefficients(Mesh(job["points"], job["cells"]), capacity=job["capacity"])
        if "sources" not in job:
            modes = walk.spectrum(MODES, tol=MODE_TOL)
            return np.c_[modes.eigenvalues, modes.functions.values]
        result = walk.transition(job["sources"], float(job["time"]), tol=TOL)
        run.method = result.settings["solver"]
        return result.phi.values

    return run
