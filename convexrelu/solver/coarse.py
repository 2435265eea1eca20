"""Nearby rows averaged: a small stand-in for a large table, good for starting points and nothing more."""

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..losses import Distinct

_ROWS_PER_CELL = 5
_FEWEST_ROWS = 4000


def cells_of(X: Floats, size: int) -> NDArray[np.int64] | None:
    """Label groups of about `size` nearby rows; None if there are too few rows for groups to be compact."""
    n, d = X.shape
    if n < max(_FEWEST_ROWS, size * 8 ** min(d, 9)):
        return None
    cell, cells = np.zeros(n, np.int64), 1
    for j in range(d):  # split at quantiles of one column after another
        order = np.lexsort((X[:, j], cell)) if j else np.arange(n)  # rows come sorted by the first column
        cells *= max(1, round((n / size / cells) ** (1 / (d - j))))
        cell[order] = np.arange(n) * cells // n
    return cell


def cell_means(cell: NDArray[np.int64], weight: Floats, values: Floats) -> Floats:
    """The weighted mean of each column of `values` in each cell."""
    sums = np.column_stack([np.bincount(cell, weight * column) for column in values.T])
    return sums / np.bincount(cell, weight)[:, None]


def coarsen(rows: Distinct) -> Distinct | None:
    cell = cells_of(rows.X, _ROWS_PER_CELL)
    if cell is None:
        return None
    target = cell_means(cell, rows.weight, rows.target[:, None])[:, 0]
    spread = cell_means(cell, rows.weight, (rows.spread + (rows.target - target[cell]) ** 2)[:, None])[:, 0]
    weight, copies = (np.bincount(cell, values).astype(float) for values in (rows.weight, rows.copies))
    return Distinct(cell_means(cell, rows.weight, rows.X), target, weight, spread, copies)
