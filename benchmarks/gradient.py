"""How much sooner do we pass the best objective that gradient training reaches? One thread.

python -m benchmarks.gradient narrow [TABLE ...]    SGD, Adam and L-BFGS, as `compare` runs them
python -m benchmarks.gradient wide [TABLE ...]      float32 L-BFGS and minibatch Adam, for 10 s
python -m benchmarks.gradient classes [TABLE ...]   the same, for ten classes
"""

import argparse
import math
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import convexrelu as cr

from . import tables
from .measure import header, row, usual_lam, warm_up
from .rivals import WIDTH, best_rival

SECONDS = 10
WIDE = {
    "digits": (1e-2, 1e-3),
    "mnist": (1e-2, 1e-3),
    **dict.fromkeys(("college", "teams", "ames", "chicago", "cells"), (1e-3, 1e-4)),
}


def seconds_to(curve, objective):
    """When a curve first gets there. The last millionth is forgiven, so nobody pays for polishing digits."""
    return min(curve[curve[:, 1] <= objective * (1 + 1e-6), 0], default=math.inf)


def report(name, X, lam, rival, theirs, ours):
    """Print the row for two curves of (seconds, objective), and return the rival's time over ours."""
    best = theirs[:, 1].min()
    times = [seconds_to(curve, best) for curve in (theirs, ours)]
    size, excess = f"{len(X):,} × {X.shape[1]}", f"{best / ours[:, 1].min() - 1:.3%}"
    row(name, size, lam, rival, f"{best:.6g}", excess, *times, times[0] / times[1])
    return times[0] / times[1]


def narrow(names):
    for name in names or tables.NARROW:
        (X, y), lam = tables.scaled(name), usual_lam(name)
        curves = cr.compare(X, y, lam, widths=WIDTH, seeds=1, steps=3000, prove=False).curves
        ours, rivals = curves[curves["optimizer"] == "convex"], curves[curves["optimizer"] != "convex"]
        rival = rivals.loc[rivals["objective"].idxmin(), "optimizer"]
        yield report(
            name, X, lam, rival, *(side[["seconds", "objective"]].to_numpy() for side in (rivals, ours))
        )


def race(name, X, y, lam, **settings):
    """Our clock starts at the call, so it counts validation and set-up. The rival's counts only its steps."""
    cr.fit(X, y, lam, prove=False, effort=0.005, **settings)
    rival, theirs = best_rival(cr.Problem(X, y, lam, **settings), SECONDS)
    result = cr.fit(X, y, lam, prove=False, time_limit=SECONDS, n_jobs=1, **settings)
    return report(name, X, lam, rival, theirs, np.array([point[:2] for point in result.history]))


def wide(names):
    for name in names or WIDE:
        for lam in WIDE.get(name, (1e-3, 1e-4)):
            yield race(name, *tables.scaled(name), lam)


def classes(names):
    for name in names or ("digits", "mnist"):
        yield race(name, *tables.images(name), 1e-3, loss="softmax")


def main():
    parts = {"narrow": narrow, "wide": wide, "classes": classes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("names", nargs="*", metavar="TABLE")
    arguments = parser.parse_args()
    warm_up()
    header("Table", "Size", "λ", "Best rival", "Its objective", "Above ours", "Its seconds", "Ours", "Ratio")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        ratios = list(parts[arguments.part](arguments.names))
    print(f"\nGeometric mean {np.prod(ratios) ** (1 / len(ratios)):.1f}, least {min(ratios):.1f}.")


if __name__ == "__main__":
    main()
