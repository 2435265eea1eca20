"""How far the proof reaches, on two threads.

python -m benchmarks.reach map        the most rows certified in 1, 10 and 60 s, by number of features
python -m benchmarks.reach bounds     what fixed time limits prove on hard tables
python -m benchmarks.reach diabetes   the full proof for all of diabetes
"""

import argparse
import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import convexrelu as cr

from . import tables
from .measure import header, row, smooth, warm_up

SECONDS = (1, 10, 60)
FEATURES = (2, 4, 6, 8, 10, 100)
SIZES = (50, 100, 150, 300, 1000, 3000, 10_000, 30_000, 100_000)


def scaled(X, y):
    scaling = cr.Scaling.from_data(X, y)
    return scaling.transform(X), scaling.transform_target(y)


def timed_fit(X, y, lam, **options):
    began = time.perf_counter()
    result = cr.fit(X, y, lam, n_jobs=2, **options)
    return result, time.perf_counter() - began


def reach_map():
    """Sizes are tried in order until one is not certified within the longest time."""
    header("Features", *(f"Rows in {seconds} s" for seconds in SECONDS))
    for d in FEATURES:
        times = {}
        for n in SIZES:
            result, seconds = timed_fit(*smooth(n, d), 1e-2, effort=max(SECONDS) * 2 / 30)
            if not result.certified or seconds > max(SECONDS):
                break
            times[n] = seconds
        row(d, *(f"{max((n for n in times if times[n] <= limit), default=0):,}" for limit in SECONDS))


def report(cases):
    header("Table", "Size", "λ", "Limit, s", "Seconds", "Bound / objective", "Certified", "Search")
    for name, (X, y), lam, limit in cases:
        result, seconds = timed_fit(X, y, lam, time_limit=limit)
        share, size = f"{result.lower_bound / result.objective:.1%}", f"{len(X)} × {X.shape[1]}"
        row(name, size, lam, limit or "default", seconds, share, result.certified, result.certificate.search)


def bounds():
    X, y = tables.load("diabetes")
    noise = np.random.default_rng(0).normal(size=(100, 101))
    report(
        [
            ("mtcars", tables.scaled("mtcars"), 1e-2, 60),
            ("diabetes, first rows", scaled(X[:120], y[:120]), 1e-2, 60),
            ("Gaussian noise", scaled(noise[:, 1:], noise[:, 0]), 1e-2, 60),
            ("diabetes", scaled(X, y), 1e-2, None),
            ("diabetes", scaled(X, y), 1e-2, 50),
            ("concrete", tables.scaled("concrete"), 1e-3, 50),
        ]
    )


def diabetes():
    report([("diabetes", tables.scaled("diabetes"), 1e-2, 600)])


if __name__ == "__main__":
    parts = {"map": reach_map, "bounds": bounds, "diabetes": diabetes}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    warm_up()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=cr.UncertifiedWarning):
        parts[parser.parse_args().part]()
