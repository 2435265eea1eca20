"""The rows that a local search must look at: those near its neuron's hyperplane.

Rows are stored in cells of whole vectors. While the neuron moves too little for any other cell to
change sides, those cells only add a fixed gradient to its score. A search in few features then costs about
n^(1 − 1/d), and stays in the cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.jit import step
from ...kernels.lanes import (
    DOUBLES,
    bits,
    load,
    lowest_bit,
    multiply_add,
    own_zeros,
    padded,
    padded_zeros,
    store,
    where,
    zeros_for,
)
from ...kernels.linear import clear, dot, set_multiple
from ...kernels.rows import Rows
from ..cells import Extents, cell_sums


class Terrain(NamedTuple):
    """The rows and a dual vector. Without cells, the band always holds every row."""

    rows: Rows
    dual: Floats  # a row for each output; with cells there is only one
    source: Floats  # for sparse neurons: all of Zᵀ, from which `rows` takes each search's features
    centres: Floats  # one column a cell, as are the next two
    reaches: Floats
    sums: Floats  # Σ dual_i z_i
    grain: Floats  # a typical cell's reach
    cell: int  # rows in a cell

    @classmethod
    def plain(cls, rows: Rows, outputs: int) -> Terrain:
        none = np.empty((0, 0))
        return cls(rows, padded_zeros(outputs, len(rows.lengths)), none, none, none, none, np.empty(0), 0)

    @classmethod
    def in_cells(cls, rows: Rows, cell: int) -> Terrain:
        """`rows` are in `cell_order`."""
        extents = Extents.of(rows.by_column[:, : len(rows.by_row)], cell)
        centres, reaches = padded(extents.centres), padded(extents.reaches)
        centres[:, extents.centres.shape[1] :] = np.nan  # padding is on neither side, nor near
        dual, sums = padded_zeros(1, len(rows.lengths)), padded_zeros(*reaches.shape)
        return cls(rows, dual, np.empty((0, 0)), centres, reaches, sums, extents.reaches.mean(axis=1), cell)

    def sum_cells(self) -> None:
        """Bring `sums` up to date with `dual`."""
        sums = cell_sums(self.rows.by_column * self.dual, self.cell)
        self.sums[:, : sums.shape[1]] = sums


class Band(NamedTuple):
    starts: NDArray[np.uint32]  # the first row of each of its vectors
    anchor: Floats  # the neuron that it was chosen for
    far: Floats  # scratch, by cell

    @classmethod
    def for_rows(cls, rows: Rows) -> Band:
        starts = np.arange(0, len(rows.lengths), DOUBLES, dtype=np.uint32)
        return cls(starts, own_zeros(rows.by_row.shape[1]), own_zeros(len(starts) + DOUBLES))


@step
def row_of(band: Band, i: int) -> int:
    """Which row is the band's i-th."""
    return band.starts[i >> 3] + (i & 7)


@step
def narrowest(terrain: Terrain, w: Floats) -> float:
    """A width below which the band would hardly shrink."""
    width = 0.0 if len(terrain.grain) else math.inf
    for j in range(len(terrain.grain)):
        width += abs(w[j]) * terrain.grain[j]
    return width


@step
def distance(rows: Rows, w: Floats, other: Floats) -> float:
    """The most that any z_i·w differs from z_i·other."""
    apart = 0.0
    for j in range(len(rows.extent)):
        apart += abs(w[j] - other[j]) * rows.extent[j]
    return apart


@step
def choose_band(terrain: Terrain, band: Band, w: Floats, sign: float, width: float, gradient: Floats) -> int:
    """Take the cells where |z·w| ≤ width somewhere, and put the others' gradient in `gradient`.

    Returns the number of rows taken.
    """
    clear(gradient)
    if not len(terrain.grain):
        return terrain.dual.shape[1]
    set_multiple(band.anchor, 1.0, w)
    count, zero = 0, zeros_for(w)
    for first in range(0, terrain.centres.shape[1], DOUBLES):
        at, reach = zero, zero + width
        for j in range(len(terrain.grain)):
            at = multiply_add(w[j], load(terrain.centres, (j, first)), at)
            reach = multiply_add(abs(w[j]), load(terrain.reaches, (j, first)), reach)
        store(band.far, first, where(at > reach, sign, zero))
        near = bits(abs(at) <= reach)
        while near:
            begin = terrain.cell * (first + lowest_bit(near))
            near &= near - 1
            for start in range(begin, min(begin + terrain.cell, terrain.dual.shape[1]), DOUBLES):
                band.starts[count] = start
                count += 1
    for j in range(len(terrain.grain)):
        gradient[j] = dot(terrain.sums[j], band.far)
    return DOUBLES * count
