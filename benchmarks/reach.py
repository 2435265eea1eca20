"""How far the proof reaches, on two threads.

python -m benchmarks.reach map        the most rows certified in 1, 10 and 60 s, by number of features
python -m benchmarks.reach bounds     what fixed time limits prove on hard tables
python -m benchmarks.reach wide       the same for wide tables, at λ_max/50
python -m benchmarks.reach models     several outputs, the hinge loss, and sparse neurons
python -m benchmarks.reach checker    the checker's time and the proof's size, beside the fit's time

Names after the part choose among its rows.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import convexrelu as cr

from . import tables
from .measure import best_time, header, row, smooth, spiral, warm_up

SECONDS = (1, 10, 60)
FEATURES = (2, 4, 6, 8, 10, 20, 30, 100)
SIZES = (50, 100, 150, 300, 1000, 3000, 10_000, 30_000, 100_000)


def scaled(X, y):
    scaling = cr.Scaling.from_data(X, y)
    return scaling.transform(X), scaling.transform_target(y)


def timed_fit(X, y, lam, **options):
    began = time.perf_counter()
    result = cr.fit(X, y, lam, n_jobs=2, **options)
    return result, time.perf_counter() - began


def reach_map(names):
    """Sizes are tried in order until one is not certified within the longest time."""
    header("Features", *(f"Rows in {seconds} s" for seconds in SECONDS))
    for d in map(int, names or FEATURES):
        times = {}
        for n in SIZES:
            result, seconds = timed_fit(*smooth(n, d), 1e-2, time_limit=max(SECONDS))
            if not result.certified or seconds > max(SECONDS):
                break
            times[n] = seconds
        row(d, *(f"{max((n for n in times if times[n] <= limit), default=0):,}" for limit in SECONDS))


def report(cases, names):
    """Each case is a name, the data, λ (None for λ_max/50), the time limit, and any other options."""
    header("Table", "Size", "λ", "Limit, s", "Seconds", "Bound / objective", "Search")
    for name, (X, y), lam, limit, *options in cases:
        if not names or name.split(",")[0] in names:
            options = dict(*options)
            lam = lam or cr.lambda_max(X, y, **options) / 50
            result, seconds = timed_fit(X, y, lam, time_limit=limit, **options)
            share = "certified" if result.certified else f"{result.lower_bound / result.objective:.2%}"
            size = f"{len(X):,} × {X.shape[1]}"
            row(name, size, lam, limit or "default", seconds, share, result.certificate.search)


def bounds(names):
    cancer, labels = tables.scaled("cancer")
    cases = [
        ("diabetes", tables.scaled("diabetes"), 1e-2, None),
        ("cancer", (cancer, labels), 5e-3, None),
        ("cancer, logistic", (cancer, labels > 0), 5e-3, None, {"loss": "logistic"}),
        ("concrete", tables.scaled("concrete"), 1e-3, 50),
        ("digits", tables.scaled("digits"), 1e-2, 20),
        ("mnist", tables.scaled("mnist"), 1e-2, 120),
        ("smooth", smooth(100_000, 20), 1e-2, 60),
    ]
    report(cases, names)


def wide(names):
    limits = dict.fromkeys(("hitters", "hprice", "engin", "meap", "mroz", "college"), 45)
    limits |= dict.fromkeys(("ames", "cells", "teams", "loans"), 30)
    report(((name, tables.scaled(name), None, limit) for name, limit in limits.items()), names)


def models(names):
    from sklearn.datasets import load_iris

    (flowers, species), softmax = load_iris(return_X_y=True), {"loss": "softmax"}
    X, y = tables.load("ames")
    chosen = (
        cr.cross_validate(X, y, max_inputs=2, learn_scales=False, n_jobs=2).lam
        if not names or "ames" in names
        else 1
    )
    cases = [
        ("spiral, three classes", spiral(150, 3), 1e-3, None, softmax),
        ("spiral, hinge", spiral(200, 2), 1e-3, None, {"loss": "hinge"}),
        ("iris", (scaled(flowers, species)[0], species), 1e-2, None, softmax),
        ("digits, ten classes", tables.images("digits"), 1e-3, 30, softmax),
        ("mnist, ten classes", tables.images("mnist"), 1e-3, 30, softmax),
        ("ames, max_inputs=2", scaled(X, y), chosen, 60, {"max_inputs": 2}),
        ("smooth, max_inputs=2", smooth(50_000, 10), 1e-3, 120, {"max_inputs": 2}),
        ("smooth, max_inputs=1", smooth(100_000, 100), 1e-3, 60, {"max_inputs": 1}),
    ]
    report(cases, names)


def checker(names):
    header("Table", "λ", "Search", "Fit, s", "Search again, s", "Checked, s", "Written too, s", "Proof, MB")
    lams = {"co2": 1e-5, "airquality": 1e-3, "quakes": 1e-3, "cancer": 5e-3, "diabetes": 1e-2}
    with tempfile.TemporaryDirectory() as folder:
        for name in names or lams:
            (X, y), proof = tables.scaled(name), Path(folder) / "proof.zip"
            result, seconds = timed_fit(X, y, lams[name])
            checks = [
                best_time(partial(cr.verify, cr.Model.from_fit(result), X, y, n_jobs=2, **options), 0)
                for options in ({"quick": True}, {}, {"proof": proof})
            ]
            assert all(outcome for _, outcome in checks)
            times = (took for took, _ in checks)
            row(name, lams[name], result.certificate.search, seconds, *times, proof.stat().st_size / 1e6)


if __name__ == "__main__":
    parts = {"map": reach_map, "bounds": bounds, "wide": wide, "models": models, "checker": checker}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    warm_up()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        parts[arguments.part](arguments.names)
