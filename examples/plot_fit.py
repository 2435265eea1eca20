"""Cross-validate and draw two certified fits: a curve with its knots, and a surface with its creases.

Writes fit.png, the picture in the README, to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np

import convexrelu as cr

rng = np.random.default_rng(0)
x = rng.uniform(0, 1, (150, 1))
wave = np.sin(12 * x[:, 0] ** 2) * (1.2 - x[:, 0]) + rng.normal(0, 0.1, 150)
points = rng.uniform(-1, 1, (120, 2))
hill = np.exp(-3 * (points**2).sum(axis=1)) + 0.3 * points[:, 0] + rng.normal(0, 0.1, 120)

figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for ax, X, y in zip(axes, (x, points), (wave, hill), strict=True):
    model = cr.ConvexReLURegressorCV().fit(X, y)
    print(f"lam {model.lam_:.2g}: {model.result_}")
    cr.plot_fit(model, X, y, ax=ax)
figure.savefig("fit.png", dpi=110)
