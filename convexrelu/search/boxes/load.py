"""Fill a `Box` from a level of the path."""

import math

import numpy as np

from ...kernels.jit import step
from ...kernels.lanes import (
    DOUBLES,
    SINGLES,
    load,
    multiply_add,
    narrow,
    store,
    unsigned,
    where,
    zeros_for,
)
from ...kernels.tiles import transpose
from ..rounding import EPS32
from .bound import HALF, LINEAR, NORM_CURVE, POSITION, SIDE, TANGENT, VALUE, Box, whole_tiles
from .frame import Frame
from .path import NEGATIVES, POSITIVES, START, Path


@step
def _load_linear_part(
    frame: Frame, path: Path, box: Box, level: int, face: int, limit: float
) -> tuple[float, float]:
    """The settled samples and the norm. Returns the factor that scales the box, and their size."""
    p, centre, half, settled = len(frame.scales), path.centre[level], path.half[level], path.settled[level]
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
        box.vectors[TANGENT, j], box.vectors[NORM_CURVE, j] = root * tangent, curve
        size += abs(settled[j] * half[j] * unit) + curve
    box.vectors[LINEAR, face] = at_centre * unit - 1
    return unit, size


@step
def _load_group(
    frame: Frame,
    path: Path,
    box: Box,
    face: int,
    source: int,
    count: int,
    target: int,
    unit: float,
    flip: float,
) -> None:
    """Write `count` listed samples to the box from row `target` on. `flip` = 1 makes x_f ≥ 0."""
    half, on_face, zero = load(box.vectors, HALF), load(box.identity, face), zeros_for(box.radius)
    for first in range(0, count, SINGLES):
        at, to, live = source + first, target + first, load(box.vectors, POSITION) < count - first
        value = narrow(load(path.value, at) * unit, load(path.value, at + DOUBLES) * unit)
        store(box.slope, to, where(live, load(path.slope, at), zero))
        side = where(value * flip < 0.0, zero - 1.0, 1.0)
        store(box.vectors, SIDE, side)
        store(box.vectors, VALUE, side * value)
        filled = min(count - first, SINGLES)
        for q in range(filled):
            scaled = load(frame.singles, path.listed[unsigned(at + q)]) * half  # half is 0 from lane p on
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
def load_box(frame: Frame, path: Path, box: Box, level: int, face: int, limit: float) -> tuple[float, float]:
    """Fill `box` from `level`, where the right side is limit · ‖s ∘ v‖.

    Returns the factor that makes the right side 1 at the centre, and the size of the linear part.
    """
    first, positives = path.levels[level, START], path.levels[level, POSITIVES]
    unit, size = _load_linear_part(frame, path, box, level, face, limit)
    for group in range(2):
        source, count, target = (
            (first + positives, path.levels[level, NEGATIVES], whole_tiles(positives))
            if group
            else (first, positives, 0)
        )
        _load_group(frame, path, box, face, source, count, target, unit, 1.0 - group)
    return unit, size
