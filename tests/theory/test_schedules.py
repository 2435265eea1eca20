import math

import pytest

from convexrelu import Schedule


def test_lipschitz_functions_of_one_variable_have_the_classical_exponents():
    schedule = Schedule(1, smoothness=1)
    assert schedule.rate_exponent == pytest.approx(-2 / 3)
    assert schedule.width(1001) == 11
    assert schedule.max_norm(1000, constant=2) == pytest.approx(20)
    assert schedule.lam(1000) == pytest.approx(math.log(1000) / 1000)


def test_the_variation_space_in_one_variable_has_the_rate_of_adaptive_splines():
    schedule = Schedule(1)
    assert schedule.rate_exponent == pytest.approx(-4 / 5)
    assert schedule.max_norm(10**6, constant=3) == 3
    assert schedule.lam(10**5) == pytest.approx(1e-4 * math.log(10**5))


@pytest.mark.parametrize(("d", "smoothness"), [(1, 0.5), (2, 1), (5, 3.5), (2, None), (7, None)])
def test_the_norm_bound_makes_the_local_complexity_as_large_as_the_rate(d, smoothness):
    # δ² = δ^(3/(d+3)) M^(d/(d+3)) / √n, in exponents of n.
    schedule = Schedule(d, smoothness)
    radius = schedule.rate_exponent / 2
    assert 2 * radius == pytest.approx((3 * radius + d * schedule.max_norm_exponent) / (d + 3) - 1 / 2)


def test_smoothness_past_the_theory_is_refused():
    with pytest.raises(ValueError, match="variation space"):
        Schedule(1, smoothness=2)
