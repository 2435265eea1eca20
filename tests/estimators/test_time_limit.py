"""One limit covers a whole call. Here only fits take time, and each takes all that it is given."""

import numpy as np
import pytest
from fake_time import FakeTime
from samples import noisy

import convexrelu as cr
from convexrelu.estimators import curves, folds, selection, workflow
from convexrelu.kernels import clock

pytestmark = pytest.mark.filterwarnings("ignore::convexrelu.PathEndWarning")

X, Y = noisy(0, 30, 2)


class Spender(FakeTime):
    """Records each limit and spends it, with an `overhead` for preparing the data. The fit is brief."""

    def __init__(self, monkeypatch, overhead=0.0):
        super().__init__(monkeypatch)
        self.overhead, self.limits = overhead, {"final": [], "fold": [], "lambda_max": []}
        prepare = folds.prepare
        monkeypatch.setattr(
            workflow, "fit", lambda *data, **given: cr.fit(*data, **self.spend("final", given))
        )
        monkeypatch.setattr(
            folds, "prepare", lambda X, y, given, lam: prepare(X, y, self.spend("fold", given), lam=lam)
        )
        monkeypatch.setattr(
            selection,
            "lambda_max",
            lambda *data, **given: cr.lambda_max(*data, **self.spend("lambda_max", given)),
        )

    def spend(self, kind, keywords):
        self.limits[kind].append(keywords["time_limit"])
        self.now += keywords["time_limit"] + self.overhead
        return keywords | {"time_limit": None, "prove": False}


@pytest.mark.parametrize(
    ("estimator", "y"),
    [(cr.ConvexReLUClassifier, np.arange(30) % 3), (cr.ConvexReLURegressor, np.column_stack((Y, -Y, Y**2)))],
)
def test_several_networks_share_one_limit(estimator, y, monkeypatch):
    time = Spender(monkeypatch)
    estimator(time_limit=12).fit(X, y)
    assert time.limits["final"] == pytest.approx([4, 4, 4])


@pytest.mark.parametrize("overhead", [0.0, 0.2])
def test_cross_validation_and_the_final_fit_share_one_limit(overhead, monkeypatch):
    time = Spender(monkeypatch, overhead)
    estimator = cr.ConvexReLURegressorCV(time_limit=20).fit(X, Y)
    assert time.limits["lambda_max"] == [1]
    assert len(estimator.selection_.lams) >= 2 and estimator.selection_.n_folds == 5
    assert time.limits["final"][0] >= 10 - 2 * overhead - 1e-3
    assert time.now == pytest.approx(20 + overhead)


def test_no_fold_starts_after_the_limit_but_the_first(monkeypatch):
    time = Spender(monkeypatch, overhead=5)
    chosen = cr.cross_validate(X, Y, time_limit=1)
    assert (len(time.limits["fold"]), chosen.n_folds, len(chosen.lams)) == (1, 1, 1)


def test_a_worker_process_compiles_off_the_clock(monkeypatch):
    time = FakeTime(monkeypatch)

    def elsewhere(function, *args):
        time.now += 100
        return clock.WorkerResult(
            function(*args[:-1], args[-1] | {"time_limit": None}), ("far", 1), time.now - 100, time.now
        )

    monkeypatch.setattr(curves, "run_on_worker", elsewhere)
    chosen = cr.cross_validate(X, Y, cv=3, lams=[0.1, 0.01, 0.001], learn_scales=False, time_limit=10)
    assert (len(chosen.lams), chosen.n_folds, time.now, clock.clock()) == (3, 3, 900, 0)
