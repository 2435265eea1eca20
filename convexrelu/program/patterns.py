"""Activation patterns: which rows a neuron w turns on, 1[(X, 1) @ w ≥ 0]."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from ..core.problem import Problem
from ..core.validation import Floats, as_count, as_floats, as_training_rows
from .flats import Indices, Mask, integer_rows
from .regions import (
    KEYS_AT_ONCE,
    Bits,
    Stop,
    Stopped,
    TooManyRegions,
    check,
    first_of_each,
    region_signs,
    seems_too_many,
)

MAX_PATTERNS = 2**24
MAX_PATTERN_CELLS = 2**30  # patterns times rows, a byte each

_CELLS_AT_ONCE = 1 << 21
_DRAWS_PER_PATTERN = 8
_FEW = 64  # the draws that stand in for a listing that was stopped


def enumerate_patterns(X: ArrayLike, *, bias: bool = True) -> Mask:
    """Every activation pattern of the rows of X, one a row, the all-off one included.

    They are exactly the full-dimensional regions of the hyperplanes (x_i, 1)·w = 0, or x_i·w = 0 without
    a `bias`. The arithmetic is exact, on the floats as given. A zero row without a bias is always on.
    Raises ValueError if the patterns would not fit in memory.
    """
    return list_patterns(X, None, bias=bias)


def sample_patterns(X: ArrayLike, n_patterns: int, *, bias: bool = True, seed: int = 0) -> Mask:
    """`n_patterns` distinct activation patterns of random neurons, or all of them if there are no more.

    The draws do not depend on the order of the rows, on repeats, or on the columns' units.
    """
    return list_patterns(X, as_count(n_patterns, "n_patterns"), bias=bias, seed=seed)


def list_patterns(
    X: ArrayLike, n_patterns: int | None, *, bias: bool = True, seed: int = 0, stop: Stop = lambda: False
) -> Mask:
    """A sample of `n_patterns`, or for None all of them.

    Once `stop()` is true the list is cut short: it is then a smaller sample, of true patterns all the same.
    """
    rows, copy_of = _distinct_rows(X, bias)
    rng = np.random.default_rng(as_count(seed, "seed", least=0))
    most = min(MAX_PATTERNS, MAX_PATTERN_CELLS // len(copy_of))
    possible = general_position_count(len(rows), rows.shape[1] + bias)
    try:
        if n_patterns is not None and n_patterns <= most and n_patterns < possible:
            return _unpack(_sample(rows, bias, n_patterns, most, rng, stop), copy_of, stop)
        return _unpack(_all_patterns(rows, bias, most, stop), copy_of, stop)
    except Stopped:
        return _unpack(_sample(rows, bias, _FEW, most, rng, lambda: True), copy_of, stop)
    except TooManyRegions:
        if n_patterns is not None:
            raise ValueError(
                f"n_patterns is {n_patterns:,}, but at most {most:,} patterns of {len(copy_of):,} rows fit "
                "in memory; ask for fewer, or use method='adaptive'"
            ) from None
        shown = f"{possible:,}" if possible < 10**24 else f"{Decimal(possible):.2e}"
        raise ValueError(
            f"too many patterns to enumerate: {len(rows):,} distinct rows of {rows.shape[1]:,} features have "
            f"up to {shown}, and at most {most:,} fit in memory; use method='adaptive', which finds the same "
            "optimum without listing them, or method='sample'"
        ) from None


def _sample(rows: Floats, bias: bool, wanted: int, most: int, rng: np.random.Generator, stop: Stop) -> Bits:
    found: list[Bits] = []
    try:
        for _ in range(_DRAWS_PER_PATTERN):
            for batch in _draws(rows, bias, wanted, rng):
                found.append(batch)
                if len(batch):
                    check(stop)
            found = [_distinct(np.concatenate(found), stop)]
            if len(found[0]) >= wanted:
                return found[0][:wanted]
        # Draws keep repeating, so there are few patterns, and listing them finds the thin ones.
        found.append(rng.permutation(_all_patterns(rows, bias, min(most, 64 * wanted), stop)))
        return _distinct(np.concatenate(found), stop)[:wanted]
    except TooManyRegions:
        return found[0]
    except Stopped:
        return _distinct(np.concatenate(found)[:KEYS_AT_ONCE], lambda: False)[:wanted]


def as_patterns(patterns: ArrayLike, n: int) -> Mask:
    values = as_floats(patterns, "patterns")
    if values.ndim != 2 or len(values) == 0 or values.shape[1] != n:
        raise ValueError(f"patterns must have shape (patterns, {n}), one pattern a row, not {values.shape}")
    if not np.isin(values, (0, 1)).all():
        raise ValueError("patterns must hold only True and False, or 1 and 0")
    return values == 1


def _distinct_rows(X: ArrayLike, bias: bool) -> tuple[Floats, Indices]:
    """The distinct rows in an order of their own, and which of them each row of X is."""
    rows = as_training_rows(X, keep=False)
    problem = Problem(rows, np.zeros(len(rows)), bias=bias)
    return problem.distinct.X, problem.copy_of[np.argsort(problem.order)]


def general_position_count(n: int, rank: int) -> int:
    """2 Σ_{k<rank} C(n−1, k) (Cover, 1965): the most patterns that n rows of that rank can have."""
    total, term = 0, 1
    for k in range(min(rank, n)):
        total, term = total + term, term * (n - 1 - k) // (k + 1)
    return 2 * total


def _all_patterns(rows: Floats, bias: bool, most: int, stop: Stop) -> Bits:
    # Part of a table has no more patterns than the whole, so a large table is refused by a small corner.
    size = 64
    while True:
        corner = rows[:: -(-len(rows) // size), : size // 2]
        check(stop)
        exact = integer_rows(corner, bool(bias))
        n, rank = exact.shape
        if 2**rank > most or (general_position_count(n, rank) > most and seems_too_many(exact, most, stop)):
            raise TooManyRegions
        if corner.shape == rows.shape:
            return region_signs(exact, most, stop)
        size *= 4


def _draws(rows: Floats, bias: bool, count: int, rng: np.random.Generator) -> Iterator[Bits]:
    """Batches of patterns: up to `count` Gaussian directions, each with its kink between two random rows."""
    n, d = rows.shape
    centred = rows - np.median(rows, axis=0) if bias else rows
    reach = np.abs(centred).max(axis=0)
    unit = centred / np.where(reach > 0, reach, 1)
    step, sizes = max(1, _CELLS_AT_ONCE // max(n, d)), np.abs(unit)
    for start in range(0, count, step):
        size = min(step, count - start)
        directions = rng.standard_normal((size, d))
        inner = directions @ unit.T
        if bias:
            ends = np.take_along_axis(inner, rng.integers(n, size=(size, 2)), axis=1)
            share, jitter = rng.random(size), 0.01 * rng.standard_normal(size)
            inner -= (share * ends[:, 0] + (1 - share) * ends[:, 1] + jitter)[:, None]
        # A sign within rounding of zero could make a pattern that no neuron has.
        rounding = (d + 4) * 2.0**-52 * (np.abs(directions) @ sizes.T)
        yield np.packbits(inner[(np.abs(inner) >= rounding).all(axis=1)] >= 0, axis=1)


def _distinct(bits: Bits, stop: Stop) -> Bits:
    return bits[np.sort(first_of_each(bits, stop))]


def _unpack(bits: Bits, copy_of: Indices, stop: Stop) -> Mask:
    patterns = np.empty((len(bits), len(copy_of)), dtype=bool)
    step = max(1, _CELLS_AT_ONCE // len(copy_of))
    for start in range(0, len(bits), step):
        end = start + step
        patterns[start:end] = np.unpackbits(bits[start:end], axis=1).take(copy_of, axis=1)
        if stop():
            return patterns[:end]
    return patterns
