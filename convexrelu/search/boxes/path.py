"""The path from a starting box to the current one, and what each level knows about the samples.

A sample whose sign is the same all over a box is linear there. It is added to the level's `settled`
vector and never looked at again below. The others, which the box *cuts*, are listed in an arena.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.jit import step
from ...kernels.lanes import (
    DOUBLES,
    SINGLES,
    bits,
    lane,
    load,
    lowest_bit,
    multiply_add,
    own_zeros,
    padded_zeros,
    signed,
    store,
    unsigned,
    where,
    zeros_for,
)
from ...kernels.linear import dot
from ..tree import DEPTH, MAX_DEPTH, SIGN
from .bound import Box, Singles
from .frame import Frame

FACE, PARENT_STREAK, CENTRE = 2, 3, 4
"""A node is (depth, sign, face, its parent's STREAK, centre..., half...)."""

START, POSITIVES, NEGATIVES, AXIS, STREAK = range(5)
"""STREAK counts the levels in a row at which leaves looked promising."""


class Path(NamedTuple):
    # By level. Levels 0 and 1 are both the starting box.
    levels: NDArray[np.int64]  # columns START ... STREAK
    centre: Floats
    half: Floats
    settled: Floats  # entries from p on mean nothing
    moments: Singles
    # The arena: each level's cut samples, positive ones first.
    listed: NDArray[np.uint32]
    value: Floats  # y_i·centre
    radius: Floats  # at least the true range about `value`
    slope: Singles  # a negative sample's last slope, for the children to start from
    # By sample.
    on: NDArray[np.uint8]  # for positive samples that the current box does not cut
    leaving: NDArray[np.uint32]
    leaving_value: Floats

    @classmethod
    def for_samples(cls, n: int) -> Path:
        levels, room = MAX_DEPTH + 2, max(min(40 * n, 1 << 22), 3 * n) + SINGLES
        centre, half, settled = padded_zeros(3, levels, SINGLES)
        return cls(
            own_zeros(levels, 5, dtype=np.int64),
            centre,
            half,
            settled,
            padded_zeros(levels, SINGLES, SINGLES, dtype=np.float32, fill=False),
            np.empty(room, np.uint32),
            np.empty(room),
            np.empty(room),
            np.empty(room, np.float32),
            own_zeros(n + -n % 8, dtype=np.uint8),
            own_zeros(n + 1, dtype=np.uint32),
            padded_zeros(n + 1),
        )


@step
def plant(frame: Frame, path: Path, box: Box, node: Floats) -> None:
    """Make `node` level 0."""
    n, p, zero = len(frame.rho), len(frame.scales), zeros_for(path.centre)
    for j in range(p):
        path.centre[0, j], path.half[0, j] = node[CENTRE + j], node[CENTRE + p + j]
        store(path.moments, (0, j), load(box.identity, j))
    # Cut samples are listed from the front, and if the sign reverses their order, then turned round.
    count, sides = 0, path.leaving_value
    for first in range(0, n, DOUBLES):
        value, radius = zero, 2.0 * load(frame.errors, first)
        for j in range(p):
            along = load(frame.by_axis, (j, first))
            value = multiply_add(path.centre[0, j], along, value)
            radius = multiply_add(path.half[0, j], abs(along), radius)
        keeps_sign = abs(value) >= radius
        store(sides, first, where(keeps_sign, where(value < 0.0, zero - 1.0, 1.0), 0.0))
        cut = ~bits(keeps_sign) & ((1 << min(n - first, DOUBLES)) - 1)
        while cut:
            k = lowest_bit(cut)
            cut &= cut - 1
            path.listed[count], path.value[count], path.radius[count] = (
                first + k,
                lane(value, k),
                lane(radius, k),
            )
            count += 1
    forward = node[SIGN] > 0
    for q in range(0 if forward else count // 2):
        r = count - 1 - q
        path.listed[q], path.listed[r] = path.listed[r], path.listed[q]
        path.value[q], path.value[r] = path.value[r], path.value[q]
        path.radius[q], path.radius[r] = path.radius[r], path.radius[q]
    low, high, positives = (0, frame.linear + 1, 0) if forward else (frame.linear, n, 0)
    for q in range(count):
        path.slope[q] = -path.value[q] / path.radius[q]
        positives += low <= path.listed[q] < high
    for i in range(unsigned(0), unsigned(n)):
        path.on[i] = sides[i] > 0
        sides[i] *= 1.0 if low <= signed(i) < high else -1.0
    for j in range(p):
        path.settled[0, j] = dot(frame.by_axis[j], sides)
    path.levels[0, STREAK] = node[PARENT_STREAK]
    path.levels[0, POSITIVES], path.levels[0, NEGATIVES] = positives, count - positives


@step
def _sift(
    frame: Frame, path: Path, level: int, source: int, count: int, target: int, shift: float, weight: float
) -> int:
    """Carry one group of the parent's samples down to `level`. Returns how many it still cuts."""
    along = frame.by_axis[path.levels[level - 1, AXIS]]
    kept, gone = unsigned(target), unsigned(0)
    for q in range(unsigned(source), unsigned(source + count)):
        i = path.listed[q]
        move = shift * along[i]
        value, radius = path.value[q] + move, path.radius[q] - abs(move)
        path.listed[kept], path.slope[kept] = i, path.slope[q]
        path.value[kept], path.radius[kept] = value, radius
        path.leaving[gone], path.leaving_value[gone] = i, value
        keeps_sign = abs(value) >= radius
        kept, gone = kept + unsigned(not keeps_sign), gone + unsigned(keeps_sign)
    for j in range(0, len(frame.scales), DOUBLES):
        settled = load(path.settled, (level, j))
        for q in range(gone):
            i, side = path.leaving[q], math.copysign(1.0, path.leaving_value[q])
            settled = multiply_add(weight * side, load(frame.samples, (i, j)), settled)
            path.on[i] = side > 0
        store(path.settled, (level, j), settled)
    return signed(kept) - target


@step
def descend(frame: Frame, path: Path, box: Box, level: int, side: float) -> None:
    """Fill `level` with one half of its parent along the parent's axis; all of it if `side` is 0."""
    parent, here = path.levels[level - 1], path.levels[level]
    axis = parent[AXIS]
    for j in range(0, SINGLES, DOUBLES):
        store(path.centre, (level, j), load(path.centre, (level - 1, j)))
        store(path.half, (level, j), load(path.half, (level - 1, j)))
        store(path.settled, (level, j), load(path.settled, (level - 1, j)))
    shift = side * path.half[level - 1, axis] / 2
    path.centre[level, axis] += shift
    path.half[level, axis] -= abs(shift)

    middle = parent[START] + parent[POSITIVES]
    start = here[START] = middle + parent[NEGATIVES]
    here[POSITIVES] = _sift(frame, path, level, parent[START], parent[POSITIVES], start, shift, 1.0)
    here[NEGATIVES] = _sift(
        frame, path, level, middle, parent[NEGATIVES], start + here[POSITIVES], shift, -1.0
    )

    fade = 0.75 * (1.0 - 0.5 * load(box.identity, axis))  # the parent's moments are only a hint
    for j in range(len(frame.scales)):
        unit, row = load(box.identity, j), load(path.moments, (level - 1, j))
        # Rounding can leave them indefinite, and no box below would then recover.
        row = where(abs(row) < 1.01, row, 0.0) * (0.5 if j == axis else 1.0)
        store(path.moments, (level, j), multiply_add(row * fade, 1.0 - unit, unit))


@step
def write_child(path: Path, level: int, side: float, node: Floats, out: Floats) -> None:
    """Describe one half of `level` as a node; `node` is the box at level 1."""
    p, axis = (len(node) - CENTRE) // 2, path.levels[level, AXIS]
    out[DEPTH], out[SIGN], out[FACE] = node[DEPTH] + level, node[SIGN], node[FACE]
    out[PARENT_STREAK] = path.levels[level, STREAK]
    for j in range(p):
        out[CENTRE + j], out[CENTRE + p + j] = path.centre[level, j], path.half[level, j]
    out[CENTRE + axis] += side * path.half[level, axis] / 2
    out[CENTRE + p + axis] /= 2
