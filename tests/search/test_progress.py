"""Tables on which a search could spend the whole budget and gain nothing."""

import math

import numpy as np
import pytest
from fake_time import FakeTime
from samples import noisy

import convexrelu as cr
from benchmarks.measure import smooth
from convexrelu.kernels.budget import Budget
from convexrelu.search.boxes.search import BoxSearch
from convexrelu.search.dual_ascent import ascend


def test_boxes_are_not_sliced_for_ever_along_a_harmless_axis():
    X, y = [[-1, 1], [0, -2], [0, -1], [0, 1], [0, 2], [1, -1]], [1, -1, -1, -1, -1, 1]
    result = cr.interpolate(X, y, loss="hinge", free_biases=True, effort=0.01)
    assert result.certified
    assert result.objective == pytest.approx(4)  # −1 + 2 relu(x) + 2 relu(−x)


def test_columns_of_very_different_size_are_proven_quickly():
    U = np.random.default_rng(5).uniform(size=(30, 5))
    assert cr.fit(U * np.geomspace(0.1, 1e4, 5), 10 * np.sin(4 * U[:, 0]), 1.0, effort=0.01).certified


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
def test_a_rival_search_that_cannot_win_gets_a_small_share_of_the_budget(monkeypatch):
    run, spent = BoxSearch.run, []

    def counted(*arguments, **options):
        outcome = run(*arguments, **options)
        spent.append(outcome.work)
        return outcome

    monkeypatch.setattr(BoxSearch, "run", counted)
    result = cr.fit(*noisy(0, 400, 8), 1e-3, effort=0.15)
    assert result.certificate.search == "cancellation"
    assert 0 < sum(spent) < 0.25 * 0.15 * 30e9


def test_an_interpolant_of_a_small_teacher_is_certified_and_no_costlier_than_the_teacher():
    rng = np.random.default_rng(0)
    X, teacher = (
        rng.normal(size=(200, 5)),
        cr.Network(rng.normal(size=(3, 5)), rng.normal(size=3), [1, -1, 1]),
    )
    result = cr.interpolate(X, teacher.predict(X))
    assert result.certified
    assert result.objective <= teacher.path_norm * (1 + 1e-6)


def test_moments_that_rounding_has_spoiled_do_not_keep_boxes_open():
    assert cr.fit(*smooth(100_000, 2, seed=2), 1e-3).certified


def test_dual_ascent_leaves_time_for_its_proof_when_its_steps_are_slower_than_counted(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 12)), rng.normal(size=80)
    result, time = cr.fit(X, y, 0.05, prove=False, tol=0.01), FakeTime(monkeypatch)
    budget = Budget(math.inf, seconds=10)
    for _ in ascend(result.problem, result.certificate.dual[:, None], 0.05, budget):
        time.now += 0.2
    assert 5 < budget.elapsed() < 6
