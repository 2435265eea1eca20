"""How much a fit leans on each feature."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.validation import Floats
from ..fitting.result import Fit
from ..models.columns import Column
from .naming import feature_slices

_ACTIVATIONS_AT_ONCE = 1 << 18
_CREASE = 1e-7  # a row this close to a neuron's crease, relative to the size of its terms, lies on it


def column_importances(fit: Fit, columns: Sequence[Column]) -> Floats:
    """`feature_importances` for whole columns, where some have levels. They sum to 1, or are all 0."""
    sizes = feature_importances(fit)
    if columns:
        pairs = zip(columns, feature_slices(columns), strict=True)
        sizes = np.array([_level_spread(fit, at) if each.levels else sizes[at.start] for each, at in pairs])
    return sizes / (sizes.sum() or 1.0)


def _level_spread(fit: Fit, features: slice) -> float:
    """The standard deviation of a row's prediction when its level is drawn afresh, as a root mean square.

    Levels have no slope between them. For a linear fit, this agrees with slope times standard deviation.
    """
    rows = fit.problem.distinct
    X, fitted = rows.X.copy(), fit.network.predict(rows.X)
    levels, level_of_row = np.unique(X[:, features], axis=0, return_inverse=True)
    mean, square = np.zeros((2, *fitted.shape))
    for level, share in zip(levels, np.bincount(level_of_row.ravel(), rows.weight), strict=True):
        X[:, features] = level
        change = fit.network.predict(X) - fitted
        mean += share * change
        square += share * change**2
    return math.sqrt(max(np.sum(rows.weight @ (square - mean**2)), 0))


def feature_importances(fit: Fit) -> Floats:
    """Each feature's root-mean-square slope over the training rows, times its standard deviation."""
    network, rows = fit.network, fit.problem.distinct
    outputs, linear = (part.reshape(-1, network.n_outputs).T for part in (network.output, network.linear))
    margin = _CREASE * (np.abs(network.hidden) @ np.abs(rows.X).max(axis=0) + np.abs(network.bias))
    squares = np.zeros(network.n_features)
    step = max(1, _ACTIVATIONS_AT_ONCE // max(network.width, network.n_features))
    for start in range(0, len(rows.X), step):
        inner = rows.X[start : start + step] @ network.hidden.T + network.bias
        # Optimal creases pass through rows. Those take the mean of both sides, so rounding has no say.
        active = np.where(np.abs(inner) <= margin, 0.5, inner > 0)
        for output, free in zip(outputs, linear, strict=True):
            squares += rows.weight[start : start + step] @ ((active * output) @ network.hidden + free) ** 2
    shifted = rows.X - rows.X[0]  # exactly zero in a constant column
    return np.sqrt(squares) * np.sqrt(rows.weight @ (shifted - rows.weight @ shifted) ** 2)
