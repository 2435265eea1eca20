"""Nearby rows averaged: a small stand-in for a large table, good for starting points and nothing more."""

import numpy as np

from ..core.losses import Distinct
from .cells import are_compact, cell_order, cell_sums

_ROWS_PER_CELL = 5
_FEWEST_ROWS = 4000


def coarsen(rows: Distinct) -> Distinct | None:
    """None if the table is small, or too sparse for neighbours to be alike."""
    n, d = rows.X.shape
    if n < _FEWEST_ROWS or not are_compact(n, d, _ROWS_PER_CELL):
        return None
    order = cell_order(rows.X, _ROWS_PER_CELL)
    X, target, weight, spread, copies = (part[order] for part in rows)
    mass = cell_sums(weight, _ROWS_PER_CELL)
    means = cell_sums(weight * np.vstack((X.T, target)), _ROWS_PER_CELL) / mass
    spread = spread + (target - np.repeat(means[-1], _ROWS_PER_CELL)[:n]) ** 2
    return Distinct(
        np.array(means[:-1].T, order="C"),
        means[-1],
        mass,
        cell_sums(weight * spread, _ROWS_PER_CELL) / mass,
        cell_sums(copies, _ROWS_PER_CELL),
    )
