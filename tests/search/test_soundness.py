"""No proven P is below the true polar value, and no bound is above the true optimum."""

import math
from collections import Counter

import numpy as np
import pytest
from oracles import exact_polar_squared, reference_optimum
from samples import TERMS, labelled, noisy
from soundness import SEARCHES, audit, checked_polar, closes_a_box, search_records

import convexrelu as cr
from convexrelu.core.duals import feasible, lower_bound
from convexrelu.kernels.budget import Budget
from convexrelu.search.choice import make_search
from convexrelu.search.presolve import presolve
from convexrelu.search.subsets import rows_of
from convexrelu.search.sweep import Sweep


@pytest.mark.parametrize("first", range(0, 450, 90))
def test_no_search_proves_a_false_polar_bound_and_each_proves_most_true_ones(first):
    counts = sum(map(audit, range(first, first + 90)), Counter())
    assert [key for key in counts if key[1] in ("false", "refused")] == []
    for search in SEARCHES:
        assert counts[search, "proved 1.000001"] > 0.85 * counts[search, "problems"] > 60


@pytest.mark.parametrize(
    ("n", "d", "search"),
    [
        (700, 2, "boxes"),
        (150, 4, "boxes"),
        (300, 3, "cancellation"),
        (40, 5, "boxes"),
        (30, 7, "boxes"),
        (30, 9, "boxes"),
        (15, 12, "boxes"),
        (50, 9, "cancellation"),
        (120, 20, "cancellation"),
        (40, 60, "cancellation"),
    ],
)
def test_a_search_never_proves_less_than_a_known_neuron_scores(n, d, search):
    """Too large for the exact oracle, but large enough to fill many tiles and lanes."""
    X, y = noisy(n, n, d)
    result = cr.fit(X, y, 0.02, prove=False)
    problem, network = result.problem, result.network
    outputs = np.maximum(problem.distinct.X @ network.hidden.T + network.bias, 0) / np.abs(network.output)
    for output, sign in list(zip(outputs.T, np.sign(network.output), strict=True))[:4]:
        dual = result.certificate.dual + sign * 1e-5 * output / (output @ output)  # lifts this neuron's peak
        top = np.abs(dual @ outputs).max()
        assert not search_records(problem, dual, search, top * (1 - 1e-11), work=2e9)
    records = search_records(problem, dual, search, top * 1.5, work=2e9)
    assert checked_polar(problem, dual, records) <= top * 1.5


@pytest.mark.parametrize(
    ("search", "field"),
    [("boxes", name) for name in ("samples", "singles", "by_axis", "errors", "scales")]
    + [("cancellation", name) for name in ("rho", "reach", "turned")],
)
def test_a_nan_fails_the_proof(search, field):
    X, dual = noisy(0, 12, 2)
    problem = cr.Problem(X, dual, 1.0)
    presolved = presolve(rows_of(problem, dual), 0.0)
    threshold = presolved.threshold(0.9 * math.sqrt(exact_polar_squared(problem.distinct.X, dual)))
    for position in range(3):
        poisoned = make_search(search, presolved, threshold)
        getattr(poisoned.frame if search == "boxes" else poisoned.data, field)[position] = np.nan
        sweep = Sweep(poisoned, threshold)
        while not sweep.over and sweep.work < 1e8:
            sweep.wave(1e8, Budget(1e8))
        assert not sweep.done


def test_float32_cannot_close_a_box_that_holds_a_violator():
    assert not [seed for seed in range(200) if closes_a_box(seed, 1 - 1e-13)]
    assert all(closes_a_box(seed, 1 + 1e-6) for seed in range(20))


@pytest.mark.parametrize("search", SEARCHES)
def test_a_sweeps_threshold_cannot_fall(search):
    """Its nodes were closed at the old threshold, so they would seem to prove a lower one."""
    X, dual = noisy(0, 12, 2)
    problem = cr.Problem(X, dual, 1.0)
    presolved = presolve(rows_of(problem, dual), 0.0)
    threshold = presolved.threshold(1.1 * math.sqrt(exact_polar_squared(problem.distinct.X, dual)))
    sweep = Sweep(make_search(search, presolved, threshold), threshold)
    while not sweep.over:
        sweep.wave(1e8, Budget(1e8))
    for lower in (threshold / 2, math.nextafter(threshold, 0), -1.0, math.nan):
        sweep.raise_threshold(lower)
        assert sweep.done and sweep.threshold == threshold
    with pytest.raises(AttributeError):
        sweep.threshold = threshold / 2
    sweep.raise_threshold(2 * threshold)
    assert sweep.done and sweep.threshold == 2 * threshold


@pytest.mark.parametrize("terms", TERMS, ids=str)
@pytest.mark.parametrize("aim", ["squared", "logistic", "constrained", "interpolation"])
def test_the_bound_holds_for_any_dual_vector(terms, aim):
    """Including vectors that break the free terms' equalities or leave the dual's domain."""
    if terms.get("intercept") == "decayed" and aim in ("constrained", "interpolation"):
        pytest.skip("a decayed intercept needs a penalty")
    X, y = (labelled if aim == "logistic" else noisy)(1, 7, 2)
    settings = {"sample_weight": np.linspace(0.5, 2, 7), **terms}
    if aim == "constrained":
        result, optimum = (
            cr.fit_constrained(X, y, 0.5, **settings),
            reference_optimum(X, y, max_norm=0.5, **settings),
        )
    elif aim == "interpolation":
        result, optimum = (
            cr.interpolate(X, y, **settings),
            reference_optimum(X, y, interpolate=True, **settings),
        )
    else:
        result, optimum = (
            cr.fit(X, y, 0.03, loss=aim, **settings),
            reference_optimum(X, y, 0.03, loss=aim, **settings),
        )
    problem, best, rng = result.problem, result.certificate.dual, np.random.default_rng(0)
    bounds = []
    for size in np.repeat(10.0 ** np.arange(-6, 2), 6):
        dual = best + size * np.abs(best).max() * (rng.normal(size=7) + rng.normal())
        dual = feasible(problem, dual[:, None])[:, 0] if rng.random() < 0.5 else dual
        if not dual.any():
            continue
        claim = 1e-3 * np.abs(dual).sum()
        while not search_records(problem, dual, "boxes", claim):
            claim *= 2
        low = claim / 2
        for _ in range(14):
            middle = (low + claim) / 2
            low, claim = (low, middle) if search_records(problem, dual, "boxes", middle) else (middle, claim)
        bounds.append(lower_bound(problem, dual, claim))
    assert 0.99 * optimum.value < max(bounds) <= optimum.value * (1 + 1e-8)
