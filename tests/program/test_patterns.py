import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from oracles import reference_patterns
from scipy.optimize import linprog

from convexrelu import enumerate_patterns, sample_patterns
from convexrelu.program import patterns as patterns_module
from convexrelu.program import regions


def grid(k, d=2):
    return np.array(list(np.ndindex(*[k] * d)), dtype=float)


def as_set(patterns):
    found = set(map(bytes, np.packbits(patterns, axis=1)))
    assert patterns.dtype == bool
    assert len(found) == len(patterns)
    return found


def cover(n, rank):
    return 2 * sum(math.comb(n - 1, k) for k in range(rank))


@pytest.mark.parametrize(("k", "count"), list(enumerate([14, 58, 174, 402, 838, 1498, 2566, 4082, 6214], 2)))
def test_grid_counts_match_oeis_a114146(k, count):
    assert len(as_set(enumerate_patterns(grid(k)))) == count


@pytest.mark.parametrize(("d", "count"), list(enumerate([4, 14, 104, 1882, 94572], 1)))
def test_cube_counts_match_oeis_a000609(d, count):
    assert len(as_set(enumerate_patterns(grid(2, d)))) == count


@pytest.mark.parametrize(("d", "count"), list(enumerate([2, 6, 32, 370, 11292, 1066044], 1)))
def test_resonance_counts_match_oeis_a034997(d, count):
    assert len(as_set(enumerate_patterns(grid(2, d)[1:], bias=False))) == count


@pytest.mark.parametrize("d", range(2, 8))
def test_braid_arrangement_has_a_region_for_each_ordering(d):
    rows = [a - b for a, b in itertools.combinations(np.eye(d), 2)]
    assert len(as_set(enumerate_patterns(rows, bias=False))) == math.factorial(d)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (1, 4), (300, 1), (200, 2), (50, 3), (13, 9), (10, 30)])
def test_general_position_has_covers_count(n, d, bias):
    X = np.random.default_rng(0).normal(size=(n, d))
    assert len(as_set(enumerate_patterns(X, bias=bias))) == cover(n, d + bias)


def awkward_rows(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(1, 10), rng.integers(1, 5)
    lattice = rng.integers(-2, 3, (n, d)).astype(float)
    return [
        lattice,
        lattice * 0.1 + 0.3,  # collinear only up to rounding
        lattice + 1.7e15,
        lattice * 10.0 ** rng.choice([-8, 8], d),
        lattice * 10.0 ** rng.choice([-300, 0, 50], (n, d)),
        lattice + rng.integers(-1, 2, (n, d)) * 2.0**-51,
        lattice * rng.integers(1, 2**15, (n, 1)),  # outgrows int64 part of the way down
        lattice[:, :2] @ rng.integers(-2, 3, (min(d, 2), 6)),
        lattice * rng.integers(0, 2, (n, 1)),
        rng.normal(size=(n, d))[rng.integers(n, size=n)],
    ][seed % 10]


@pytest.mark.parametrize("bias", [True, False])
def test_enumeration_matches_the_exact_oracle_on_awkward_rows(bias):
    for seed in range(200):
        X = awkward_rows(seed)
        assert as_set(enumerate_patterns(X, bias=bias)) == as_set(reference_patterns(X, bias)), seed


def test_patterns_are_the_sign_vectors_that_a_linear_program_can_realise():
    X = np.array([[0, 0], [1, 1], [2, 2], [0, 2], [2, 0], [1, 1], [3, 1]])
    Z = np.column_stack((X, np.ones(7)))
    realised = [
        on
        for on in itertools.product([False, True], repeat=7)
        if linprog(np.zeros(3), np.where(on, -Z.T, Z.T).T, -np.ones(7), bounds=(None, None)).success
    ]
    assert as_set(enumerate_patterns(X)) == as_set(np.array(realised))


def test_one_ulp_off_a_line_is_not_on_it():
    assert len(enumerate_patterns([[0, 0], [1, 1], [2, 2]])) == 6
    assert len(enumerate_patterns([[0, 0], [1, 1], [2, np.nextafter(2, 3)]])) == 8


def test_slopes_closer_than_a_float_can_tell_are_kept_apart():
    big = 2**30
    assert float(Fraction(big + 1, big)) == float(Fraction(big + 2, big + 1))
    assert len(enumerate_patterns([[big, big + 1], [big + 1, big + 2], [1, 0]], bias=False)) == 6


def test_small_batches_give_the_same_patterns(monkeypatch):
    whole = as_set(enumerate_patterns(grid(2, 4)))
    monkeypatch.setattr(regions, "_CELLS_AT_ONCE", 50)
    assert as_set(enumerate_patterns(grid(2, 4))) == whole


@pytest.mark.parametrize("shape", [(442, 10), (100_000, 1), (5000, 2), (40, 3000), (30, 20)])
def test_too_many_patterns_are_refused_with_the_count_before_any_is_listed(shape, monkeypatch):
    monkeypatch.delattr(patterns_module, "region_signs")
    with pytest.raises(ValueError, match=f"{cover(shape[0], shape[1] + 1):,}.*method='adaptive'"):
        enumerate_patterns(np.random.default_rng(0).normal(size=shape))


def test_the_limit_applies_to_the_true_count_of_degenerate_rows(monkeypatch):
    monkeypatch.setattr(patterns_module, "MAX_PATTERNS", 1882)
    assert len(enumerate_patterns(grid(2, 4))) == 1882
    monkeypatch.setattr(patterns_module, "MAX_PATTERNS", 1881)
    with pytest.raises(ValueError, match="too many patterns"):
        enumerate_patterns(grid(2, 4))


def test_many_collinear_rows_are_not_refused():
    X = np.vstack((np.arange(1500)[:, None] * [1, 2, 3], [[5, 0, 0]]))
    assert len(enumerate_patterns(X)) == 4 * 1500


@pytest.mark.parametrize("bias", [True, False])
def test_a_sample_is_as_many_true_patterns_as_were_asked_for_or_exist(bias):
    for seed in range(60):
        X = awkward_rows(seed)
        every = as_set(enumerate_patterns(X, bias=bias))
        for wanted in (3, len(every), 10**12):
            sample = as_set(sample_patterns(X, wanted, bias=bias, seed=seed))
            assert sample <= every
            assert len(sample) == min(wanted, len(every))


def test_a_sample_depends_on_the_seed_but_not_on_order_repeats_or_units():
    rng = np.random.default_rng(0)
    X, order = rng.normal(size=(60, 8)), rng.permutation(np.arange(120) % 60)
    sample = sample_patterns(X, 200, seed=1)
    assert len(as_set(sample)) == 200
    assert np.array_equal(sample_patterns(X[order] * 1e3 + 1e9, 200, seed=1), sample[:, order])
    assert as_set(sample_patterns(X, 200, seed=2)) != as_set(sample)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: enumerate_patterns([[1.0], [np.nan]]), "row 1, column 0"),
        (lambda: enumerate_patterns(np.empty((0, 2))), "no rows"),
        (lambda: enumerate_patterns([1.0], bias="yes"), "bias"),
        (lambda: sample_patterns([1.0], 0), "n_patterns"),
        (lambda: sample_patterns(np.eye(50), 10**9), "n_patterns is 1,000,000,000"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
