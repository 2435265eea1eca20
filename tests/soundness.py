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
from convexrelu.checker.polar import direct_bound, proven_polar
from convexrelu.checker.rounding import Failure
from convexrelu.kernels.budget import Budget
from convexrelu.search.boxes.path import CENTRE
from convexrelu.search.choice import make_search
from convexrelu.search.presolve import presolve
from convexrelu.search.subsets import rows_of
from convexrelu.search.sweep import Sweep

SEARCHES = ("boxes", "cancellation")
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


def search_records(problem, dual, name, claim, coarseness=0.0, work=3e7, task_work=None):
    """The records with which that search proves the claim; None if it does not.

    A small `task_work` makes the search hand its nodes back, and take them up again, all the time.
    """
    presolved, budget = presolve(rows_of(problem, dual), coarseness), Budget(work, n_jobs=1)
    threshold, (n, p) = presolved.threshold(claim), presolved.rows.Z.shape
    if not (n and threshold > 1e-100) or (name == "boxes" and p > 16):
        return None
    with np.errstate(all="ignore"):
        search = make_search(name, presolved, threshold)
        search.task_work = task_work or search.task_work
        list(search.prepare(threshold, budget, work))
        sweep, records = Sweep(search, threshold, logs=True), []
        while not sweep.over and sweep.work < work:
            records += sweep.wave(work, budget)
    header = {"search": name, "into": presolved.into, "basis": presolved.basis, "threshold": threshold}
    return [header | search.header, *records] if sweep.done else None


def checked_polar(problem, dual, records):
    """What the checker proves from those records; infinite if it refuses them."""
    try:
        with np.errstate(all="ignore"):
            return proven_polar(problem.instance, problem.free_terms, dual[:, None], iter(records))
    except Failure:
        return math.inf


def audit(seed):
    """Counts of (search, outcome).

    The outcome is "false" for a proven P below the true polar value, and "refused" for a search's proof that
    the checker does not accept. Each proof is also offered to the checker for a threshold below the truth.
    """
    problem, dual = make_problem(seed)
    truth = exact_polar_squared(problem.distinct.X, dual, problem.settings.free_biases)
    counts = Counter()
    counts["direct", "false" if Fraction(direct_bound(rows_of(problem, dual))) ** 2 < truth else "true"] += 1
    for search in SEARCHES if truth else ():
        for factor in FACTORS:
            claim = math.sqrt(truth) * factor
            coarseness = claim * (1e-7, 1e-13, 1e-2)[seed // len(KINDS) % 3]
            records = search_records(
                problem, dual, search, claim, coarseness, task_work=None if seed % 4 else 5000
            )
            if records is None:
                continue
            outcome = f"proved {factor!r}" if checked_polar(problem, dual, records) <= claim else "refused"
            counts[search, "false" if Fraction(claim) ** 2 < truth else outcome] += 1
            records[0]["threshold"] *= (1 - 1e-14) / factor
            if (lowered := checked_polar(problem, dual, records)) < math.inf and Fraction(
                lowered
            ) ** 2 < truth:
                counts["checker", "false"] += 1
        counts[search, "problems"] += 1
    return counts


def closes_a_box(seed, factor):
    """Whether the box search closes a box at `factor` times the best score at its ends.

    Near a peak the boxes shrink until float32 errs by too little to matter. This box is on a slope, so its
    bound is tight at one end while its terms are still large. Without `EPS32`, factors below 1 close it.
    """
    rng = np.random.default_rng(seed)
    X, dual = rng.normal(size=(4, 1)), rng.random(4)
    presolved = presolve(rows_of(Problem(X, dual, 1.0), dual), 0.0)
    search, rows = make_search("boxes", presolved, 1.0), presolved.rows
    node, half = search.roots[:1].copy(), 2.0 ** -rng.integers(8, 13)
    node[0, CENTRE:] = 1, (middle := rng.integers(-7, 8) / 8), 0, half
    basis = search.header["axes"] * search.header["scales"][:, None]
    ends = np.array([[1, middle - half], [1, middle + half]]) @ basis
    ends = np.vstack((ends, -ends)) / np.tile(np.linalg.norm(ends, axis=1), 2)[:, None]
    outcome = search.run(node, factor * (np.maximum(ends @ rows.Z.T, 0) @ rows.rho).max(), 10**6)
    return not outcome.failed and not len(outcome.left)


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    totals = Counter()
    for seed in range(first, first + count):
        counts = audit(seed)
        totals += counts
        if any(outcome in ("false", "refused") for _, outcome in counts):
            print("a fault at seed", seed, dict(counts), flush=True)
    for key in sorted(totals):
        print(*key, totals[key], sep="\t")
    sys.exit(any(outcome == "false" for _, outcome in totals))
