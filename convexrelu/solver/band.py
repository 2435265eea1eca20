"""Local search on many rows, looking only at the band of rows near the neuron's hyperplane.

While a neuron moves too little for any other row to change sides, those rows add a fixed gradient g to
its score. Two more rows carry it, since relu(g·w) − relu(−g·w) = g·w. The band fits in the cache, where
all the rows do not.
"""

from functools import partial

import numpy as np

from ..checks import Floats
from ..compiled.jit import kernel
from ..compiled.lanes import (
    DOUBLES,
    bits,
    load,
    lowest_bit,
    multiply_add,
    padded_zeros,
    store,
    total,
    where,
    zeros_for,
)
from ..compiled.linear import clear
from ..compiled.rows import Rows
from .ascent import Climber, climb_all

FEWEST_ROWS = 16_000
MOST_COLUMNS = 4  # with more, a climb nearly always leaves its band
_SHARE = 20  # the band holds about one row in this many
_NEAR_THE_TOP = 0.995
_BLOCK = 512
_STEPS_BETWEEN = 2


@kernel
def _gather(
    rows: Rows, dual: Floats, w: Floats, width: float, band: Rows, band_dual: Floats, far: Floats
) -> bool:
    """Fill `band` with the rows that have |z·w| ≤ width. Returns whether they fit."""
    columns, n, count = rows.by_column, len(rows.by_row), 2
    p, zero = len(columns), zeros_for(dual)
    clear(band.by_row[0])
    clear(band_dual)
    for block in range(0, n, _BLOCK):
        stop = min(block + _BLOCK, n)
        for start in range(block, stop, DOUBLES):
            at = zero
            for j in range(p):
                at = multiply_add(w[j], load(columns, (j, start)), at)
            store(far, start - block, where(at > width, load(dual, start), zero))
            near = bits(abs(at) <= width)
            while near:
                i = start + lowest_bit(near)
                near &= near - 1
                if count == len(band.by_row):
                    return False
                for j in range(p):
                    band.by_row[count, j] = band.by_column[j, count] = columns[j, i]
                band_dual[count] = dual[i]
                count += 1
        for j in range(p):
            sums = zero
            for start in range(block, stop, DOUBLES):
                sums = multiply_add(load(far, start - block), load(columns, (j, start)), sums)
            band.by_row[0, j] += total(sums)
    for j in range(p):
        band.by_column[j, 0] = band.by_row[0, j]
        band.by_column[j, 1] = band.by_row[1, j] = -band.by_row[0, j]
        for i in range(count, len(band.by_row)):
            band.by_column[j, i] = 0.0
    band_dual[0], band_dual[1] = 1.0, -1.0
    return True


class BandClimber:
    """Does what `climb_all` does. Each thread needs its own."""

    def __init__(self, rows: Rows) -> None:
        n, p = rows.Z.shape
        self.rows, self.wide = rows, Climber.for_rows(rows)
        self.band = Rows.of(np.zeros((3 * n // (2 * _SHARE), p)))._replace(extent=rows.extent)
        self.narrow, self.band_dual = Climber.for_rows(self.band), padded_zeros(len(self.band.by_row))
        self.far, self.sample = padded_zeros(_BLOCK), np.array(rows.Z[:: n // 2000])
        sizes = np.concatenate(([0], np.geomspace(0.03, 0.5, 8)))[:, None]
        nudges = np.random.default_rng(0).normal(size=(len(sizes), p)) * sizes / (p * rows.extent + 1e-300)
        self.nudges = np.column_stack((np.where(rows.extent > 0, nudges, 0), np.zeros(len(sizes))))

    def __call__(
        self,
        dual: Floats,
        neurons: Floats,
        scores: Floats,
        scale: float,
        max_steps: int,
        bold: int,
        flips: int,
    ) -> int:
        """Returns the work, in steps over all the rows. Among so many, flipping one is not worth a try."""
        steps = 0
        for k in range(len(neurons)):
            neuron, score = neurons[k : k + 1], scores[k : k + 1]
            climb = partial(climb_all, self.rows, self.wide, dual, neuron, score, scale)
            if bold:
                steps += climb(bold + _STEPS_BETWEEN, bold, 0)
            for _ in range(max_steps // _STEPS_BETWEEN):
                steps += 2
                if self._climb_in_band(dual, neuron, score, scale, max_steps):
                    break
                taken = climb(_STEPS_BETWEEN, 0, 0)
                steps += taken
                if taken <= _STEPS_BETWEEN:
                    break
        return steps

    def _climb_in_band(
        self, dual: Floats, neuron: Floats, score: Floats, scale: float, max_steps: int
    ) -> bool:
        w, kept = neuron[0, :-1], len(self.sample) // _SHARE
        width = float(np.partition(np.abs(self.sample @ w), kept)[kept])
        if not _gather(self.rows, dual, w, width, self.band, self.band_dual, self.far):
            return False
        moved, scores = neuron + width * self.nudges, np.zeros(len(self.nudges))
        climb = partial(climb_all, self.band, self.narrow, self.band_dual)
        climb(moved[:1], scores[:1], scale, max_steps, 0, 0)
        if not np.abs(moved[0, :-1] - w) @ self.rows.extent <= width:
            return False
        if scores[0] > _NEAR_THE_TOP * scale:  # among so many rows a peak is rough, so start nearby too
            climb(moved[1:], scores[1:], scale, max_steps, 0, 0)
        best = np.where(np.abs(moved[:, :-1] - w) @ self.rows.extent <= width, scores, -np.inf).argmax()
        neuron[0], score[0] = moved[best], scores[best]
        return True
