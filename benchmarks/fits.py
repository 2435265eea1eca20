"""How fits scale: real tables, the model variants, paths, many rows, and two threads.

python -m benchmarks.fits
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import convexrelu as cr

from . import tables
from .measure import best_time, header, in_turns, row, smooth, usual_lam, warm_up

UNPROVABLE = ("concrete", "diabetes")
VARIANTS = {
    "free intercept": {"intercept": "free"},
    "decayed": {"intercept": "decayed"},
    "skip": {"skip": True},
    "free biases": {"free_biases": True},
    "both": {"skip": True, "free_biases": True},
    "logistic": {"loss": "logistic"},
}


def certified(*arguments, **options):
    result = cr.fit(*arguments, **options)
    assert result.certified, result
    return result


def real_tables():
    header("Table", "Size", "λ", "Width", "No proof, s", "Certified, s", "20-point path / its slowest fit")
    for name in tables.NARROW:
        (X, y), lam = tables.scaled(name), usual_lam(name)
        quick, result = best_time(partial(cr.fit, X, y, lam, prove=False), 0.3)
        proven = "" if name in UNPROVABLE else best_time(partial(certified, X, y, lam), 0.3)[0]
        whole, path = best_time(partial(cr.fit_path, X, y, prove=False), 0.5)
        slowest = max(best_time(partial(cr.fit, X, y, each.lam, prove=False), 0.2)[0] for each in path[-3:])
        row(name, f"{len(X)} × {X.shape[1]}", lam, result.network.width, quick, proven, whole / slowest)


def variants():
    header("Certified time / the default model's", *VARIANTS)
    for name in tables.NARROW:
        (X, y), lam = tables.scaled(name), usual_lam(name)
        if X.shape[1] <= 4:
            default, ratios = best_time(partial(certified, X, y, lam), 0.3)[0], []
            for options in VARIANTS.values():
                target = y > np.median(y) if "loss" in options else y
                ratios.append(best_time(partial(certified, X, target, lam, **options), 0.3)[0] / default)
            row(name, *ratios)


def many_rows(draws=5):
    sizes = (100, 1000, 10_000, 100_000)
    header("Certified, s", *(f"n = {n:,}" for n in sizes), "Largest step")
    for d, lam in ((1, 1e-4), (2, 1e-3)):
        calls = [[partial(certified, *smooth(n, d, seed), lam) for seed in range(draws)] for n in sizes]
        means = np.mean([[best_time(call, 0.3)[0] for call in each] for each in calls], axis=1)
        row(f"d = {d}, λ = {lam:g}", *means, max(means[1:] / means[:-1]))


def threads():
    header("Fit", "One thread, s", "Two, s", "Ratio")
    X, y = tables.load("diabetes")
    first = cr.Scaling.from_data(X[:120], y[:120])
    cases = {
        "800 × 5, certified": partial(certified, *smooth(800, 5), 2e-3),
        "diabetes, first 120 rows, certified": partial(
            certified, first.transform(X[:120]), first.transform_target(y[:120]), 1e-2
        ),
        "quakes, certified": partial(certified, *tables.scaled("quakes"), 1e-3),
        "20,000 × 3, certified": partial(certified, *smooth(20_000, 3), 1e-3),
        "100,000 × 2, certified": partial(certified, *smooth(100_000, 2), 1e-3),
        "1,000,000 × 1, certified": partial(certified, *smooth(1_000_000, 1), 1e-4),
        "concrete, no proof": partial(cr.fit, *tables.scaled("concrete"), 1e-3, prove=False),
        "concrete, λ = 2e-4, no proof": partial(cr.fit, *tables.scaled("concrete"), 2e-4, prove=False),
    }
    for name, call in cases.items():
        one, two = in_turns(partial(call, n_jobs=1), partial(call, n_jobs=2))
        row(name, one, two, one / two)
    job = partial(certified, *smooth(400, 5), 2e-3, n_jobs=1)
    with ThreadPoolExecutor(2) as pool:  # what the machine itself allows
        one, two = in_turns(lambda: (job(), job()), lambda: list(pool.map(lambda _: job(), range(2))))
    row("Two independent fits", one, two, one / two)


def main():
    warm_up()
    with threadpool_limits(1):
        for part in (real_tables, variants, many_rows, threads):
            part()


if __name__ == "__main__":
    main()
