import subprocess
import sys
from dataclasses import replace

import joblib
import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold

import convexrelu as cr
from convexrelu.estimators import folds
from convexrelu.estimators.workflow import fit_scaled


def wave(n=60, noise_columns=0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 10, (n, 1 + noise_columns))
    return X, 50 + 20 * np.sin(X[:, 0]) + rng.normal(0, 4, n)


def in_unit_ball(X, train, weights):
    centre = np.average(X[train], axis=0, weights=weights)
    standard = (X - centre) / np.sqrt(np.average((X[train] - centre) ** 2, axis=0, weights=weights))
    return standard / np.linalg.norm(standard[train], axis=1).max()


@pytest.fixture
def spied_fits(monkeypatch):
    """Every fit that a fold makes."""
    made, real = [], folds.solve

    def spy(*arguments):
        made.append(real(*arguments))
        return made[-1]

    monkeypatch.setattr(folds, "solve", spy)
    return made


@pytest.mark.parametrize("free_terms", [{}, {"intercept": "free"}, {"skip": True, "free_biases": True}])
def test_error_is_the_weighted_held_out_error_of_exact_fits_in_the_targets_units(free_terms):
    X, y = wave()
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    splitter, predicted = KFold(3, shuffle=True, random_state=0), np.empty(len(y))
    for train, test in splitter.split(X):
        rows, mean = in_unit_ball(X, train, weights[train]), np.average(y[train], weights=weights[train])
        spread = np.sqrt(np.average((y[train] - mean) ** 2, weights=weights[train]))
        fit = cr.fit(
            rows[train], (y[train] - mean) / spread, 1e-3, sample_weight=weights[train], **free_terms
        )
        predicted[test] = mean + spread * fit.network.predict(rows[test])
    selection = cr.cross_validate(X, y, cv=splitter, lams=[1e-3], sample_weight=weights, **free_terms)
    assert selection.held_out_error == pytest.approx(np.average((predicted - y) ** 2, weights=weights), 0.03)


def test_error_of_a_classifier_is_its_held_out_log_loss():
    X, y = wave()
    labels, splitter, scores = y > 50, KFold(3, shuffle=True, random_state=0), np.empty(len(y))
    for train, test in splitter.split(X):
        rows = in_unit_ball(X, train, None)
        scores[test] = cr.fit(rows[train], labels[train], 3e-3, loss="logistic").network.predict(rows[test])
    selection = cr.cross_validate(X, labels, cv=splitter, lams=[3e-3], loss="logistic")
    assert selection.held_out_error == pytest.approx(log_loss(labels, 1 / (1 + np.exp(-scores))), 0.03)


def test_the_path_falls_in_half_decades_and_stops_after_a_clear_rise():
    selection = cr.cross_validate(*wave(100))
    assert np.allclose(np.diff(np.log10(selection.lams)), -0.5)
    assert len(selection.lams) < 15
    assert selection.errors[-1] > 1.1 * selection.held_out_error
    assert selection.lam == selection.lams[selection.errors.argmin()]
    assert selection.held_out_error < 2 * 4**2


@pytest.mark.filterwarnings("ignore::convexrelu.PathEndWarning")
def test_a_cycle_beyond_a_long_plateau_is_found():
    x = np.linspace(0, 1, 400)
    y = 30 * x + np.sin(40 * np.pi * x) + np.random.default_rng(0).normal(0, 0.1, 400)
    selection = cr.cross_validate(x, y)
    assert (np.abs(selection.errors / 0.51 - 1) < 0.1).sum() >= 3  # the trend alone leaves 0.51
    assert selection.held_out_error < 0.1


@pytest.mark.filterwarnings("error::convexrelu.PathEndWarning")
def test_a_level_error_ends_the_path_once_the_fits_are_wide(spied_fits):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 3))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + rng.normal(0, 0.2, 2000)
    selection = cr.cross_validate(X, y, cv=[(np.arange(1500), np.arange(1500, 2000))], learn_scales=False)
    assert selection.errors[-1] < 1.1 * selection.held_out_error < 1.25 * 0.2**2
    assert sum(fit.network.width > 150 for fit in spied_fits) <= 1


def test_the_units_of_several_targets_do_not_change_the_choice():
    X, y = wave(40)
    Y, lams = np.column_stack((y, X[:, 0] ** 2)), [1e-2, 1e-4, 1e-6]
    plain, stretched = (cr.cross_validate(X, Y * units, cv=2, lams=lams) for units in ([1, 1], [1, 1024]))
    assert stretched.errors == pytest.approx(plain.errors)


def test_learned_scales_rescue_a_table_with_irrelevant_columns():
    X, y = wave(100, noise_columns=3)
    learned, plain = cr.cross_validate(X, y), cr.cross_validate(X, y, learn_scales=False)
    assert plain.column_scales is None
    assert learned.column_scales[0] == 1
    assert learned.column_scales[1:].max() < 0.05
    assert learned.held_out_error < 1.3 * cr.cross_validate(X[:, :1], y).held_out_error < plain.held_out_error


def test_learned_scales_are_dropped_when_they_do_not_help():
    x, y = wave()
    assert cr.cross_validate(np.hstack((x, np.ones_like(x))), y).column_scales is None


def test_held_out_rows_reach_neither_the_scaling_nor_the_learned_scales(spied_fits):
    X, y = wave(noise_columns=1)
    split = [(np.arange(40), np.arange(40, 60))]
    cr.cross_validate(X, y, cv=split, lams=[1e-3])
    before = [fit.problem for fit in spied_fits]
    spied_fits.clear()
    X[40:] *= 3
    y[40:] += 100
    cr.cross_validate(X, y, cv=split, lams=[1e-3])
    assert not np.allclose(before[0].X, before[1].X)  # the second fit has learned scales
    for old, new in zip(before[:2], spied_fits[:2], strict=True):
        assert np.array_equal(old.X, new.problem.X)
        assert np.array_equal(old.y, new.problem.y)


def test_folds_partition_the_weighted_rows_and_share_out_each_class():
    labels, weights = np.arange(40) < 6, np.arange(40) != 0
    problem = cr.Problem(np.arange(40), labels, 1.0, loss="logistic", sample_weight=weights)
    splits = folds.split_rows(problem, 5, None, seed=0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(1, 40))
    for train, test in splits:
        assert labels[test].sum() == 1
        assert sorted([*train, *test]) == list(range(1, 40))
    assert not np.array_equal(splits[0][1], folds.split_rows(problem, 5, None, seed=1)[0][1])


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_a_group_is_never_on_both_sides(cv):
    groups = np.array(list("abcdef") * 10)
    splits = folds.split_rows(cr.Problem(*wave(), 1.0), cv, groups, seed=0)
    assert len(splits) == 3
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in splits)


@pytest.mark.parametrize("cv", [5, None])
def test_a_count_gives_scikit_learns_shuffled_folds(cv):
    X, y = wave()
    ours = folds.split_rows(cr.Problem(X, y, 1.0), cv, None, seed=3)
    theirs = KFold(5, shuffle=True, random_state=3).split(X)
    assert [test.tolist() for _, test in ours] == [test.tolist() for _, test in theirs]


def test_groups_of_a_classifier_stay_whole_and_give_no_more_folds_than_groups():
    groups, labels = np.repeat(list("abc"), 8), np.arange(24) % 2
    splits = folds.split_rows(cr.Problem(np.arange(24), labels, 1.0, loss="logistic"), 5, groups, 2**40)
    assert sorted("".join(groups[test]) for _, test in splits) == ["a" * 8, "b" * 8, "c" * 8]


@pytest.mark.parametrize(("lams", "end"), [([0.1, 0.01], "smallest"), ([1e-6, 1e-8], "largest")])
def test_a_choice_at_an_end_of_the_path_warns(lams, end):
    with pytest.warns(cr.PathEndWarning, match=end):
        cr.cross_validate(*wave(), lams=lams)


def test_a_constant_target_and_fewer_rows_than_folds_are_answered():
    result = fit_scaled([1, 2, 3], [7, 7, 7])
    assert (result.selection.n_folds, result.selection.held_out_error) == (3, 0)
    assert result.fit.certified


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cv": 1}, "cv must be at least 2"),
        ({"cv": "five"}, "cv must be an integer"),
        ({"lams": []}, "at least one value"),
        ({"lams": [1.0, -1.0]}, "lams must be positive"),
        ({"groups": [1, 2]}, "one label per row"),
        ({"groups": [1] * 60}, "give lam"),
        ({"lam": 1e-3, "max_norm": 1.0}, "only one of"),
        ({"column_scales": [1, 1]}, "column_scales must have one value per feature"),
        ({"column_scales": [-1]}, "column_scales must not be negative"),
        ({"column_scales": [1], "scale": False}, "need scale=True"),
        ({"patterns": np.ones((1, 60))}, "does not take patterns"),
        ({"lam": 1e-3, "cv": 3}, "unknown option 'cv'"),
    ],
)
def test_bad_options_are_named(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_scaled(*wave(), **keywords)


@pytest.mark.parametrize(
    ("labels", "keywords", "name"),
    [
        ([0] * 9 + [1], {"loss": "logistic"}, "class 1"),
        ([-1] + [1] * 9, {"loss": "hinge"}, "the negative class"),
        ([0] * 5 + [1] * 4 + [2], {"loss": "softmax", "classes": ["a", "b", "rare"]}, "class 'rare'"),
    ],
)
def test_a_class_too_small_for_the_folds_is_named(labels, keywords, name):
    with pytest.raises(ValueError, match=rf"{name} is too small.* 1 row"):
        cr.cross_validate(np.arange(10), labels, **keywords)


@pytest.mark.parametrize(
    ("keywords", "targets", "losses"),
    [
        ({}, lambda y: np.column_stack((y, y**2)), lambda f, y: ((f - y) ** 2).mean(axis=1)),
        ({"bias": False}, lambda y: y, lambda f, y: (f - y) ** 2),
        ({"max_inputs": 1}, lambda y: y, lambda f, y: (f - y) ** 2),
        ({"loss": "hinge"}, np.sign, lambda f, y: np.maximum(1 - y * f, 0)),
        ({"loss": "squared_hinge"}, np.sign, lambda f, y: np.maximum(1 - y * f, 0) ** 2),
        (
            {"loss": "softmax"},
            lambda y: np.digitize(y, [-0.3, 0.3]),
            lambda f, y: np.log(np.exp(f).sum(axis=1)) - f[np.arange(len(y)), y],
        ),
    ],
    ids=["outputs", "no bias", "max_inputs", "hinge", "squared_hinge", "softmax"],
)
def test_each_problem_is_scored_by_its_own_loss_on_held_out_rows(keywords, targets, losses):
    X = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    y, train, test = targets(np.abs(X[:, 0] + X[:, 1] - 0.5) - 0.8), np.arange(40), np.arange(40, 60)
    exact = cr.fit(X[train], y[train], 0.01, prove=False, **keywords).network.predict(X[test])
    selection = cr.cross_validate(X, y, scale=False, cv=[(train, test)], lams=[0.01], tol=1e-2, **keywords)
    assert selection.held_out_error == pytest.approx(losses(exact, y[test]).mean(), 0.15)


@pytest.mark.filterwarnings("ignore::convexrelu.PathEndWarning")
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "softmax"])
def test_a_classifiers_whole_search_drops_an_irrelevant_column(loss):
    X = np.random.default_rng(0).uniform(-1, 1, (48, 2))
    labels = np.digitize(np.abs(X[:, 0]), [0.33, 0.67] if loss == "softmax" else [0.5])
    selection = cr.cross_validate(X, labels, cv=2, loss=loss, effort=0.1)
    assert selection.column_scales[1] < 0.1
    assert selection.held_out_error < selection.errors[0] / 2


def test_the_one_standard_error_rule_takes_the_largest_lam_that_is_about_as_good():
    lams = np.geomspace(1e-2, 1e-5, 13)
    least, simple = (cr.cross_validate(*wave(), lams=lams, one_standard_error=rule) for rule in (False, True))
    close = least.errors <= least.held_out_error + least.standard_errors[least.errors.argmin()]
    assert simple.lam == least.lams[close].max() > least.lam
    assert simple.held_out_error == least.errors[close][0]


def test_given_column_scales_are_used_in_every_fold_and_kept():
    X, y = wave(noise_columns=1)
    fit, _, selection = fit_scaled(X, y, column_scales=[1, 0])
    assert selection.column_scales.tolist() == [1, 0]
    assert not fit.problem.X[:, 1].any()
    assert selection.held_out_error == pytest.approx(cr.cross_validate(X[:, :1], y).held_out_error, 0.1)


def test_only_the_final_fit_is_proven_and_it_has_the_chosen_lam_and_scales(spied_fits):
    X, y = wave(noise_columns=1)
    fit, _, selection = fit_scaled(X, y)
    assert {made.certificate.search for made in spied_fits} == {"none"}
    assert fit.certified
    assert fit.lam == selection.lam
    spreads = fit.problem.X.std(axis=0)
    assert spreads / spreads.max() == pytest.approx(selection.column_scales)


def test_ctrl_c_in_a_fold_ends_the_search_and_keeps_the_best_lam_so_far(monkeypatch):
    made, real = [], folds.solve

    def interrupted_at_the_third_lam(*arguments):
        made.append(real(*arguments))
        return replace(made[-1], status=cr.Status.INTERRUPTED) if len(made) == 12 else made[-1]

    monkeypatch.setattr(folds, "solve", interrupted_at_the_third_lam)
    with pytest.warns(cr.UncertifiedWarning, match="Cross-validation was interrupted"):
        fit, _, selection = fit_scaled(*wave(noise_columns=1))
    assert (len(made), len(selection.lams)) == (12, 2)
    assert (fit.status, fit.lam) == (cr.Status.INTERRUPTED, selection.lam)


def test_threads_and_a_dask_cluster_choose_exactly_what_one_core_does():
    from distributed import Client, LocalCluster, get_task_stream

    X, y = wave(30, noise_columns=1)
    serial, threaded = cr.cross_validate(X, y, cv=2), cr.cross_validate(X, y, cv=2, n_jobs=2)
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), get_task_stream() as stream, joblib.parallel_config(backend="dask"):
        remote = cr.cross_validate(X, y, cv=2)
    assert len(stream.data) >= len(serial.lams)
    for other in (threaded, remote):
        assert np.array_equal(other.errors, serial.errors)
        assert np.array_equal(other.column_scales, serial.column_scales)


def test_the_workflow_needs_neither_sklearn_nor_pandas():
    code = "import sys, convexrelu.estimators.workflow; print({'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_search_cut_short_by_its_time_limit_says_so_and_still_gives_a_fit():
    with pytest.warns(cr.PathEndWarning, match="time limit"):
        fit, _, selection = fit_scaled(*wave(noise_columns=1), time_limit=1e-6, prove=False)
    assert selection.lams.tolist() == [fit.lam]
