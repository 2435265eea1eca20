"""Listing patterns, and Clarabel, end when they are told to."""

import itertools
import signal
import subprocess

import numpy as np
import pytest
from samples import noisy

import convexrelu as cr
from convexrelu.program import cone_program, regions
from convexrelu.program.isolation import call_isolated
from convexrelu.program.patterns import list_patterns


def as_set(patterns):
    return set(map(bytes, patterns))


@pytest.mark.parametrize("n_patterns", [None, 30, 250])
def test_a_listing_stopped_at_any_point_ends_at_once_with_true_patterns(n_patterns):
    X, _ = noisy(0, 10, 3)
    every, looks = as_set(cr.enumerate_patterns(X)), itertools.count()
    list_patterns(X, n_patterns, stop=lambda: next(looks) < 0)
    total = next(looks)
    assert total >= 3
    for allowed in range(total):
        asked = itertools.count()
        patterns = list_patterns(X, n_patterns, stop=lambda asked=asked, k=allowed: next(asked) >= k)
        assert next(asked) <= allowed + 2
        assert 0 < len(patterns) == len(as_set(patterns) & every) <= (n_patterns or len(every))


def test_keys_that_are_divided_first_come_out_as_from_one_sort(monkeypatch):
    keys = np.random.default_rng(0).integers(0, 4, (500, 3), dtype=np.uint8) * 85
    monkeypatch.setattr(regions, "KEYS_AT_ONCE", 5)
    expected = np.unique(keys, axis=0, return_index=True)[1]
    assert np.array_equal(regions.first_of_each(keys, lambda: False), expected)


def test_a_large_program_is_solved_in_another_process_to_the_same_answer(monkeypatch):
    problem = cr.Problem(*noisy(0, 8, 2), 0.01, intercept="free")
    patterns = cr.enumerate_patterns(problem.distinct.X)
    here = cone_program.solve_with_clarabel(problem, patterns, None)
    monkeypatch.setattr(cone_program, "_FEW_COEFFICIENTS", 0)
    monkeypatch.delattr(cone_program, "_build")
    there = cone_program.solve_with_clarabel(problem, patterns, 600)
    assert np.array_equal(there.hidden, here.hidden) and there.intercept == here.intercept


@pytest.mark.skipif(not hasattr(signal, "pause"), reason="needs a call that never returns")
def test_an_isolated_call_is_ended_by_its_limit_and_by_ctrl_c(monkeypatch):
    assert call_isolated(signal.pause, (), 0.01) is None
    children = []

    def interrupt(child, *args):
        children.append(child)
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess.Popen, "communicate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        call_isolated(signal.pause, (), None)
    assert children[0].returncode == -signal.SIGKILL


def test_an_error_in_an_isolated_call_is_not_taken_for_a_time_limit(capfd):
    with pytest.raises(RuntimeError, match="divmod failed"):
        call_isolated(divmod, (1, 0), None)
    assert "ZeroDivisionError" in capfd.readouterr().err
