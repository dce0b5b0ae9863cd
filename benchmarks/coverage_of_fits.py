"""How often the 95% intervals of a fit hold the truth, over simulated data sets.

The true fields are exact Matérn fields of the open plane on a fine grid, by circulant embedding, so
they share neither the mesh nor the walls of the fit. Fits have all the defaults.
"""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy import special
from scipy.ndimage import map_coordinates

import femwalk as fw

SETS, ROWS, PIXELS = int(sys.argv[1]) if sys.argv[1:] else 200, 300, 256
RANGE, SIGMA, SLOPE, NOISE = 0.4, 0.7, 0.5, 0.5
SQUARE, ZONE = fw.Domain.box([0, 0], [1, 1]), fw.Domain.box([0, 0], [0.5, 0.5])
GRID = np.stack(np.meshgrid(*[(np.arange(PIXELS) + 0.5) / PIXELS] * 2, indexing="ij"), -1)


def covariate(x):
    return np.sin(9 * x[..., 0]) * np.cos(7 * x[..., 1])


def field(random):
    lags = np.abs(np.fft.fftfreq(4 * PIXELS)) * 4
    x = np.maximum(np.hypot(*np.meshgrid(lags, lags)), 1e-12) * 8**0.5 / RANGE
    spectrum = np.sqrt(np.maximum(np.fft.rfft2(x * special.k1(x)).real, 0))
    return (
        SIGMA
        * np.fft.irfft2(spectrum * np.fft.rfft2(random.normal(size=x.shape)))[:PIXELS, :PIXELS]
    )


def one(kind, seed):
    """Whether each interval holds the truth, and the ratio of a zone's total to the true one."""
    warnings.simplefilter("ignore", fw.FemwalkWarning)
    random, given = np.random.default_rng(seed), {"covariates": {"z": covariate}}
    eta = 1 + SLOPE * covariate(GRID) + field(random)
    mean = eta if kind == "gaussian" else np.exp(eta) * (100 if kind == "points" else 1)
    if kind == "points":
        x = GRID.reshape(-1, 2).repeat(random.poisson(mean.ravel() / PIXELS**2), axis=0)
        model = fw.CoxProcess(SQUARE, **given).fit(x + (random.random(x.shape) - 0.5) / PIXELS)
    else:
        x = random.random((ROWS, 2))
        at = map_coordinates(mean, x.T * PIXELS - 0.5, order=0, mode="nearest")
        y = random.normal(at, NOISE) if kind == "gaussian" else random.poisson(at)
        model = fw.SpatialGLM(kind, domain=SQUARE, **given).fit(x, y)
    part, table = mean[: PIXELS // 2, : PIXELS // 2].mean() / 4, model.summary_[["low", "high"]]
    zone, whole = model.total(ZONE), model.total()
    pairs = [(SLOPE, table.loc["z"]), (part, zone[1:]), (mean.mean(), whole[1:])]
    pairs += [(RANGE, table.loc["range"]), (SIGMA, table.loc["sigma"])]
    return [*(low <= true <= high for true, (low, high) in pairs), zone.estimate, part]


if __name__ == "__main__":
    print("| Data | Slope | A zone's total | The whole total | Range | σ | Total / true |")
    print("|---" * 7 + "|")
    for kind in ("gaussian", "poisson", "points"):
        *held, found, true = np.mean(
            Parallel(-1)(delayed(one)(kind, n) for n in range(SETS)), axis=0
        )
        print(
            f"| {kind} | {' | '.join(f'{each:.1%}' for each in held)} | {found / true:.3f} |",
            flush=True,
        )
