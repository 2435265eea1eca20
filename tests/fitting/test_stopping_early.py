"""Every loop answers to the budget, and Ctrl-C at any moment leaves something true."""

import itertools
import math
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest
from claims import exact_claims, false_claims, make_case
from fake_time import FakeTime
from samples import classes, labelled, noisy, several

import convexrelu as cr
from convexrelu.fitting import path
from convexrelu.kernels.budget import EFFORT, SECOND, Budget

pytestmark = pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")


@contextmanager
def stopped_after(calls, error):
    """Raise `error` when that many of the package's functions have been called. Yields the count."""
    count = itertools.count()

    def watch(frame, event, _):
        name = frame.f_globals.get("__name__", "")
        # Python ignores what a generator raises while it is collected.
        if name.startswith("convexrelu.") and not frame.f_code.co_flags & 0x20 and next(count) == calls:
            raise error

    before = sys.gettrace()
    sys.settrace(watch)
    try:
        yield count
    finally:
        sys.settrace(before)


@pytest.mark.parametrize(
    ("call", "data", "settings"),
    [
        (
            cr.fit,
            ([0, 1], [0, 1]),
            {"lam": 0.1, "loss": "logistic", "intercept": "free", "sample_weight": [1, 1e-20]},
        ),
        (cr.fit_constrained, ([[1e15, 1e15]], [1]), {"max_norm": 1e4}),
    ],
)
@pytest.mark.parametrize("limit", [{"effort": 0.001}, {"time_limit": 2}], ids=str)
def test_problems_that_rounding_keeps_from_converging_end(call, data, settings, limit, monkeypatch):
    FakeTime(monkeypatch, tick=1e-3)
    call(*data, **settings, effort=1e-9)  # compiles, which the count should not see
    with stopped_after(300_000, TimeoutError):
        result = call(*data, **settings, **limit)
    assert false_claims(result, *exact_claims(result, *data, **settings)) == []


def test_a_small_effort_limits_the_directions_that_two_outputs_try():
    X, y, settings, options = make_case(926)
    cr.fit(X, y, **settings, effort=1e-3)  # compiles
    with stopped_after(600_000, TimeoutError):
        judgement = cr.certify(cr.fit(X, y, **settings, **options).network, X, y, **settings, **options)
    assert judgement.gap < 0.1


class WorkTime(FakeTime):
    """A second passes with each `SECOND` of work that the call's own budget counts."""

    def __init__(self, monkeypatch, ctrl_c_at=math.inf):
        super().__init__(monkeypatch)
        self.pressed = None

        def count(budget, name, value):
            if name == "spent" and vars(budget)["seconds"] is not None:
                self.now += (value - vars(budget).get("spent", 0)) / SECOND
            vars(budget)[name] = value
            if self.now > ctrl_c_at and self.pressed is None:
                self.pressed = self.now
                raise KeyboardInterrupt

        monkeypatch.setattr(Budget, "__setattr__", count)
        # Here no time passes inside a kernel, so a measured pace would be far above the true one.
        monkeypatch.setattr(Budget, "note_pace", lambda *_: None)


HARD = {
    "proof": (cr.fit, noisy(0, 200, 10), {"lam": 0.005}),
    "many rows": (cr.fit, noisy(0, 8000, 4), {"lam": 1e-5}),
    "wide": (cr.fit, noisy(0, 500, 60), {"lam": 1e-4}),
    "sample": (cr.fit, noisy(0, 300, 20), {"lam": 1e-4, "method": "sample"}),
    "hinge": (cr.fit, labelled(0, 300, 6), {"lam": 1e-4, "loss": "hinge"}),
    "softmax": (cr.fit, classes(0, 150, 5), {"lam": 1e-3, "loss": "softmax"}),
    "outputs": (cr.fit, several(0, 60, 6), {"lam": 1e-2}),
    "max_inputs": (cr.fit, noisy(0, 400, 20), {"lam": 1e-4, "max_inputs": 2}),
    "constrained": (cr.fit_constrained, noisy(0, 300, 8), {"max_norm": 30}),
    "interpolation": (cr.interpolate, noisy(0, 200, 6), {}),
}


@pytest.mark.parametrize("name", HARD)
def test_a_time_limit_holds_to_within_a_tenth_and_one_step(name, monkeypatch):
    time, (call, data, settings) = WorkTime(monkeypatch), HARD[name]
    result = call(*data, **settings, time_limit=0.25, n_jobs=1)
    assert result.status is cr.Status.TIME_LIMIT
    assert 0.1 < time.now <= 1.1 * 0.25 + 0.03


@pytest.mark.parametrize("name", ["proof", "sample", "hinge", "softmax", "interpolation"])
def test_effort_limits_the_work_to_within_one_step(name, monkeypatch):
    (call, data, settings), budget = HARD[name], Budget(SECOND / 10, n_jobs=1)
    monkeypatch.setattr("convexrelu.fitting.options.Options.budget", lambda _: budget)
    assert call(*data, **settings, effort=budget.work / EFFORT).status is cr.Status.BUDGET
    assert budget.spent <= budget.work + SECOND / 15


@pytest.mark.parametrize("name", HARD)
def test_ctrl_c_ends_a_long_fit_with_no_further_work(name, monkeypatch):
    time, (call, data, settings) = WorkTime(monkeypatch, ctrl_c_at=0.02), HARD[name]
    assert call(*data, **settings, time_limit=3600, n_jobs=1).status is cr.Status.INTERRUPTED
    assert time.now == time.pressed < 1


def test_a_path_gives_each_fit_the_whole_limit(monkeypatch):
    time = WorkTime(monkeypatch)
    fits = cr.fit_path(*noisy(0, 200, 10), [0.005, 0.004, 0.003], time_limit=0.1, n_jobs=1)
    assert all(0.05 < each.history[-1].seconds <= 0.11 for each in fits)
    assert 0.15 < time.now <= 0.33


@pytest.mark.parametrize("limit", [None, 1.0])
def test_verify_does_not_run_for_as_long_as_a_file_says(limit, monkeypatch):
    X, y = noisy(0, 200, 10)
    model = cr.Model.from_fit(cr.fit(X, y, 0.01, prove=False))
    endless = replace(model.certificate, polar_bound=0.0102, search="boxes", work=10**18)
    FakeTime(monkeypatch, tick=0.1)
    monkeypatch.setattr("convexrelu.models.verification.MOST_EFFORT", 1e-3)
    verification = cr.verify(replace(model, certificate=endless), X, y, time_limit=limit, quick=True)
    assert verification.outcome == "unfinished"
    assert "time_limit" in verification.reason


def interruptions(call, times):
    """What `call` returns when Ctrl-C comes at each of that many moments, spread over its run."""
    call()
    with stopped_after(-1, None) as count:
        call()
    for moment in np.linspace(0, next(count) - 1, times).astype(int):
        with suppress(KeyboardInterrupt):
            with stopped_after(moment, KeyboardInterrupt):
                result = call()
            yield result


@pytest.mark.parametrize(
    ("call", "make", "settings"),
    [
        (cr.fit, noisy, {"lam": 0.01, "skip": True}),
        (cr.fit, labelled, {"lam": 0.01, "loss": "hinge"}),
        (cr.fit, classes, {"lam": 0.05, "loss": "softmax"}),
        (cr.fit_constrained, noisy, {"max_norm": 0.5}),
        (cr.interpolate, noisy, {}),
    ],
)
def test_ctrl_c_at_any_moment_leaves_a_true_fit(call, make, settings):
    X, y = make(0, 5, 2)
    results = list(interruptions(lambda: call(X, y, **settings), 16))
    assert len(results) >= 10
    for result in results:
        assert result.status is cr.Status.INTERRUPTED
        assert false_claims(result, *exact_claims(result, X, y, **settings)) == []


LAMS = [0.003, 0.1, 0.01, 0.03]


def test_an_interrupted_path_stays_in_line_with_its_lams():
    X, y = noisy(1, 5, 2)
    optima = [cr.fit(X, y, lam).objective for lam in LAMS]
    paths = list(interruptions(lambda: cr.fit_path(X, y, LAMS), 24))
    assert {sum(each.certified for each in fits) for fits in paths} >= {0, 1, 2, 3}
    for fits in paths:
        assert [each.lam for each in fits] == LAMS
        for each, lam, optimum in zip(fits, LAMS, optima, strict=True):
            assert each.certified or each.status is cr.Status.INTERRUPTED
            assert each.objective == cr.Problem(X, y, lam).objective(each.network)
            assert each.lower_bound <= optimum <= each.objective * (1 + 1e-6)


def test_ctrl_c_between_two_fits_of_a_path_loses_neither_and_warns(monkeypatch):
    solve, calls = path.solve, itertools.count()

    def solve_twice(*args, **keywords):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return solve(*args, **keywords)

    monkeypatch.setattr(path, "solve", solve_twice)
    X, y = noisy(1, 5, 2)
    with pytest.warns(cr.UncertifiedWarning, match="2 of 4 fits.*interrupted"):
        fits = cr.fit_path(X, y, LAMS)
    assert [each.certified for each in fits] == [False, True, False, True]
    assert all(cr.verify(cr.Model.from_fit(each), X, y) for each in fits)
