"""Sharing tasks between threads loses none, and leaves none running."""

import itertools
import threading

import numpy as np
import pytest

from convexrelu.kernels.threads import Workers

pytestmark = pytest.mark.skipif(Workers(2).threads < 2, reason="needs two cores")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_results_come_in_the_order_of_the_tasks(n_jobs):
    assert Workers(n_jobs).share(lambda k: k * k, range(500)) == [k * k for k in range(500)]


def test_two_tasks_run_at_once_with_the_callers_error_state():
    meeting = threading.Barrier(2, timeout=60)
    with np.errstate(divide="ignore"):
        results = Workers(2).share(lambda _: (meeting.wait(), np.geterr()["divide"]), "ab")
    assert sorted(results) == [(0, "ignore"), (1, "ignore")]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_stopping_returns_exactly_the_tasks_that_ran(n_jobs):
    ran, looks = [], itertools.count()
    results = Workers(n_jobs).share(lambda k: ran.append(k) or k, range(100), lambda: next(looks) >= 7)
    assert results == sorted(ran) == list(range(7))


@pytest.mark.parametrize("on_main_thread", [False, True])
def test_an_error_on_either_thread_reaches_the_caller(on_main_thread):
    meeting = threading.Barrier(2, timeout=60)

    def run(_):
        meeting.wait()
        if (threading.current_thread() is threading.main_thread()) == on_main_thread:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Workers(2).share(run, "ab")
