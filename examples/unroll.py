"""Diffusion maps: a Swiss roll with a hole unrolls, and images of a turning shape make a circle."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll

import femwalk as fw

random = np.random.default_rng(0)
roll, along = make_swiss_roll(4000, hole=True, random_state=0)
strays = random.uniform(-80, 80, (5, 3))

# One ε for all links and alpha = 1 give the sheet's true proportions, however it was sampled.
true_shape = fw.DiffusionMap(drop_repeats=True, epsilon="auto", alpha=1, neighbors=25)
sheet = true_shape.fit_transform(roll)
with_strays = fw.DiffusionMap().fit_transform(np.r_[roll, strays])[: len(roll)]
for name, found in (("the roll", sheet), ("with strays", with_strays)):
    print(f"{name}: rank correlation {abs(spearmanr(found[:, 0], along)[0]):.4f}")

angles = random.uniform(0, 2 * np.pi, 400)
x, y = np.meshgrid(*[np.linspace(-1, 1, 30)] * 2)
turned = (x + 1j * y) * np.exp(-1j * angles)[:, None, None]
images = np.exp(-(((turned.real - 0.3) / 0.4) ** 2) - (turned.imag / 0.15) ** 2).reshape(400, 900)
circle = fw.DiffusionMap().fit_transform(images)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.scatter(*sheet.T, s=4, c=along)
left.set_title("A Swiss roll with a hole, by position along it")
right.scatter(*circle.T, s=10, c=angles, cmap="hsv")
right.set(title="30 × 30 images, by their angle", aspect=1)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/unroll.png", dpi=110)
