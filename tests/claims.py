"""Random ill-conditioned problems, and all that a fit or `certify` claims of them, in exact arithmetic.

The tests run under a hundred. For a long run:  python tests/claims.py COUNT [FIRST_SEED]
"""

import math
import sys
import warnings
from collections import Counter
from fractions import Fraction

import numpy as np
from exact import ExactProblem
from samples import TERMS

import convexrelu as cr
from convexrelu.core.duals import row_dual

LOSSES = ("squared", "squared", "outputs", "logistic", "softmax", "hinge", "squared_hinge")


def exact_claims(result, X, y, lam=None, **settings):
    """The problem as the caller stated it, and the exact bound that the fit's dual vector gives."""
    exact, problem = ExactProblem(X, y, lam, **settings), result.problem
    hint = np.zeros(problem.Y.shape)
    with np.errstate(all="ignore"):
        hint[problem.order] = row_dual(problem, result.certificate.dual.reshape(-1, problem.n_outputs))
    return exact, exact.lower_bound(hint, Fraction(result.lower_bound))


def false_claims(result, exact, bound):
    """The names of the fit's claims that exact arithmetic does not confirm."""
    objective = exact.objective(result.network)
    claims = {"bound": Fraction(result.lower_bound) <= bound <= objective}
    if result.objective < math.inf:
        claims["objective"] = objective < math.inf and objective <= result.objective * (1 + 2e-8) + 1e-250
        claims["gap"] = claims["objective"] and exact.gap(objective, bound) <= result.gap * (1 + 1e-12)
    if result.certified:
        claims["certified"] = objective < math.inf and exact.gap(objective, bound) <= result.tol
    return [name for name, holds in claims.items() if not holds]


def confirm(result, X, y, lam=None, **settings):
    """Assert that the fit is certified, and rightly so for the problem stated here."""
    assert result.certified, result.advice
    assert (faults := false_claims(result, *exact_claims(result, X, y, lam, **settings))) == [], faults


def false_verdicts(judgement, exact, bound):
    objective, best = exact.objective(judgement.network), judgement.best
    claims = {"judged bound": Fraction(judgement.lower_bound) <= bound}
    if judgement.verdict == "optimal":
        claims["optimal"] = exact.gap(objective, bound) <= best.tol
    if judgement.verdict == "suboptimal":
        claims["suboptimal"] = exact.gap(objective, exact.objective(best.network)) > 0.99 * best.tol
    return false_claims(best, exact, bound) + [name for name, holds in claims.items() if not holds]


def make_case(seed):
    """X, y, the settings and the options. Each hardship comes with its own chance, so some have none."""
    rng = np.random.default_rng(seed)

    def power(low, high, chance, size=None, otherwise=1.0):
        return 10.0 ** rng.integers(low, high + 1, size) if rng.random() < chance else otherwise

    loss, settings = LOSSES[seed % len(LOSSES)], dict(TERMS[seed // len(LOSSES) % len(TERMS)])
    d = int(rng.choice([1, 1, 2, 2, 3]))
    n = int(rng.integers(3, (12, 8, 6)[d - 1] + 1))
    base = rng.normal(size=(n, d)) if rng.random() < 0.7 else rng.integers(-2, 3, (n, d)).astype(float)
    if rng.random() < 0.25:
        base[-1] = base[0] + power(-15, -6, 0.3, otherwise=0.0)
    x_scale = power(-8, 8, 0.15, d) * power(-40, 40, 0.03)
    X = (base + power(1, 13, 0.3, d, otherwise=0.0)) * x_scale

    y_scale = 1.0
    if loss in ("squared", "outputs"):
        c, y_scale = (
            1 if loss == "squared" else int(rng.integers(2, 4)),
            power(-170, 40, 0.08) * power(-8, 8, 0.3),
        )
        y = np.abs(base[:, :1]) + power(-12, 0, 0.2) * rng.normal(size=(n, c))
        y += 1.7 * power(1, 15, 0.4, otherwise=0.0) + power(1, 12, 0.2, otherwise=0.0) * base[:, -1:]
        y = y_scale * (y[:, 0] if c == 1 else y)
    else:
        settings["loss"] = loss
        y = rng.permutation(np.arange(n) % (rng.integers(2, 4) if loss == "softmax" else 2))
    if rng.random() < 0.4:
        weights = rng.random(n) * power(-25, 0, 0.4, n) * power(-300, 50, 0.2)
        weights[0] *= rng.random() < 0.7
        settings["sample_weight"] = weights
    if rng.random() < 0.2 and not settings.get("free_biases"):
        settings["bias"] = False
    if rng.random() < 0.25 and d > 1:
        settings["max_inputs"] = int(rng.integers(1, d))

    kind = rng.random() if settings.get("intercept") != "decayed" else 1.0
    if kind < 0.15 and "loss" not in settings:
        settings["max_norm"] = y_scale * 10 ** rng.uniform(-2, 2)
    elif not (kind < 0.3 and settings.get("loss", "hinge") == "hinge"):
        settings["lam"] = float(y_scale * np.max(x_scale) * 10 ** rng.uniform(-3, 0) * power(-10, 3, 0.15))
    return X, y, settings, {"tol": float(power(-10, -2, 0.3, otherwise=1e-6)), "effort": 0.005}


def rivals(result, rng):
    """Networks to judge: the fit's own, one about `tol` worse, one without neurons, and one that cancels."""
    hidden, bias, output, *free = (
        getattr(result.network, name) for name in ("hidden", "bias", "output", "intercept", "linear")
    )
    yield result.network
    yield cr.Network(hidden, bias, output * (1 + math.sqrt(result.tol) * 10 ** rng.uniform(-1, 1)), *free)
    yield result.problem.without_neurons()
    settings = result.problem.settings
    if settings.free_biases and len(bias):  # a kink far outside the rows, which the intercept makes up for
        far = 2.0 ** rng.integers(30, 60)
        yield cr.Network(
            hidden, bias + far * (bias > 0), output, free[0] - far * (bias > 0) @ output, free[1]
        )


def solve(X, y, settings, options):
    settings = dict(settings)
    if "lam" in settings:
        return cr.fit(X, y, settings.pop("lam"), **settings, **options)
    if "max_norm" in settings:
        return cr.fit_constrained(X, y, settings.pop("max_norm"), **settings, **options)
    return cr.interpolate(X, y, **settings, **options)


REFUSALS = ("separable", "only one class", "has no rows of any weight", "their targets differ")


def audit(seed):
    """Counts of outcomes. That of a claim which is not confirmed starts with "false"."""
    (X, y, settings, options), counts = make_case(seed), Counter()
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", cr.UncertifiedWarning)
        try:
            result = solve(X, y, settings, options)
        except ValueError as error:
            if any(reason in str(error) for reason in REFUSALS):
                return Counter(["refused"])
            raise
        faults = false_claims(result, *exact_claims(result, X, y, **settings))
        counts["certified" if result.certified else f"uncertified: {result.status}"] += 1
        verification = cr.verify(cr.Model.from_fit(result), X, y)
        faults += ["refutation"] * (verification.outcome == "refuted")
        counts[verification.outcome] += 1
        if "lam" in settings:
            rng = np.random.default_rng(seed)
            networks = list(rivals(result, rng))
            judgement = cr.certify(networks[rng.integers(len(networks))], X, y, **settings, **options)
            faults += false_verdicts(judgement, *exact_claims(judgement.best, X, y, **settings))
            counts[judgement.verdict] += 1
    return counts + Counter(f"false {name} at seed {seed}" for name in faults)


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    totals = sum(map(audit, range(first, first + count)), Counter())
    for key in sorted(totals):
        print(key, totals[key], sep="\t")
    sys.exit(any(key.startswith("false") for key in totals))
