"""Nearby rows in cells. A hyperplane cuts few cells, and on all the others a neuron is linear or zero."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats

_CELLS_PER_AXIS = 8  # with fewer, a hyperplane cuts too many of them


def are_compact(n: int, d: int, size: int) -> bool:
    """Whether n rows of d features are dense enough for cells of `size` rows to be small."""
    return d < 9 and n >= size * _CELLS_PER_AXIS**d


def cell_order(X: Floats, size: int) -> NDArray[np.int64]:
    """An order in which each run of `size` rows is a cell: slabs along one feature after another."""
    n, d = X.shape
    order, slabs = np.arange(n), max(1, round((n / size) ** (1 / d)))
    for j in range(d):
        column = X[order, j]
        within = (column - column.min()) / (2 * np.ptp(column) + 1e-300)
        order = order[np.argsort(within + np.arange(n) // (size * slabs ** (d - j)) if j else within)]
    return order


def cell_sums(values: Floats, size: int) -> Floats:
    """Along the last axis, which is in `cell_order`."""
    return np.add.reduceat(values, np.arange(0, values.shape[-1], size), axis=-1)


class Extents(NamedTuple):
    """Each cell's bounding box, one column a cell."""

    centres: Floats
    reaches: Floats

    @classmethod
    def of(cls, columns: Floats, size: int) -> Extents:
        starts = np.arange(0, columns.shape[1], size)
        low, high = (end.reduceat(columns, starts, axis=1) for end in (np.minimum, np.maximum))
        return cls((low + high) / 2, (high - low) / 2)
