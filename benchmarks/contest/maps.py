"""The contenders for a diffusion map. Each goes from the `points` of a job to ten coordinates."""

from functools import partial

COORDINATES, NEIGHBOURS = 10, 12


def femwalk(job):
    from femwalk import DiffusionMap

    return lambda: DiffusionMap(COORDINATES).fit_transform(job["points"])


def _sklearn(solver, job):
    from sklearn.manifold import SpectralEmbedding

    settings = {"n_neighbors": NEIGHBOURS, "eigen_solver": solver, "n_jobs": -1, "random_state": 0}
    return lambda: SpectralEmbedding(COORDINATES, **settings).fit_transform(job["points"])


sklearn_arpack, sklearn_amg = partial(_sklearn, "arpack"), partial(_sklearn, "amg")


def pydiffmap(job):
    from pydiffmap.diffusion_map import DiffusionMap

    settings = {"k": NEIGHBOURS, "epsilon": float(job["reach"]) ** 2 / 4, "alpha": 0}
    return lambda: DiffusionMap.from_sklearn(n_evecs=COORDINATES, **settings).fit_transform(
        job["points"]
    )


def datafold(job):
    from datafold.dynfold import DiffusionMaps
    from datafold.pcfold import GaussianKernel

    def run():
        reach = float(job["reach"])
        kernel = GaussianKernel(reach**2 / 2, distance={"cut_off": 1.3 * reach})
        model = DiffusionMaps(kernel, n_eigenpairs=COORDINATES + 1, alpha=0)
        return model.fit(job["points"]).eigenvectors_[:, 1:]

    return run
