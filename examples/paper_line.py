"""Figures 1 to 3 of the paper: a walk on sites that are ten times denser to the right of 0."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse as sp

import femwalk as fw

sites, steps = np.r_[-1:0:0.01, 0:1:1001j], 1000
hops, stays = np.full(len(sites) - 1, 0.4), np.r_[0.1, np.full(len(sites) - 2, 0.2), 0.1]
graph = fw.GraphWalk(sp.diags_array([hops, stays, hops], offsets=[-1, 0, 1]))
mesh, grid = fw.Domain.box([-1], [1]).mesh(0.001), np.linspace(-1, 1, 2001)


def density(x):
    return np.where(x[:, 0] < 0, 100.0, 1000.0)


def differences(start):
    """Eq. 30. The node on the jump takes the harmonic mean of the two diffusivities."""
    rates = 0.4 / np.r_[np.full(1000, 1e4), 1.01e6 / 2, np.full(1000, 1e6)] / 0.001**2
    padded, gains = np.pad(1.0 * np.isclose(grid, start), 1), 0.01 * rates
    phi = padded[1:-1]
    for _ in range(100 * steps):  # 0.01 of a step each; the limit of stability is 0.0125
        padded[0], padded[-1] = phi[1], phi[-2]
        phi += gains * np.correlate(padded, [1.0, -2.0, 1.0])
    return np.interp(sites, grid, phi)


Path("out").mkdir(exist_ok=True)
figure, panels = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
near = np.flatnonzero(np.abs(sites + 0.01) < 0.021)
panels[0].stem(sites[near], graph.transition(99, 10)[near], basefmt=" ")
panels[0].set(title="1: the sites, 10 steps from −0.01", xlabel="x", ylabel="probability")
gaps = {}
for axes, number, start in zip(panels[1:], (2, 3), (0.0, -0.1), strict=True):
    curves = {
        "discrete walk": graph.transition(int(np.abs(sites - start).argmin()), steps),
        "eq. 30": differences(start),
    }
    for name, model in (("eq. 17", "yeang-szummer"), ("lattice", "lattice")):
        walk = fw.Walk(mesh, density, model=model, rate=0.4)
        curves[name] = walk.transition([start], steps).phi(sites[:, None])
    curves = {name: (curve / curve.max())[1:-1] for name, curve in curves.items()}
    for (name, curve), style in zip(curves.items(), ("C0-", "C1-", "k:", "k--"), strict=True):
        axes.plot(sites[1:-1], curve, style, lw=4 if "C" in style else 1.2, label=name)
    axes.set(title=f"{number}: 1,000 steps from {start:g}", xlabel="x", xlim=(-1, 0.2))
    for a, b in (("eq. 17", "eq. 30"), ("eq. 17", "discrete walk"), ("lattice", "discrete walk")):
        gaps[start, a, b] = np.abs(curves[a] - curves[b]).max()
        print(f"from {start:g}, {a} against {b}: {gaps[start, a, b]:.4f} of the peak")
panels[1].legend(frameon=False)
figure.savefig("out/paper_line.png", dpi=90)
