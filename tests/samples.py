"""Small seeded data sets for the tests."""

import numpy as np

TERMS = [
    {},
    {"intercept": "free"},
    {"intercept": "decayed"},
    {"skip": True},
    {"free_biases": True},
    {"skip": True, "free_biases": True},
]
"""Every choice of intercept, skip connection and hidden biases."""


def noisy(seed, n, d):
    """A smooth function of rows of about unit length, with noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) / np.sqrt(d)
    return X, np.sin(3 * X[:, 0]) + X[:, -1] ** 2 + 0.2 * rng.normal(size=n)


def degenerate(seed, n, d):
    """Rows from a coarse grid, so with ties, repeats and many rows on one hyperplane."""
    rng = np.random.default_rng(seed)
    return rng.integers(-1, 2, size=(n, d)).astype(float), rng.normal(size=n)


def labelled(seed, n, d):
    """Two classes that no line separates."""
    X, y = noisy(seed, n, d)
    X[: d + 2] = np.vstack((np.eye(d), -np.ones(d), np.zeros(d)))
    return X, np.concatenate((np.ones(d + 1), [-1], np.sign(y[d + 2 :])))


def several(seed, n, d):
    """Two targets, of which neither is a multiple of the other."""
    X, y = noisy(seed, n, d)
    return X, np.column_stack((y, np.abs(X[:, 0]) - 0.3 * y))


def classes(seed, n, d):
    """Three classes, which take turns along the first feature."""
    X, _ = noisy(seed, n, d)
    return X, X[:, 0].argsort().argsort() % 3


def weight_decay(network, X, y, lam):
    """The default objective, from the weights alone."""
    fitted = np.maximum(np.reshape(X, (len(y), -1)) @ network.hidden.T + network.bias, 0) @ network.output
    squares = sum(np.sum(part**2) for part in (network.hidden, network.bias, network.output))
    return np.mean((fitted - y) ** 2) + lam / 2 * squares
