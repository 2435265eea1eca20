"""Draw what a certificate says: at the optimum, no neuron scores above λ.

Writes certificate.png, the picture in docs/method.md, to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np

import convexrelu as cr

x, lam = np.linspace(-1, 1, 25), 4e-3
y = np.sin(5 * x) + 0.1 * np.random.default_rng(0).normal(size=len(x))
grid = np.linspace(-1, 1, 801)

# With a linear term, a neuron scores the same whichever way it faces, so its knot says all.
few = cr.fit(x, y, lam, skip=True, patterns=x >= x[[[4], [10], [20]]], prove=False)
best = cr.fit(x, y, lam, skip=True)

figure, axes = plt.subplots(2, 2, figsize=(9, 4.8), sharex=True, sharey="row", layout="constrained")
for (top, bottom), result, title in zip(axes.T, (few, best), ("Three patterns", "The optimum"), strict=True):
    network = result.network
    u = 2 * (y - network.predict(x)) / len(x)
    knots = -network.bias / network.hidden[:, 0]
    places = np.append(grid, knots)
    scores = np.maximum(x - places[:, None], 0) @ u / np.hypot(1, places) / lam

    top.plot(x, y, ".", color="0.5")
    top.plot(grid, network.predict(grid))
    top.plot(knots, network.predict(knots), "o", color="C1")
    top.set_title(f"{title}: objective {result.objective:.4f}")
    bottom.axhspan(-1, 1, color="0.9")
    bottom.plot(grid, scores[: len(grid)])
    bottom.plot(knots, scores[len(grid) :], "o", color="C1", label="the network's neurons")
    bottom.set(xlabel="x, and a neuron's knot", xticks=[-1, 0, 1])
axes[0, 0].set_ylabel("f(x)")
axes[1, 0].set_ylabel("score / λ")
axes[1, 1].legend(loc="lower right")
figure.savefig("certificate.png", dpi=110)
