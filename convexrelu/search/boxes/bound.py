"""The quadratic bound, which closes one box. `checker.boxes` derives it.

Here lane f, the cube's face, holds the constant ξ_f = 1. A sample that the box cuts is t = x·ξ, with
x_f = a and |t − a| ≤ R, and a positive one is flipped so that a ≥ 0. `_closes` decides. The choice of b, τ
and D is heuristic: it follows a moment matrix Y of the worst ξ, improved by a power iteration.

Rounding: this runs in float32, on values scaled so that the right side is 1 at the centre. What cancels
badly, the linear part, arrives ready from float64. Each entry of C is a sum of at most count + 4 terms,
each within 36 roundings of exact, and over the box the terms total at most
    size = Σ 2R + 2 Σ_positive q (2R + b)² + the linear part's size,    q = 2k/(b + k)².
So ξᵀCξ is off by at most γ_{count+40} · size. R is rounded up and is at least 1e-12, which also covers
underflow. If (b + k)² overflows then so does (2R + b)², and `size` is NaN. `eliminates` states the error of
the last step.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...kernels.jit import step
from ...kernels.lanes import (
    SINGLES,
    load,
    multiply_add,
    padded,
    padded_zeros,
    store,
    total,
    unsigned,
    where,
    zeros_for,
)
from ...kernels.tiles import combine, moments
from ..rounding import EPS32, SAFE, eliminates

type Singles = NDArray[np.float32]

LINEAR, TANGENT, NORM_CURVE, CURVATURE, POSITION, HALF, SIDE, VALUE, DIAGONAL = range(9)
_1, _2, _3 = np.arange(1, 4, dtype=np.uint64)  # unsigned indices need no check for wrapping around

_ITERATIONS = 12


class Box(NamedTuple):
    """One box's data. Positive samples come first, and each group is padded to whole tiles.

    vectors[LINEAR] is the part of the form that is exactly linear. With e = s ∘ half, the norm's
    curvature Γ/K is Diag(vectors[NORM_CURVE]) − vectors[TANGENT] vectors[TANGENT]ᵀ: Γ = Diag(e²) − uuᵀ, and K
    is at least ‖w‖ + N + u·ξ.
    """

    samples: Singles  # x, one a row
    tiles: Singles  # the same, transposed 16 at a time
    radius: Singles
    slope: Singles  # each sample's coefficient of t
    bend: Singles  # each positive sample's coefficient of t²
    vertex: Singles  # and its b
    vectors: Singles
    C: Singles
    M: Singles
    product: Singles
    identity: Singles

    @classmethod
    def for_samples(cls, n: int) -> Box:
        rows = n + 3 * SINGLES
        samples, tiles = padded_zeros(2, rows, SINGLES, dtype=np.float32)
        radius, slope, bend, vertex = padded_zeros(4, rows, dtype=np.float32)
        vectors, C, M, product = padded_zeros(4, SINGLES + 1, SINGLES, dtype=np.float32)
        vectors[POSITION] = np.arange(SINGLES)
        identity = padded(np.eye(SINGLES), np.float32)
        return cls(samples, tiles, radius, slope, bend, vertex, vectors, C, M, product, identity)


@step
def whole_tiles(count: int) -> int:
    return (count + SINGLES - 1) & -SINGLES


@step
def _fit_parabolas(box: Box, Y: Singles, p: int, face: int, stop: int) -> tuple[float, float]:
    """Choose each positive sample's parabola. Returns the sum of their constants, and their size."""
    constant = size = zeros_for(Y)
    for first in range(0, stop, SINGLES):
        combine(box.product, Y, box.tiles, first, p)
        mean, square = load(box.product, face), zeros_for(Y)
        for j in range(p):
            square = multiply_add(load(box.product, j), load(box.tiles, first + j), square)
        R = load(box.radius, first)
        reach = np.maximum(R - load(box.tiles, first + face), 0.0)
        proposal = np.maximum((square + mean * reach) / (mean + reach), math.sqrt(abs(square)))
        b = np.minimum(np.maximum(proposal, 0.02 * R), 4.0 * R)
        k = np.minimum(reach, b)
        q = 2.0 * k / ((b + k) * (b + k))
        store(box.bend, first, q)
        store(box.vertex, first, b)
        store(box.slope, first, 1.0 - 2.0 * q * b)
        constant += q * b * b
        size += 2.0 * (R + q * ((2.0 * R + b) * (2.0 * R + b)))
    return total(constant), total(size)


@step
def _tilt_tangents(box: Box, Y: Singles, p: int, face: int, start: int, stop: int) -> tuple[float, float]:
    """Step each negative sample's slope −τ. Returns what further steps could gain, and their size."""
    gain = size = zeros_for(Y)
    for first in range(start, stop, SINGLES):
        mean, R = zeros_for(Y), load(box.radius, first)
        for j in range(p):
            mean = multiply_add(Y[face, j], load(box.tiles, first + j), mean)
        slope = np.minimum(np.maximum(load(box.slope, first) - 1.5 * mean / R, -1.0), 1.0)
        store(box.slope, first, slope)
        gain += abs(mean) + slope * mean
        size += 2.0 * R
    return total(gain), total(size)


@step
def _assemble(box: Box, p: int, face: int, positives: int, start: int, stop: int, constant: float) -> None:
    """Collect C, and leave the diagonal of the positive samples' quadratic part in vectors[CURVATURE]."""
    samples, slope, C = box.samples, box.slope, box.C
    moments(C, samples, slope, box.bend, positives, p)
    one, two, three, four, curvature = (
        load(C, SINGLES),
        zeros_for(C),
        zeros_for(C),
        zeros_for(C),
        zeros_for(C),
    )
    for first in range(start, stop, 4):
        i = unsigned(first)
        one = multiply_add(slope[i], load(samples, i), one)
        two = multiply_add(slope[i + _1], load(samples, i + _1), two)
        three = multiply_add(slope[i + _2], load(samples, i + _2), three)
        four = multiply_add(slope[i + _3], load(samples, i + _3), four)
    on_face = load(box.identity, face)
    half = 0.5 * ((one + two) + (three + four) + load(box.vectors, LINEAR) + constant * on_face)
    store(box.M, 0, half)
    for j in range(p):
        unit, row = load(box.identity, j), load(C, j)
        curvature = multiply_add(row, unit, curvature)
        row += box.vectors[TANGENT, j] * load(box.vectors, TANGENT) - unit * load(box.vectors, NORM_CURVE)
        store(C, j, row + box.M[0, j] * on_face)
    store(C, face, load(C, face) + half)
    store(box.vectors, CURVATURE, curvature * (1.0 - on_face))


@step
def _diagonal_of_product(A: Singles, B: Singles, p: int) -> Any:
    """The diagonal of AᵀB."""
    diagonal = zeros_for(A)
    for j in range(p):
        diagonal = multiply_add(load(A, j), load(B, j), diagonal)
    return diagonal


@step
def _improve_moments(box: Box, Y: Singles, p: int, face: int, pull: Any) -> None:
    """Y ← MYM with unit diagonal, where M is C with a diagonal that makes the step safe."""
    on_face = load(box.identity, face)
    typical = total(1.3 * load(box.vectors, CURVATURE) + 0.3 * abs(load(box.C, face)) * (1.0 - on_face))
    diagonal = abs(pull - _diagonal_of_product(box.C, box.identity, p)) + (typical / (p - 1) + 1e-15)
    for j in range(p):
        store(box.M, j, where(load(box.identity, j) > 0.0, diagonal, load(box.C, j)))
    combine(box.product, Y, box.M, 0, p)
    combine(Y, box.product, box.M, 0, p)
    scale = 1.0 / math.sqrt(abs(_diagonal_of_product(Y, box.identity, p)) + 1e-36)
    store(box.M, 0, scale)
    for j in range(p):
        store(Y, j, load(Y, j) * scale * box.M[0, j])


@step
def _closes(box: Box, p: int, face: int, proposal: Any, allowance: float) -> bool:
    """The check. `proposal` is any proposal for D."""
    on_face, live = load(box.identity, face), _diagonal_of_product(box.identity, box.identity, p)
    slack = -total(where(on_face > 0.0, proposal, np.maximum(proposal, 0.0))) - allowance
    if not slack > 0:
        return False
    D = proposal + 0.95 * slack / p + np.maximum(-proposal, 0.0) * (1.0 - on_face)
    D = where(on_face > 0.0, D, np.maximum(D, 0.0)) * live
    trace = total(abs(D - _diagonal_of_product(box.C, box.identity, p)))
    rounding = SAFE * EPS32 * ((p + 4) * p * trace + 4 * total(abs(D)))
    if not total(D) + rounding + allowance <= 0:
        return False
    store(box.vectors, DIAGONAL, D)
    for j in range(p):
        store(box.M, j, D * load(box.identity, j) - load(box.C, j))
    return eliminates(box.M, p)


@step
def close_box(
    box: Box,
    Y: Singles,
    p: int,
    face: int,
    positives: int,
    negatives: int,
    size: float,
    allowance: float,
    patience: int,
) -> tuple[bool, int]:
    """Try to close the box; `size` and `allowance` are those of its linear part and the norm.

    Gives up early when that looks hopeless, but not in the first `patience` iterations. Returns whether
    the box is closed, and the iterations made.
    """
    start = whole_tiles(positives)
    stop = start + negatives
    for iteration in range(_ITERATIONS):
        constant, positive_size = _fit_parabolas(box, Y, p, face, start)
        gain, negative_size = _tilt_tangents(box, Y, p, face, start, stop)
        _assemble(box, p, face, positives, start, stop, constant)
        pull = _diagonal_of_product(box.C, Y, p)
        if iteration >= patience and not total(pull) - gain <= -0.025 * (iteration - patience) / _ITERATIONS:
            return False, iteration + 1
        _improve_moments(box, Y, p, face, pull)
        rounding = SAFE * EPS32 * (stop + 40) * (size + positive_size + negative_size)
        if _closes(box, p, face, _diagonal_of_product(box.C, Y, p), allowance + rounding):
            return True, iteration + 1
    return False, _ITERATIONS
