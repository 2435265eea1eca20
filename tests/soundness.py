"""Random polar problems, and what each search proves about them, against exact rational arithmetic.

The tests run a few hundred. For a long run:  python tests/soundness.py COUNT [FIRST_SEED]
"""

import math
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
from oracles import exact_polar_squared

from convexrelu import Problem
from convexrelu.kernels.budget import Budget
from convexrelu.search.design import Design
from convexrelu.search.polar import Polar
from convexrelu.search.sweep import Sweep

KINDS = ("plain", "grid", "repeated", "near", "years", "timestamps", "scaled", "collinear", "wide")
FACTORS = (0.5, 0.99, 1 - 1e-6, 1 - 1e-12, 1 - 1e-15, 1 + 1e-12, 1 + 1e-6, 1.2)


def make_rows(kind, rng):
    d = int(rng.integers(1, 5))
    n = int(rng.integers(1, (40, 18, 10, 8)[d - 1] + 1))
    X = rng.normal(size=(n, d)) * rng.choice([0.2, 1, 5])
    if kind == "grid":
        X = rng.integers(-1, 2, size=(3 * n if d < 3 else n, d)).astype(float)
    elif kind == "repeated":
        X = X[rng.integers(n, size=30 * n)]
    elif kind == "near":
        X = X[rng.integers(min(n, 3), size=n)] + 10.0 ** rng.integers(-14, -3) * rng.normal(size=(n, d))
    elif kind == "years":
        X[:, 0] = rng.integers(1990, 2025, size=n)
    elif kind == "timestamps":
        X[:, 0] = 1.7e9 + rng.integers(10 ** rng.integers(2, 8), size=n)
    elif kind == "scaled":
        X *= rng.choice([1e-8, 1, 1e8], size=d)
    elif kind == "collinear":
        X = X[:8, :2] @ rng.integers(-2, 3, size=(min(d, 2), 5))
    elif kind == "wide":
        X = rng.normal(size=(min(n, 6), rng.integers(6, 19)))
    return X


def make_problem(seed):
    """A design and a dual vector: arbitrary, or nearly orthogonal to the rows as a residual is."""
    rng = np.random.default_rng(seed)
    kind, free_biases = KINDS[seed % len(KINDS)], rng.random() < 0.25
    X = make_rows(kind, rng)
    problem = Problem(X, np.zeros(len(X)), 1.0, free_biases=free_biases)
    X = problem.distinct.X
    dual = rng.normal(size=len(X)) * 10.0 ** rng.integers(-rng.integers(4), 1, size=len(X))
    if rng.random() < 0.5:
        atoms = np.maximum(
            np.c_[X - X.mean(0), np.ones(len(X))] @ rng.normal(size=(X.shape[1] + 1, len(X) // 2)), 0
        )
        dual -= 0.999 * atoms @ np.linalg.lstsq(atoms, dual)[0]
    if free_biases:  # whole numbers, so that they can sum to exactly zero
        dual = np.round(dual * 2**30)
        dual[-1] -= dual.sum()
    return problem, dual * 2.0 ** rng.integers(-60, 60)


def proves(problem, dual, search, claim, coarseness, work=1e7, task_work=None):
    """A small `task_work` makes the search hand its nodes back, and take them up again, all the time."""
    polar = Polar(Design(problem), dual, coarseness)
    if search not in polar.usable():
        return False
    sweep = Sweep(polar.search(search, claim), polar.threshold(claim), Budget(work, n_jobs=1))
    sweep.search.task_work = task_work or sweep.search.task_work
    sweep.advance(work)
    return sweep.done


def audit(seed):
    """Counts of (search, outcome), where the outcome "false" is a proven P below the true polar value."""
    problem, dual = make_problem(seed)
    truth = exact_polar_squared(problem.distinct.X, dual, problem.settings.free_biases)
    counts = Counter()
    direct = Polar(Design(problem), dual, 0.0)
    counts[direct.direct_name, "false" if Fraction(direct.direct) ** 2 < truth else "true"] += 1
    if not truth:
        return counts
    for search in ("boxes", "pairs", "samples"):
        for factor in FACTORS:
            claim = math.sqrt(truth) * factor
            coarseness = claim * (1e-7, 1e-13, 1e-2)[seed // len(KINDS) % 3]
            if proves(problem, dual, search, claim, coarseness, task_work=5000 if seed % 4 == 0 else None):
                counts[search, "false" if Fraction(claim) ** 2 < truth else f"proved {factor!r}"] += 1
        counts[search, "problems"] += 1
    return counts


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    totals = Counter()
    for seed in range(first, first + count):
        counts = audit(seed)
        totals += counts
        if any(outcome == "false" for _, outcome in counts):
            print("false bound at seed", seed, dict(counts), flush=True)
    for key in sorted(totals):
        print(*key, totals[key], sep="\t")
    sys.exit(any(outcome == "false" for _, outcome in totals))
