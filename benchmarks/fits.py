"""The time that fits take, and their estimates on public data: fits.py [FOLDER]

The folder has the gorillas of spatstat.data and the cod of sdmTMB; without it, those are left out.
Each job has a process of its own, for its peak memory.
"""

import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from contest.entry import peak_megabytes
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.preprocessing import SplineTransformer

import femwalk as fw

SQUARE = fw.Domain.box([0, 0], [1, 1])


def timed(name, run):
    start = time.perf_counter()
    found = run()
    print(f"{name}: {time.perf_counter() - start:.1f} s, {peak_megabytes():,.0f} MB", flush=True)
    return found


def told(model):
    print(model.prior_, model.summary_.to_string(float_format="{:.4g}".format), sep="\n")


def padded(height, mean, park):
    """The centred heights on the park, and 0 round it."""
    inside = height.on(park.mesh(0.03))
    return lambda x: np.nan_to_num(inside(x) - mean)


def gorillas(folder):
    park = fw.Domain.read(folder / "gorillas_boundary.geojson", unit="km")
    nests = pd.read_csv(folder / "gorillas_nests.csv")[["x", "y"]]
    height = fw.Raster.read(folder / "gorillas_elevation.tif")
    given = {"elevation": height - (mean := np.nanmean(height.values))}
    model = fw.CoxProcess(park, covariates=given, range_prior=(0.1, 0.01), sigma_prior=(1, 0.01))
    told(timed("gorillas", lambda: model.fit(nests)))
    print(timed("their total", model.total))
    corners = park.bounds + np.array([[-2000], [2000]])
    wider = fw.Domain.box(*corners, crs=park.crs, unit="km").mesh(0.2, conform=park)
    model.set_params(
        domain=wider,
        effort=fw.Region(park, 1.0),
        covariates={"elevation": padded(height, mean, park)},
    )
    told(timed("with the field's walls 2 km away", lambda: model.fit(nests)))


def cod(folder):
    tows = pd.read_csv(folder / "pcod.csv")
    smooth = SplineTransformer(5, knots="quantile", include_bias=False).fit_transform(
        tows[["depth"]]
    )
    X = np.c_[tows.X, tows.Y, smooth]
    told(timed("cod", lambda: fw.SpatialGLM("tweedie").fit(X, tows.density)))
    coarse = fw.Domain.around(X[:, :2]).mesh(12.0)
    told(
        timed(
            "on edges of 12 km",
            lambda: fw.SpatialGLM("tweedie", domain=coarse).fit(X, tows.density),
        )
    )


def drawn(rows, length):
    """Places, and a smooth field there with about this range: a sum of random waves."""
    random = np.random.default_rng(0)
    x, scales = random.random((rows, 2)), np.sqrt(3 / random.chisquare(3, 300))
    waves = random.normal(size=(2, 300)) * scales * 2 / length
    return random, x, np.cos(x @ waves + random.uniform(0, 2 * np.pi, 300)).sum(axis=1) / 150**0.5


def large(family):
    (random, x, field), mesh = drawn(100_000, 0.1), SQUARE.mesh()
    eta = field + 0.3 * (z := random.normal(size=len(x)))
    y = random.normal(eta, 0.5) if family == "gaussian" else random.poisson(np.exp(eta))
    told(
        timed(
            f"100,000 rows, {family}",
            lambda: fw.SpatialGLM(family, domain=mesh).fit(np.c_[x, z], y),
        )
    )


def beside(name):
    random, x, field = drawn(10_000, 0.2)
    y, kernel = (
        random.normal(field, 0.3),
        1.0 * kernels.Matern(0.1, nu=1.5) + kernels.WhiteKernel(0.1),
    )
    model = (
        fw.SpatialGLM() if name == "femwalk" else GaussianProcessRegressor(kernel, normalize_y=True)
    )
    found = timed(f"5,000 rows, {name}", lambda: model.fit(x[:5000], y[:5000]).predict(x[5000:]))
    print(f"held-out RMSE {np.sqrt(np.mean((found - y[5000:]) ** 2)):.4f}")


JOBS = {
    "gorillas": lambda f: gorillas(Path(f)),
    "cod": lambda f: cod(Path(f)),
    "large": large,
    "beside": beside,
}

if __name__ == "__main__":
    warnings.simplefilter("always", fw.FemwalkWarning)
    if sys.argv[2:]:
        sys.exit(JOBS[sys.argv[1]](sys.argv[2]))
    jobs = [(name, folder) for folder in sys.argv[1:] for name in ("gorillas", "cod")]
    jobs += [
        ("large", "gaussian"),
        ("large", "poisson"),
        ("beside", "femwalk"),
        ("beside", "scikit-learn"),
    ]
    for job in jobs:
        subprocess.run([sys.executable, __file__, *job], check=True)
