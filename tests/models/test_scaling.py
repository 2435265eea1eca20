import pickle
import warnings

import numpy as np
import pytest

from convexrelu import Network, OutlierWarning, Scaling

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3)).round(1) * [1, 1e3, 1e-4] + [0, 2000, 5]
Y = RNG.normal(size=40) * 7 + 100


def bits(scaling):
    return np.hstack((scaling.center, scaling.factor, scaling.target_center, scaling.target_scale)).tobytes()


@pytest.mark.parametrize("column_scales", [None, [1.0, 0.25, 0.0]])
def test_columns_are_standardised_and_rows_fill_the_unit_ball(column_scales):
    scaling = Scaling.from_data(X, Y, column_scales=column_scales)
    expected = (X - X.mean(axis=0)) / X.std(axis=0) * (column_scales or 1)
    assert scaling.transform(X) == pytest.approx(expected / np.linalg.norm(expected, axis=1).max(), abs=1e-10)
    assert scaling.transform_target(Y) == pytest.approx((Y - Y.mean()) / Y.std())
    assert scaling.restore_target(scaling.transform_target(Y)) == pytest.approx(Y, rel=1e-15)


def test_constant_columns_and_targets_become_exactly_zero():
    rows, y = np.full((7, 2), 0.1), np.full(7, 1e9 + 0.1)
    scaling = Scaling.from_data(rows, y)
    assert not scaling.transform(rows + 5).any()
    assert not scaling.transform_target(y).any()
    assert scaling.restore_target([0.0])[0] == y[0]


@pytest.mark.parametrize("unit", [1e-200, 1e50])
def test_units_do_not_matter(unit):
    scaled = Scaling.from_data(X * unit, Y * unit).transform(X * unit)
    assert scaled == pytest.approx(Scaling.from_data(X, Y).transform(X), abs=1e-10)


def test_row_order_changes_no_bit():
    weights, order = np.random.default_rng(1).random(40), np.random.default_rng(2).permutation(40)
    assert bits(Scaling.from_data(X[order], Y[order], weights[order])) == bits(
        Scaling.from_data(X, Y, weights)
    )


def test_integer_weights_equal_repeated_rows_to_the_bit():
    counts = np.random.default_rng(1).integers(0, 4, 40)
    far = np.where(counts[:, None] > 0, X, 1e9)
    repeated = Scaling.from_data(X.repeat(counts, axis=0), Y.repeat(counts))
    assert bits(Scaling.from_data(far, Y, counts)) == bits(repeated)
    assert bits(Scaling.from_data(X, Y, 3 * counts)) == bits(repeated)


def test_labels_are_left_alone():
    scaling = Scaling.from_data(X, ["a", "b"] * 20, scale_target=False)
    assert scaling.transform_target([-1, 1]).tolist() == [-1, 1]


def test_only_an_outlying_row_warns_and_it_is_named():
    rows = X.copy()
    rows[17] *= 100
    with pytest.warns(OutlierWarning, match="row 17"):
        Scaling.from_data(rows, Y, np.arange(40) > 2)
    with warnings.catch_warnings(action="error"):
        Scaling.from_data(rows, Y, np.arange(40) != 17)


def test_a_folded_network_computes_the_same_function_in_the_users_units():
    rng, scaling = np.random.default_rng(3), Scaling.from_data(X, Y)
    network = Network(rng.normal(size=(5, 3)), rng.normal(size=5), rng.normal(size=5), 0.3, [1, -2, 3])
    expected = scaling.restore_target(network.predict(scaling.transform(X)))
    assert scaling.fold(network).predict(X) == pytest.approx(expected, rel=1e-10)
    assert np.array_equal(Scaling.identity(3).fold(network).predict(X), network.predict(X))


def test_a_scaling_stays_immutable_through_pickling():
    scaling = pickle.loads(pickle.dumps(Scaling.from_data(X, Y)))
    with pytest.raises(ValueError, match="read-only"):
        scaling.center[0] = 1


def test_the_wrong_number_of_features_is_not_broadcast():
    with pytest.raises(ValueError, match="X has 1 features, but the model takes 3"):
        Scaling.from_data(X, Y).transform(X[:, :1])


SHARES = np.random.default_rng(4).dirichlet(np.ones(7), 40)


@pytest.mark.parametrize(
    "column",
    [
        SHARES.sum(axis=1),
        -1e20 * SHARES.sum(axis=1),
        SHARES.astype(np.float32).sum(axis=1),
        np.resize([0.3, 0.1 + 0.2], 40),
        np.resize([0.999999999999999, 1, 1.00000000000001], 40),  # as a spreadsheet writes them
    ],
)
def test_a_column_that_is_constant_up_to_rounding_is_ignored(column):
    assert np.ptp(column) > 0
    rows, alone = np.column_stack((X, column)), Scaling.from_data(X, Y)
    scaled = Scaling.from_data(rows, Y).transform(rows * [1, 1, 1, 0.999])
    assert np.array_equal(scaled, np.column_stack((alone.transform(X), np.zeros(40))))


@pytest.mark.parametrize(
    ("offset", "step"), [(1.7e12, 0.1), (1e15, 1), (2.0**23, 1), (1, 1e-12), (0, 1e-300)]
)
def test_a_small_true_spread_is_kept(offset, step):
    column = offset + step * np.arange(3)
    assert Scaling.from_data(column, [0, 1, 2]).transform(column).ravel() == pytest.approx(
        [-1, 0, 1], abs=0.01
    )


def test_many_weighted_rows_with_ties_match_numpy_in_any_order():
    rng = np.random.default_rng(5)
    rows, weights = rng.normal(size=(30_000, 6)).round(1), rng.random(30_000).round(3)
    mean = np.average(rows, axis=0, weights=weights)
    standard = (rows - mean) / np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weights))
    scaling = Scaling.from_data(rows, rows[:, 0], weights)
    radius = np.linalg.norm(standard[weights > 0], axis=1).max()
    assert np.allclose(scaling.transform(rows), standard / radius, rtol=0, atol=1e-12)
    assert bits(Scaling.from_data(rows[::-1], rows[::-1, 0], weights[::-1])) == bits(scaling)
