"""Each rule that bounds a polar value, one node at a time, against fractions."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from oracles import exact_polar_squared
from rational import exact, generators, just_below, norm, rotation, score

from convexrelu.checker.boxes import Box, BoxRule
from convexrelu.checker.cancellation import CancellationRule, Node
from convexrelu.checker.frame import make_frame
from convexrelu.checker.free_terms import free_terms
from convexrelu.checker.instance import Instance, Settings
from convexrelu.checker.leaves import Leaves
from convexrelu.checker.line import _running_sum, line_bound
from convexrelu.checker.polar import along, cone_bounds, forming_error, join_planes, proven_polar
from convexrelu.checker.presolve import Rows, scaled_rows, simplified
from convexrelu.checker.rounding import Failure
from convexrelu.checker.tree import CLOSED, Witness

NO_BASIS = np.empty((0, 0))


def plain(X, rho, constant=0.0):
    return Rows(np.array(X, dtype=float), np.array(rho, dtype=float), constant, None, 1.0, 0.0, 1.0, constant)


def passes(check, *arguments):
    try:
        with np.errstate(all="ignore"):
            check(*arguments)
    except Failure:
        return False
    return True


def closes(rule, node, values, indices=()):
    """`indices` are those of the last values."""
    indices = np.concatenate((np.zeros(len(values) - len(indices)), indices)).astype(int)
    return passes(rule.close, [Witness(CLOSED, node, indices, np.array(values, dtype=float))])


def test_rows_bound_their_reach_their_triangle_and_their_polar_value():
    for rng in generators(60):
        rows = plain(rng.random((3, 2)) * 1e-9, rng.random(3), rng.uniform(0.5, 1))
        assert (exact(rows.reach) ** 2 >= (exact(rows.Z) ** 2).sum(axis=1)).all()
        assert exact(rows.triangle_bound()) >= exact(rows.rho) @ exact(rows.reach)
        threshold, stretch, charge, unit = *rng.random(3), rng.choice([1, 2.0**-1060])
        polar = rows._replace(stretch=stretch, charge=charge, unit=unit).polar(threshold)
        assert polar >= (exact(threshold) * exact(stretch) + exact(charge)) * exact(unit)


@pytest.mark.parametrize(("X", "free_biases"), [([[1e60], [1e-300]], False), ([[1.0], [1e-17]], True)])
def test_scaling_charges_what_it_moves(X, free_biases):
    X, centre = np.array(X), np.array([0.5 * free_biases])
    rows = scaled_rows(X, np.array([0.0, 0.75]), centre, Settings(1.0, free_biases=free_biases))
    moved = (exact(X) - exact(centre)) / exact(rows.unit) - exact(rows.X)
    assert 0 < abs(moved[1, 0]) * exact(0.75) <= rows.charge
    assert not free_biases or rows.stretch >= math.hypot(1, rows.radius / rows.constant) > 1


@pytest.mark.parametrize("spread", [0, 0.1])
def test_merging_charges_what_any_score_changes(spread):
    for rng in generators(20):
        rows = plain(0.5 + spread * rng.normal(size=(4, 2)), rng.permutation([1, 1e-17, -1, 0]), 0.5)
        merged, w = simplified(rows, rng.integers(2, size=4), NO_BASIS), exact(rng.random(3))
        assert abs(score(rows.Z, rows.rho, w) - score(merged.Z, merged.rho, w)) <= merged.charge


@pytest.mark.parametrize("error", [0, 0.1])
def test_a_basis_charges_what_it_misses_and_stretches(error):
    for rng in generators(40):
        basis = rotation(rng, 2)[:1] * (1 + error)
        rows = plain(rng.normal(size=(1, 1)) * basis + error * rng.normal(size=2), [1.0], 1.0)
        turned = simplified(rows, np.arange(1), basis)
        assert norm((exact(rows.X) - exact(turned.X) @ exact(basis))[0]) <= turned.charge
        assert norm(exact(basis[0])) <= turned.stretch


def test_running_sums_are_within_their_errors():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(30, 6)) * 10.0 ** rng.integers(-30, 1, size=(30, 6))
    terms = np.hstack((terms, -terms))
    sums, errors = _running_sum(terms)
    assert (abs(np.cumsum(exact(terms), axis=1) - exact(sums)) <= exact(errors)).all()


@pytest.mark.parametrize("kind", ["plain", "ties", "far", "second differences"])
def test_the_line_bound_is_tight_but_true(kind):
    for rng in generators(60):
        n = rng.integers(1, 7)
        x, rho = rng.normal(size=n), rng.normal(size=n)
        if kind == "ties":
            x = np.round(x)
        elif kind == "far":
            x, rho = x + 1e6, rho - rho.mean()
        elif kind == "second differences":
            x, rho = x[0] + 1e-3 * np.arange(3), rho[0] * np.array([1, -2, 1])
        truth, bound = exact_polar_squared(x, rho), line_bound(plain(x[:, None], rho, 1.0))
        assert truth <= exact(bound) ** 2
        assert bound <= math.sqrt(truth) * (1 + 1e-6) + 1e-25


@pytest.mark.parametrize("others", [0, 2])
def test_the_line_bound_covers_what_even_a_compensated_sum_loses(others):
    """The copies of x = 1 sum to 1 + 1e-9. Alone they peak inside a cone, and with the others at an edge."""
    x = np.array([1.0, 1, 1, 1, 1, 1, 0, -1][: 6 + others])
    rho = np.array([1e30, 1e8, 1e-9, -1e8, -1e30, 1, -2, 1][: len(x)])
    assert exact(line_bound(plain(x[:, None], rho, 1.0))) ** 2 >= exact_polar_squared(x, rho)


def framed(rng, kind, n=4, p=3):
    """Rows, ρ, axes, scales, a point v of a face, and the exact direction w there."""
    Z, rho, V, scales = rng.normal(size=(n, p)), rng.normal(size=n), rotation(rng, p), np.ones(p)
    v = np.append(1.0, rng.integers(-(2**20), 2**20, size=p - 1) / 2**20)
    if kind == "flat":  # the rows barely reach along a long axis
        Z, scales = Z - np.outer(Z @ V[-1], V[-1]), np.append(scales[1:], 2.0**45)
    elif kind == "cancelling":
        Z, rho = Z[0] + 1e-9 * Z, rho - rho.mean()
    elif kind == "skewed":
        V *= 0.99
    elif kind == "kinks":
        Z -= np.outer(Z @ V.T @ v, V.T @ v) / (v @ v)
    elif kind == "tiny":
        rho *= 1e-322
    return Z, rho, V, scales, v, exact(V).T @ (exact(scales) * exact(v))


@pytest.mark.parametrize("kind", ["plain", "flat", "cancelling", "tiny"])
def test_a_frames_samples_are_within_their_errors(kind):
    for rng in generators(20):
        Z, rho, V, scales, v, w = framed(rng, kind)
        frame, inner = make_frame(Z, rho, V, scales), exact(Z) @ w
        truth = np.append(abs(exact(rho)) * inner, exact(rho) @ inner)
        assert (abs(truth - exact(frame.samples @ v)) <= exact(frame.errors)).all()
        assert abs(truth.sum() - exact(frame.samples.sum(axis=0) @ v)) <= frame.allowance


def both_ways(Z, rho, w):
    return max(score(Z, rho, w), score(Z, rho, -w))


@pytest.mark.parametrize("kind", ["plain", "cancelling", "skewed", "kinks"])
def test_a_box_of_one_point_closes_only_above_its_score(kind):
    for rng in generators(15):
        Z, rho, V, scales, v, w = framed(rng, kind)
        sign = 1 if both_ways(Z, rho, w) > 0 else -1
        truth, box = both_ways(Z, sign * rho, w), Box(sign, 0, tuple(v), (0.0,) * 3)
        header = {"axes": V, "scales": scales}
        rule = BoxRule(plain(Z, rho), just_below(truth), header)
        assert not any(closes(rule, box, [-slack, 0, 0]) for slack in 10.0 ** np.arange(-18, 0, 1.5))
        assert closes(BoxRule(plain(Z, rho), 1.1 * truth + 1e-11, header), box, [-0.01, 0, 0])


def test_a_wide_box_closes_only_above_the_scores_in_it():
    closed = 0
    for rng in generators(40):
        Z, rho, V, scales, v, _ = framed(rng, "plain", n=3, p=2)
        half, scales[1], rho[1:] = 2.0 ** -rng.integers(1, 5), rng.uniform(1, 3), abs(rho[1:])
        points = [np.array([1, v[1] + half * step]) for step in np.arange(-4, 5) / 4]
        truth = max(both_ways(Z, rho, exact(V).T @ (exact(scales) * exact(point))) for point in points)
        box, chosen = Box(1, 0, tuple(v), (0.0, half)), rng.normal(size=rng.choice([0, 4]))
        for threshold in (just_below(truth), 1.1 * truth) if truth > 0 else ():
            rule = BoxRule(plain(Z, rho), threshold, {"axes": V, "scales": scales})
            witnesses = ([-D - 1e-9, D, *chosen] for D in (-0.01, *2.0 ** np.arange(-10, 1, 0.7)))
            found = any(closes(rule, box, values, range(len(chosen))) for values in witnesses)
            assert threshold > truth or not found
            closed += found
    assert closed > 20


def test_two_boxes_cover_their_parent_exactly_or_are_refused():
    rule = BoxRule(plain(np.eye(2), [1, 1]), 1.0, {"axes": np.eye(2), "scales": np.ones(2)})
    box = rule.roots()[0]
    assert not passes(rule.split, box, box.face)
    while passes(rule.split, box, 1):
        (centre, half), children = exact(box[2:])[:, 1], rule.split(box, 1)
        assert [list(exact(child[2:])[:, 1]) for child in children] == [
            [centre + side * half / 2, half / 2] for side in (-1, 1)
        ]
        box = children[1]
    assert box.half[1] == 2.0**-50


@pytest.mark.parametrize("kind", ["plain", "cancelling"])
def test_a_leaf_is_no_longer_than_the_threshold(kind):
    for rng in generators(40):
        Z, rho, V, scales, *_ = framed(rng, kind)
        t = rho * np.where(rho < 0, rng.choice([1, 1, 1, 1, 0.5, 2, -1], size=4), 1)
        truth = norm(exact(np.where(rho < 0, np.clip(t, rho, 0), t)) @ exact(Z))
        for threshold in (just_below(truth), float(truth) * (1 + 1e-14) + 1e-28):
            leaves = Leaves(Z, rho, threshold, make_frame(Z, rho, V, scales))
            assert passes(leaves.add, np.r_[0, 0, 0, :4], np.r_[0, 0, 0, t]) == (threshold > truth)


def test_a_leaf_covers_what_even_an_accurate_sum_loses():
    for rng in generators(20):
        Z, rho = np.eye(2)[[0] * 5], rng.permutation([1, 1e-20, 1e-40, -1e-20, -1])
        leaves = Leaves(Z, rho, 0.9e-40, make_frame(Z, rho, np.eye(2), np.ones(2)))
        assert not passes(leaves.add, np.zeros(2, int), Z[0])


@pytest.mark.parametrize(("kind", "width"), [("plain", 0.5), ("kinks", 0), ("kinks", 2**-20), ("tiny", 0)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_box_needs_the_leaf_of_every_neuron_in_it(kind, width, sign):
    for rng in generators(15):
        Z, rho, V, scales, v, _ = framed(rng, kind)
        half, positive = np.array([0, width, width]), sign * rho > 0
        w = exact(V).T @ (exact(v) + exact(half * rng.choice([-1, 0, 1], size=3)))
        w = max(w, -w, key=lambda each: score(Z, sign * rho, each))
        leaves = Leaves(Z, rho, 1.0, make_frame(Z, rho, V, scales))
        leaves.known = set(product([1, -1], range(16)))
        assert passes(leaves.close, sign, v, half)
        leaves.known.remove((sign, sum(1 << k for k in np.flatnonzero((exact(Z) @ w > 0)[positive]))))
        assert not passes(leaves.close, sign, v, half)


@pytest.mark.parametrize("kind", ["alone", "cancelling", "huge"])
def test_a_tight_cancellation_closes_only_above_its_score(kind):
    """Rows on one ray. The last may be negative and cancel the first, or take large terms that cancel."""
    for rng in generators(30):
        x, rho = rng.uniform(1, 2, size=2), rng.uniform(1, 2, size=2)
        b, C, places = [*(rho * x), rho @ x], [], []
        if kind == "cancelling":
            rho[1] = -rho[0] * x[0] / x[1] * (1 - 1e-9)
            b, C, places = [1, 1], [-rho[1]], [3]
        elif kind == "huge":
            C, places = [1e17, 1.0, -1e17], [5, 5, 5]
        rows = plain(np.c_[x, 0 * x], rho)
        truth = exact(rho) @ exact(x)
        for threshold in (just_below(truth), 1e4 if kind == "huge" else float(truth) * (1 + 1e-4)):
            rule = CancellationRule(rows, threshold, {})
            assert closes(rule, Node(1, (), ()), [1, *b, *C], places) == (threshold > truth)


@pytest.mark.parametrize("free_biases", [False, True])
def test_any_cancellation_bounds_the_scores_in_its_node(free_biases):
    closed = 0
    for rng in generators(60):
        rows = plain(rng.normal(size=(3, 1)), abs(rng.normal(size=3)) * [1, 1, -1], 2.0)
        rows, side = rows._replace(radius=0.5 if free_biases else None), rng.choice([1, -1])
        node = CancellationRule(rows, 1.0, {}).split(Node(1, (), ()), 0)[int(side > 0)]
        angles = np.linspace(0, 2 * np.pi, 500)
        W = np.c_[np.cos(angles), np.sin(angles)]
        W = W[(side * W @ rows.Z[0] > 1e-9) & (abs(W[:, 1]) < (0.249 if free_biases else 2))]
        w = W[(np.maximum(W @ rows.Z.T, 0) @ rows.rho).argmax()]
        truth, theta = score(rows.Z, rows.rho, exact(w)), rng.choice([1, 0.3 if free_biases else 0.9])
        for _ in range(8):
            places = rng.choice([1, 3, 5, 7, 9, 11], size=rng.integers(3))
            values = [theta, *rng.uniform(0.5, 1, size=2), *rng.normal(size=len(places)) / 2]
            assert not closes(CancellationRule(rows, just_below(truth), {}), node, values, places)
            closed += closes(CancellationRule(rows, 1.5 * truth, {}), node, values, places)
    assert closed > 20


@pytest.mark.parametrize(
    ("values", "places"),
    [
        ([2, 1, 1], []),  # θ
        ([0, 1, 1], []),
        ([1, 1], []),  # too few b
        ([1, -1, 2], []),
        ([1, 1e308, 1e308], []),
        ([1, 1, 1, 1], [4]),  # a column that is no free positive sample
        ([1, 1, 1, 1e308, 1e308], [3, 3]),
        ([1, 1, 1, math.nan], [3]),
    ],
)
def test_a_cancellation_out_of_range_closes_nothing(values, places):
    rule = CancellationRule(plain(np.eye(2), [1, -1]), 100.0, {})
    assert closes(rule, Node(1, (), ()), [1, 1, 1, 1], [3])
    assert not closes(rule, Node(1, (), ()), values, places)


@pytest.mark.parametrize("scale", [1, 1e-320])
def test_forming_a_direction_is_within_its_error(scale):
    for rng in generators(20):
        U, axes, direction = scale * rng.normal(size=(4, 3)), rotation(rng, 3), rng.uniform(-1, 1, size=2)
        for plane, v in enumerate((exact(direction) @ exact(axes[:2]), exact(direction[0]) * exact(axes[2]))):
            assert abs(exact(U) @ v - exact(along(U, axes, plane, direction))).sum() <= forming_error(U, 1.0)


def test_an_output_that_rounds_away_in_every_direction_still_counts():
    U = np.array([[1, 1e-20], [-1, 0]])
    instance = Instance(np.array([[0], [1e-40]]), U, np.ones(2), Settings(1.0))
    records = [{"axes": np.eye(2), "fan0": np.array([[1.0, 1], [-1, 1]])}, *[{"search": "direct"}] * 2]
    assert 1e-20 <= proven_polar(instance, free_terms(instance), U, iter(records)) < 1e-13


@pytest.mark.parametrize("scale", [1, 1e-320])
@pytest.mark.parametrize("angle", [1, 1e-9, math.pi - 1e-9])
def test_a_cone_bounds_the_gradient_that_its_edges_fix(scale, angle):
    for rng in generators(40):
        angles, noise = rng.uniform(0, 7) + np.array([0, angle]), rng.choice([0, 1]) * rng.random(2)
        fan, bounds = np.c_[np.cos(angles), np.sin(angles)], scale * (rng.uniform(1, 2) + noise)
        (u, v), (P, Q) = exact(fan), exact(bounds)
        truth = [norm(P * v + side * Q * u) / (u[0] * v[1] - u[1] * v[0]) for side in (-1, 1)]
        assert (exact(cone_bounds(fan, bounds)) >= truth).all()


@pytest.mark.parametrize(
    "fan",
    [
        [[1, 0]],
        [[1, 0], [1, 0]],
        [[0, 1], [1, 0]],
        [[1, 0], [0, 1], [-1, -0.1]],
        [[1, 0], [0, 0]],
        [[1, 0], [0, 2]],
        [[1, 0], [0, math.nan]],
    ],
)
def test_a_fan_must_go_half_way_round(fan):
    assert not passes(cone_bounds, np.array(fan, dtype=float), np.ones(len(fan)))


@pytest.mark.parametrize("length", [1, 0.999])
def test_planes_join_by_cauchy_and_schwarz(length):
    for rng in generators(30):
        bounds = rng.random(2)
        assert join_planes(length * np.eye(4), list(bounds)) >= norm(exact(bounds)) / Fraction(length)
    assert not passes(join_planes, np.eye(4)[[0, 1, 2, 2]], [1.0, 1.0])
