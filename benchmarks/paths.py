"""10,000 paths on the Swiss roll to t = 20,000, beside plain Euler–Maruyama steps in NumPy.

The peer looks D up in a fine raster, and takes the longest step at which the spread in the fast
part is a fifth of a band's width. Both are scored by the share of walkers that end in the bands.
"""

import time

import numpy as np

from femwalk.cli.demos import swiss_roll

COUNT, END, SOURCE, RATE, PIXEL = 10_000, 20_000, [3.267, 0], 3e-3, 0.01
result = swiss_roll()
walk, corner = result.walk, np.array([4.5, 5.5])
pixels = np.stack(np.meshgrid(*(np.arange(PIXEL / 2 - c, c, PIXEL) for c in corner), indexing="ij"))
raster = walk.density(pixels.reshape(2, -1).T).reshape(pixels.shape[1:])


def euler():
    random, step = np.random.default_rng(0), 0.14**2 / (2 * RATE)
    points, spreads = np.tile(SOURCE, (COUNT, 1)), np.sqrt(2 * RATE / raster * step)
    for _ in range(round(END / step)):
        i, j = ((points + corner) / PIXEL).astype(int).T
        points += spreads[i, j, None] * random.standard_normal(points.shape)
        out = (np.abs(points) >= corner).any(axis=1)
        points[out] = np.clip(points[out], -2 * corner - points[out], 2 * corner - points[out])
        out[out] = random.random(out.sum()) < 0.14 * np.sqrt(np.pi / 2)  # the leaky wall
        points = points[~out] if out.any() else points
    return points


exact = result.probability[-1].integral(lambda x: walk.density(x) > 100)
print(f"the field has {exact:.3f} of the walkers in the bands; chance alone gives ± 0.004")
seconds = []
for name, run in {
    "femwalk": lambda: walk.sample_paths(SOURCE, END, COUNT, seed=0)[:, -1],
    "Euler–Maruyama": euler,
}.items():
    start, ends = time.perf_counter(), run()
    seconds.append(time.perf_counter() - start)
    print(
        f"{name}: {seconds[-1]:.1f} s, {(walk.density(ends) > 100).sum() / COUNT:.3f} in the bands"
    )
print(f"femwalk takes {seconds[0] / seconds[1]:.2f} of the peer's time")
