"""Two labelled points and no others: each kind of prior turns a wrong answer into a right one.

The question is the class of the point marked ?, which is nearer to the wrong label.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import femwalk as fw

box = fw.Domain.box([-2, -1.5], [2, 1.5])
points, labels, question = np.array([[-1, 0.5], [1, -0.5]]), ["upper", "lower"], [1, 0.4]
ridges = fw.Domain.box([-1.7, 0.2], [1.7, 0.8]) | fw.Domain.ball([1, -0.6], 0.5)
priors = {
    "no prior": 1.0,
    "a region: a dense ridge and hill": fw.Region(ridges) + 0.01,
    "a rule: nothing lies near y = 0": fw.Region(lambda x: np.abs(x[:, 1]) > 0.15),
    "error bars: x is hardly known": fw.Gaussians(points, np.diag([1.5, 0.15]) ** 2),
    "an invariance: sliding along x": fw.Curves([[[-1.8, y], [1.8, y]] for y in (0.5, -0.5)], 0.12),
}

figure, panels = plt.subplots(2, 3, figsize=(10, 5.4), layout="constrained")
answers = {}
for axes, (name, prior) in zip(panels.flat, priors.items(), strict=False):
    model = fw.WalkClassifier(domain=box, prior=prior, prior_weight=1, max_nodes=3000)
    answers[name] = model.fit(points, labels).predict([question])[0]
    print(f"{name}: {answers[name]}")
    mesh, chance = model.walk_.mesh, model.probability_[1].values
    shown = axes.tripcolor(*mesh.points.T, mesh.cells, chance, cmap="RdBu", clim=(0, 1))
    axes.scatter(*points.T, c=["tab:blue", "tab:red"], edgecolors="white", s=60)
    axes.annotate("?", question, ha="center", va="center", bbox={"boxstyle": "circle", "fc": "w"})
    axes.set(title=name, aspect=1, xticks=[], yticks=[], xlim=(-2, 2), ylim=(-1.5, 1.5))
panels[-1, -1].set_axis_off()
figure.colorbar(shown, panels[-1, -1].inset_axes((0.1, 0.1, 0.06, 0.8)), label="chance of upper")
Path("out").mkdir(exist_ok=True)
figure.savefig("out/priors.png", dpi=90)
