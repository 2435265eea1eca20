"""Judge weights from anywhere. Here: random hidden neurons, with only the output layer trained."""

import numpy as np

import convexrelu as cr

rng = np.random.default_rng(0)
X = rng.uniform(-0.7, 0.7, (60, 2))
y = np.abs(X[:, 0]) - X[:, 1] ** 2 + 0.05 * rng.normal(size=60)
lam = 1e-3

hidden, bias = rng.normal(size=(30, 2)), rng.normal(size=30)
features = np.maximum(X @ hidden.T + bias, 0)
output = np.linalg.solve(features.T @ features + len(y) * lam / 2 * np.eye(30), features.T @ y)

judgement = cr.certify(cr.Network(hidden, bias, output), X, y, lam)
print(judgement)
print("A better network:", judgement.best_network)
