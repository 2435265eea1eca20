"""How much sooner does the convex solver pass the best objective that SGD, Adam or L-BFGS reaches?

python -m benchmarks.gradient [--steps N] [TABLE ...]
"""

import argparse
import math

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import convexrelu as cr

from . import tables
from .measure import usual_lam

WIDTH = 200


def seconds_to(curves: pd.DataFrame, objective: float) -> float:
    """When a curve first gets there. The last millionth is forgiven, so nobody pays for polishing digits."""
    return min(curves.loc[curves["objective"] <= objective * (1 + 1e-6), "seconds"], default=math.inf)


def race(name: str, steps: int) -> float:
    """Print the table's row, and return the rivals' time over ours."""
    X, y = tables.scaled(name)
    lam = usual_lam(name)
    curves = cr.compare(X, y, lam, widths=WIDTH, seeds=1, steps=steps, prove=False).curves
    ours, rivals = curves[curves["optimizer"] == "convex"], curves[curves["optimizer"] != "convex"]
    best = rivals.loc[rivals["objective"].idxmin()]
    theirs, own = (seconds_to(side, best["objective"]) for side in (rivals, ours))
    print(
        f"| {name} | {len(X)} × {X.shape[1]} | {lam:g} | {best['optimizer']} | {best['objective']:.6g} "
        f"| {best['excess']:.2%} | {theirs:.3g} | {own:.3g} | {theirs / own:.1f} |",
        flush=True,
    )
    return theirs / own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=tables.NARROW, metavar="TABLE")
    parser.add_argument("--steps", type=int, default=3000, help="gradient evaluations per run")
    arguments = parser.parse_args()
    print("| Table | Size | λ | Best rival | Its objective | Above ours | Its seconds | Ours | Ratio |")
    print("|---|---|--:|---|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        ratios = [race(name, arguments.steps) for name in arguments.names]
    print(
        f"\nGeometric mean {np.prod(ratios) ** (1 / len(ratios)):.1f}, least {min(ratios):.1f} "
        f"(width {WIDTH}, {arguments.steps} steps, one thread)."
    )


if __name__ == "__main__":
    main()
