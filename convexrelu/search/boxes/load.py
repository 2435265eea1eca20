"""Fill a `Box` from a level of the tree, pairing off samples where that helps.

The bound's error comes from every cut sample, although near neighbours of opposite sign nearly cancel.
For a positive t_i and a negative t_j,  α|t_i| − β|t_j| ≤ |αt_i − βt_j|,  so shares α and β of the two can be
replaced by one small positive sample. That holds for any α, β ≤ 1, if each sample has one partner.

Rounding: a pair's row and value are formed in float64 from its parents', which their `fuzz` has room for.
"""

import math

import numpy as np

from ...core.validation import Floats
from ...kernels.jit import step
from ...kernels.lanes import (
    DOUBLES,
    SINGLES,
    load,
    multiply_add,
    narrow,
    signed,
    store,
    unsigned,
    where,
    zeros_for,
)
from ...kernels.tiles import transpose
from ..rounding import EPS32
from .bound import CURVE, HALF, LINEAR, POSITION, SIDE, TANGENT, VALUE, Box
from .frame import Frame
from .path import NEGATIVES, POSITIVES, START, Tree


@step
def _load_linear_part(
    frame: Frame, tree: Tree, box: Box, level: int, face: int, limit: float
) -> tuple[float, float]:
    """The settled samples and the norm. Returns the factor that scales the box, and their size."""
    p, centre, half, settled = len(frame.scales), tree.centre[level], tree.half[level], tree.settled[level]
    squares = farthest = at_centre = tilt = 0.0
    for j in range(p):
        squares += (frame.scales[j] * centre[j]) ** 2
        farthest += (frame.scales[j] * (abs(centre[j]) + half[j])) ** 2
        tilt += frame.scales[j] ** 2 * abs(centre[j]) * half[j]
        at_centre += settled[j] * centre[j]
    inverse = 1 / squares
    unit, tilt = math.sqrt(inverse) / limit, tilt * inverse
    bend = 1 / (1 + tilt + math.sqrt(farthest * inverse))  # N/K
    root, size = math.sqrt(bend), abs(at_centre * unit - 1) + tilt + bend * tilt**2
    for j in range(p):
        tangent = frame.scales[j] ** 2 * centre[j] * half[j] * inverse
        curve = bend * (frame.scales[j] * half[j]) ** 2 * inverse
        box.vectors[LINEAR, j], box.vectors[HALF, j] = settled[j] * half[j] * unit - tangent, half[j] * unit
        box.vectors[TANGENT, j], box.vectors[CURVE, j] = root * tangent, curve
        size += abs(settled[j] * half[j] * unit) + curve
    box.vectors[LINEAR, face] = at_centre * unit - 1
    return unit, size


@step
def _pair_off(frame: Frame, tree: Tree, box: Box, level: int, unit: float) -> tuple[int, float]:
    """List the positive samples and the pairs in use after the level's own, and set everyone's share.

    Returns how many are listed, and by how much the pairs raise the left side at the centre.
    """
    pairs, here = frame.pairs, tree.levels[level]
    first, n = unsigned(here[START]), unsigned(len(frame.rho))
    middle = first + unsigned(here[POSITIVES])
    out = end = middle + unsigned(here[NEGATIVES])
    for q in range(middle, end):
        box.place[tree.listed[q]], box.shares[1, q - middle] = q, 1.0
    raised, roundness = 0.0, 2 / len(frame.scales)
    for q in range(first, middle):  # written so that nothing branches
        i = tree.listed[q]
        other = unsigned(box.place[pairs.partner[i]])
        own, theirs, value, partner_value = pairs.own[i], pairs.theirs[i], tree.value[q], tree.value[other]
        joint, spread = own * value - theirs * partner_value, roundness * tree.radius[q] ** 2
        # Use the pair if, averaged over the box, its bound is about smaller than its parents'.
        saved = own * math.sqrt(value**2 + spread) - theirs * abs(partner_value)
        used = unsigned(other != 0) & unsigned(saved * abs(saved) > joint**2 + spread * pairs.apart[i])
        taken = np.float64(signed(used))
        tree.listed[out], tree.value[out], box.shares[0, out - end] = n + i, joint, 1.0
        box.shares[1, (other - middle) * used] -= theirs * taken
        raised += (abs(joint) - own * abs(value) + theirs * abs(partner_value)) * taken
        out += used
        tree.listed[out], tree.value[out], box.shares[0, out - end] = i, value, 1 - own * taken
        out += unsigned(own * taken != 1)
    for q in range(middle, end):
        box.place[tree.listed[q]] = 0
    return signed(out - end), raised * unit


@step
def _load_group(
    frame: Frame,
    tree: Tree,
    box: Box,
    face: int,
    source: int,
    count: int,
    target: int,
    shares: Floats,
    unit: float,
    flip: float,
) -> None:
    """Write `count` listed samples to the box from row `target` on. `flip` = 1 makes x_f ≥ 0."""
    half, on_face, zero = load(box.vectors, HALF), load(box.identity, face), zeros_for(box.radius)
    for first in range(0, count, SINGLES):
        at, to, live = source + first, target + first, load(box.vectors, POSITION) < count - first
        share = narrow(load(shares, first), load(shares, first + DOUBLES))
        value = narrow(load(tree.value, at) * unit, load(tree.value, at + DOUBLES) * unit)
        store(box.slope, to, where(live, load(tree.slope, at), zero))
        share = where((value < 0.0) & (zero + flip > 0.0), -share, share)
        store(box.vectors, SIDE, share)
        store(box.vectors, VALUE, share * value)
        filled = min(count - first, SINGLES)
        for q in range(filled):
            scaled = load(frame.singles, tree.listed[unsigned(at + q)]) * half  # half is 0 from lane p on
            store(
                box.samples,
                to + q,
                multiply_add(scaled, box.vectors[SIDE, q], box.vectors[VALUE, q] * on_face),
            )
        for q in range(filled, SINGLES):
            store(box.samples, to + q, 0.0)
        transpose(box.tiles, box.samples, to, len(frame.scales))
        radius = zero
        for j in range(len(frame.scales)):
            radius += abs(load(box.tiles, to + j)) * (0.0 if j == face else 1.0)
        radius = np.maximum(abs(load(box.tiles, to + face)), radius)
        store(box.radius, to, radius * (1 + 24 * EPS32) + 1e-12)


@step
def load_box(
    frame: Frame, tree: Tree, box: Box, level: int, face: int, limit: float
) -> tuple[int, float, float, float]:
    """Fill `box` from `level`, where the right side is limit · ‖s ∘ v‖.

    Returns the number of positive samples, the factor that makes the right side 1 at the centre, the size
    of the linear part, and what pairs add at the centre.
    """
    first, positives, negatives = (
        tree.levels[level, START],
        tree.levels[level, POSITIVES],
        tree.levels[level, NEGATIVES],
    )
    unit, size = _load_linear_part(frame, tree, box, level, face, limit)
    middle, raised = first + positives, 0.0
    if len(frame.pairs.partner):
        first = middle + negatives
        positives, raised = _pair_off(frame, tree, box, level, unit)
    for group in range(2):
        source, count, target = (
            (middle, negatives, (positives + SINGLES - 1) & -SINGLES) if group else (first, positives, 0)
        )
        _load_group(frame, tree, box, face, source, count, target, box.shares[group], unit, 1.0 - group)
    return positives, unit, size, raised
