"""Whatever stops a fit, and whatever runs it, the bound is true."""

import joblib
import numpy as np
import pytest
from samples import noisy

import convexrelu as cr
from convexrelu.search import anytime
from convexrelu.solver.master.newton import NewtonMaster

pytestmark = pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")

HARD = (*noisy(0, 400, 10), 2e-3)
MIDDLING = (*noisy(1, 320, 5), 4e-3)


@pytest.fixture(scope="module")
def middling():
    result = cr.fit(*MIDDLING, n_jobs=1)
    assert result.certified
    assert result.certificate.work > 2e8  # several waves of tasks
    return result


def test_more_effort_never_loosens_the_bound():
    fits = [cr.fit(*HARD, effort=effort) for effort in (0.03, 0.1, 0.3, 0.6)]
    bounds = [each.lower_bound for each in fits]
    assert bounds == sorted(bounds)
    assert 1.03 * bounds[0] < bounds[-1] < fits[-1].objective
    assert all(each.status is cr.Status.BUDGET for each in fits)
    assert cr.verify(cr.Model.from_fit(fits[-1]), *HARD[:2])


def test_a_proof_does_not_begin_again_when_its_dual_vector_cannot_be_moved(monkeypatch):
    made, make = [], anytime.make_search
    monkeypatch.setattr(anytime, "make_search", lambda *given: made.append(make(*given)) or made[-1])
    X, y = noisy(0, 1500, 40)
    result = cr.fit(X, y, 2e-3, tol=0.03, effort=0.03)
    assert result.certificate.search == "cancellation"
    assert len(made) == 1


def test_an_unfinished_proof_warns_once_with_the_gap_the_cause_and_the_cost():
    with pytest.warns(
        cr.UncertifiedWarning,
        match=r"gap is 0\.\d+.*1e-06.*budget.*solver converged, but the proof fell short",
    ) as caught:
        cr.fit(*HARD, effort=0.1)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_without_a_proof_there_is_no_warning_and_the_bound_is_still_true(middling):
    result = cr.fit(*MIDDLING, prove=False)
    assert not result.certified
    assert 0 < result.lower_bound <= middling.objective
    assert result.objective == pytest.approx(middling.objective, rel=1e-4)


@pytest.mark.parametrize(
    "limit", [{"effort": 1e-9}, {"effort": 1e-4}, {"time_limit": 1e-9}, {"time_limit": 0.02}]
)
def test_a_fit_that_is_cut_short_claims_nothing_false(middling, limit):
    result = cr.fit(*MIDDLING, **limit)
    assert not result.certified
    assert result.status is (cr.Status.BUDGET if "effort" in limit else cr.Status.TIME_LIMIT)
    assert result.lower_bound <= middling.objective
    assert result.objective < 0.9 * np.mean(MIDDLING[1] ** 2)


def test_a_time_limit_with_a_tiny_lam_does_not_claim_optimality():
    assert not cr.fit(*HARD[:2], 1e-10, time_limit=0.2).certified


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, "interrupted"), (np.linalg.LinAlgError, "failed")]
)
@pytest.mark.parametrize("calls", [0, 5])
def test_an_interrupted_or_failed_solver_leaves_its_best_network(monkeypatch, middling, error, status, calls):
    solve, countdown = NewtonMaster.solve, iter(range(calls))

    def solve_or_fail(*arguments):
        if next(countdown, None) is None:
            raise error
        solve(*arguments)

    monkeypatch.setattr(NewtonMaster, "solve", solve_or_fail)
    result = cr.fit(*MIDDLING)
    assert result.status == status
    assert (result.network.width > 0) == (calls > 0)
    assert result.lower_bound <= middling.objective < result.objective


def test_an_interrupted_proof_keeps_the_last_rung(monkeypatch):
    monkeypatch.setattr("convexrelu.fitting.incumbent._SECONDS_BETWEEN_REPORTS", 0)
    free = cr.fit(*HARD, prove=False).lower_bound
    presses = [KeyboardInterrupt]

    def press_once(progress):
        if progress.lower_bound > 3 * free and presses:
            raise presses.pop()

    result = cr.fit(*HARD, verbose=press_once, time_limit=600)
    assert result.status is cr.Status.INTERRUPTED
    assert result.lower_bound > 3 * free
    assert cr.verify(cr.Model.from_fit(result), *HARD[:2])


def test_a_failure_of_clarabel_leaves_a_network_and_says_so(monkeypatch):
    monkeypatch.setattr("convexrelu.program.cone_program.solve_with_clarabel", lambda *arguments: None)
    X, y = noisy(2, 8, 2)
    result = cr.fit(X, y, 0.01, method="enumerate", solver="clarabel")
    assert result.status is cr.Status.FAILED
    assert result.objective == pytest.approx(cr.fit(X, y, 0.01).objective, rel=1e-6)


def fingerprint(result):
    certificate = result.certificate
    return (
        result.objective,
        result.lower_bound,
        certificate.dual.tobytes(),
        certificate.polar_bound,
        certificate.work,
    )


def test_the_certificate_is_the_same_on_threads_and_on_a_dask_cluster(middling):
    distributed = pytest.importorskip("dask.distributed")
    assert fingerprint(cr.fit(*MIDDLING, n_jobs=2)) == fingerprint(middling)
    unfinished = fingerprint(cr.fit(*HARD, effort=0.3, n_jobs=1))
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        distributed.Client(cluster),
        distributed.get_task_stream() as stream,
        joblib.parallel_config(backend="dask"),
    ):
        assert fingerprint(cr.fit(*MIDDLING, n_jobs=-1)) == fingerprint(middling)
        assert fingerprint(cr.fit(*HARD, effort=0.3, n_jobs=-1)) == unfinished
    assert stream.data  # the cluster did the work
