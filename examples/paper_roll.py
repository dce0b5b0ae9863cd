"""Figures 4 and 5 of the paper, beside explicit finite differences that share no code with it."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse as sp
import shapely

import femwalk as fw

turn = np.linspace(0.5 * np.pi, 2.6 * np.pi, 1500)
arm = 0.52 * turn[:, None] * np.c_[np.cos(turn), np.sin(turn)]
bands = shapely.MultiLineString([arm, -arm]).buffer(0.35, quad_segs=32)
shapely.prepare(bands)
rate, source, times = 3e-3, np.array([3.267, 0]), [3333, 20_000]
box, density = fw.Domain.box([-4.5, -5.5], [4.5, 5.5]), 1 + fw.Region(fw.Domain.polygon(bands), 199)
result = fw.Walk(box, density, rate=rate, boundary=fw.Robin(rate), focus=source).transition(
    source, times
)


def differences(h):
    """The cells' centres and densities, and φ at both times. It falls off over 1 beyond a wall."""
    x, y = np.meshgrid(np.arange(h / 2 - 4.5, 4.5, h), np.arange(h / 2 - 5.5, 5.5, h))
    shifts = (np.arange(4) - 1.5) * h / 4
    rho = 1 + 199 * np.mean(
        [shapely.contains_xy(bands, x + a, y + b) for a in shifts for b in shifts], 0
    )
    shares = np.maximum(1 - np.abs(x - source[0]) / h, 0) * np.maximum(
        1 - np.abs(y - source[1]) / h, 0
    )
    phi, found, end = (shares / (rho * h * h)).ravel(), [], (2 - h) / (2 + h) - 2
    middles = [np.r_[end, np.full(count - 2, -2), end] for count in rho.shape[::-1]]
    laplacian = sp.kronsum(
        *(sp.diags_array([1, m, 1], offsets=[-1, 0, 1], shape=m.shape * 2) for m in middles)
    )
    for span in np.diff([0, *times]):
        steps = int(span * rate / (0.24 * h * h)) + 1
        change = sp.diags_array(span / steps * rate / (rho.ravel() * h * h)) @ laplacian
        step = (sp.eye_array(rho.size) + change).todia()
        for _ in range(steps):
            phi = step @ phi
        found.append(phi.reshape(rho.shape))
    return np.c_[x.ravel(), y.ravel()], rho, np.array(found)


errors = []
for h in (0.25, 0.125, 0.1):  # the last is the paper's grid
    points, rho, theirs = differences(h)
    ours = result.phi(points).reshape(theirs.shape)
    errors.append(np.linalg.norm(theirs - ours, axis=(1, 2)) / np.linalg.norm(ours, axis=(1, 2)))
    print(f"grid {h}: φ differs by {errors[-1][0]:.2%} and {errors[-1][1]:.2%}")

figure, panels = plt.subplots(1, 4, figsize=(12, 3.9), layout="constrained")
for row, (number, t) in enumerate(zip((4, 5), times, strict=True)):
    for axes, name, phi in zip(
        panels[2 * row :], ("femwalk", "differences"), (ours, theirs), strict=False
    ):
        extent, top = (-4.5, 4.5, -5.5, 5.5), (ours[row] * rho).max()
        axes.imshow(phi[row] * rho, "magma_r", origin="lower", extent=extent, vmin=0, vmax=top)
        axes.contour(rho, [100], colors="grey", linewidths=0.5, origin="lower", extent=extent)
        axes.set_title(f"{number}: φρ at t = {t:,}, {name}", fontsize=11)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/paper_roll.png", dpi=90)
