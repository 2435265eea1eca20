import pytest
from fake_time import FakeTime

from convexrelu.kernels.clock import Deadline, WorkerResult, clock, collect, paused_clock, run_on_worker


@pytest.fixture
def time(monkeypatch):
    return FakeTime(monkeypatch)


def test_the_clock_stands_still_during_pauses_that_overlap(time):
    time.now = 1
    with paused_clock():
        time.now = 3
        with paused_clock():
            time.now = 6
        assert clock() == 1
        time.now = 10
    time.now = 12
    assert clock() == 3


def test_a_deadline_shares_out_what_is_left(time):
    limited, unlimited = Deadline(10), Deadline(None)
    time.now = 4
    assert (limited.share(0.5), limited.passed()) == (3, False)
    time.now = 11
    assert limited.passed() and 0 < limited.share() < 1e-3
    assert (unlimited.share(), unlimited.passed()) == (None, False)


def test_the_longest_compilation_in_another_process_is_excluded_once(time):
    def compile_here():
        with paused_clock():
            time.now += 20
        return "here"

    local = run_on_worker(compile_here)
    assert local.after - local.before == 20
    two_threads = [WorkerResult("a", ("other", 1), 2, 7), WorkerResult("b", ("other", 1), 2, 9)]
    time.now += 10
    assert collect([local, *two_threads, WorkerResult("c", ("other", 2), 0, 4)]) == ["here", "a", "b", "c"]
    assert clock() == 10 - 7
