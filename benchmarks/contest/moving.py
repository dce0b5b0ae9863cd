"""From a shape to a field that moves, at some probes, by femwalk, FiPy and NGSolve.

The job's `case` is "puff", a bell that drifts and spreads, or "fisher", the exact travelling wave
of Fisher's equation in a strip. A peer takes `steps` equal steps on cells of a `size` and an
`order`.
"""

import os
import warnings

import numpy as np

# For each case: its box, its time, its diffusivity and its drift.
CASES = {
    "puff": ([(-1.0, -1.0), (2.0, 1.5)], 1.0, 0.01, (1.0, 0.4)),
    "fisher": ([(-30.0, 0.0), (50.0, 20.0)], 5.0, 1.0, (0.0, 0.0)),
}


def exact(case, x, y, t, exp=np.exp):
    if case == "fisher":
        return (1 + exp(x / 6**0.5 - 5 * t / 6)) ** -2
    variance = 0.01 + 0.02 * t
    return 0.01 / variance * exp(-((x - t) ** 2 + (y - 0.4 * t) ** 2) / (2 * variance))


def femwalk(job):
    import femwalk as fw

    box, time, diffusivity, drift = CASES[case := str(job["case"])]
    supply = fw.Varying(lambda u: u * (1 - u)) if case == "fisher" else 0

    def run():
        options = {"conductivity": diffusivity, "drift": drift, "accuracy": 1e-3}
        walk = fw.Walk.from_coefficients(fw.Domain.box(*box), **options)
        result = walk.evolve(lambda x: exact(case, *x.T, 0), time, supply=supply, tol=1e-4)
        run.method = f"{len(result.mesh.points):,} nodes, order {result.walk.order}"
        return result(job["probes"])

    return run


def fipy(job):
    """Central differences, and Crank and Nicolson's steps, with the growth at mid-step."""
    warnings.simplefilter("ignore")
    import fipy as fp
    from scipy.interpolate import RectBivariateSpline

    (low, high), time, diffusivity, drift = CASES[case := str(job["case"])]
    nx, ny = np.round(np.subtract(high, low) / job["size"]).astype(int)
    steps, (dx, dy) = int(job["steps"]), np.subtract(high, low) / (nx, ny)

    def run():
        mesh = fp.Grid2D(dx=dx, dy=dy, nx=nx, ny=ny) + np.reshape(low, (2, 1))
        x, y = mesh.cellCenters.value
        u = fp.CellVariable(mesh=mesh, value=exact(case, x, y, 0))
        middle = fp.CellVariable(mesh=mesh, value=u.value)
        # Half a backward step, and as far again.
        right = fp.DiffusionTerm(diffusivity)
        if case == "fisher":
            right += middle * (1 - middle)
        else:
            right -= fp.CentralDifferenceConvectionTerm(drift)
        equation = fp.TransientTerm() == right
        solver = fp.LinearBicgstabSolver(tolerance=1e-7)
        for _ in range(steps):
            before = u.value.copy()
            equation.solve(u, dt=time / steps / 2, solver=solver)
            u.value = 2 * u.value - before
            middle.value = 1.5 * u.value - 0.5 * before
        run.method = f"{nx * ny:,} cells, {steps} steps"
        spline = RectBivariateSpline(y[::nx], x[:nx], u.value.reshape(ny, nx))
        return spline.ev(*job["probes"].T[::-1])

    return run


def ngsolve(job):
    """Crank and Nicolson's steps on one factor, with the growth by Adams and Bashforth's rule."""
    import ngsolve as ng
    from netgen.geom2d import SplineGeometry

    box, time, diffusivity, drift = CASES[case := str(job["case"])]
    step = time / int(job["steps"])

    def solved(mesh, order):
        space = ng.H1(mesh, order=order)
        (u, v), field = space.TnT(), ng.GridFunction(space)
        field.Set(exact(case, ng.x, ng.y, 0, ng.exp))
        flow = (diffusivity * ng.grad(u) - u * ng.CF(drift)) * ng.grad(v)
        stiffness = ng.BilinearForm(flow * ng.dx).Assemble().mat
        both = ng.BilinearForm((u * v + step / 2 * flow) * ng.dx).Assemble().mat
        inverse = both.Inverse(inverse="sparsecholesky" if case == "fisher" else "umfpack")
        growth = ng.BilinearForm(u * (1 - u) * v * ng.dx, nonassemble=True)
        load, now, before = (field.vec.CreateVector() for _ in range(3))
        for number in range(int(job["steps"])):
            load.data = -stiffness * field.vec
            if case == "fisher":
                growth.Apply(field.vec, now)
                load.data += 1.5 * now - 0.5 * (before if number else now)
                before.data = now
            field.vec.data += step * (inverse * load)
        return field(mesh(*job["probes"].T))[:, 0]

    def run():
        ng.SetNumThreads(len(os.sched_getaffinity(0)))
        with ng.TaskManager():
            (geometry := SplineGeometry()).AddRectangle(*box)
            mesh, last = ng.Mesh(geometry.GenerateMesh(maxh=float(job["size"]))), np.inf
            for order in range(int(job["order"]), 10):
                found = solved(mesh, order)
                if not job["checked"] or np.linalg.norm(found - last) < 1e-3 * np.linalg.norm(
                    found
                ):
                    break
                last = found
        run.method = f"{mesh.ne:,} cells, order {order}, {job['steps']} steps"
        return found

    return run
