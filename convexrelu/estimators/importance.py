"""How much a fit leans on each feature."""

import numpy as np

from ..core.validation import Floats
from ..fitting.result import Fit

_ACTIVATIONS_AT_ONCE = 1 << 18
_CREASE = 1e-7  # a row this close to a neuron's crease, relative to the size of its terms, lies on it


def feature_importances(fit: Fit) -> Floats:
    """Each feature's root-mean-square slope over the training rows, times its standard deviation.

    The values sum to 1, or are all 0 for a constant fit. They do not depend on the columns' units.
    """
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
    sizes = np.sqrt(squares) * np.sqrt(rows.weight @ (shifted - rows.weight @ shifted) ** 2)
    return sizes / sizes.sum() if sizes.any() else sizes
