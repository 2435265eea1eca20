"""How fast does the error of exact fits fall with n, beside the minimax rates?

    python -m benchmarks.rates [--quick]

Rows are uniform in the unit ball. λ and M follow the theory's schedules, with constants chosen once, on a
separate sample of the middle size. The error is the mean squared distance of the truncated fit from the
true function, on fresh rows. A minimax rate bounds the worst function of a class; one function may be easier.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

import convexrelu as cr
from convexrelu.core.validation import Floats

HOLDER = 0.75
NOISE = 0.3  # beside a target of standard deviation 1
TEST_ROWS = 10_000


class Design(NamedTuple):
    dimensions: tuple[int, ...]
    sizes: tuple[int, ...]
    repeats: int


FULL = Design((1, 2, 3), (125, 250, 500, 1000, 2000, 4000), 5)
QUICK = Design((1, 2), (50, 100, 200, 400), 4)


def ball(n: int, d: int, random: np.random.Generator) -> Floats:
    """Uniform in the ball: the first d coordinates of a uniform point on the sphere in d + 2 dimensions."""
    points = random.standard_normal((n, d + 2))
    return points[:, :d] / np.linalg.norm(points, axis=1, keepdims=True)


def holder_function(X: Floats) -> Floats:
    """Bumps of random sign at every dyadic scale, of height width^HOLDER: equally rough everywhere."""
    random, d = np.random.default_rng(0), X.shape[1]
    values = np.zeros(len(X))
    for level in range(1, 18 // d + 1):
        cells, within = np.divmod((X + 1) / 2 * 2**level, 1)
        signs = random.choice((-1, 1), (2**level + 1,) * d)[tuple(cells.astype(int).T)]
        values += 2 ** (-level * HOLDER) * signs * np.sin(np.pi * within).prod(axis=1)
    return values


def variation_function(X: Floats) -> Floats:
    """500 unit neurons whose creases cross the ball, with output weights ±1/j."""
    random, width = np.random.default_rng(0), 500
    directions = random.standard_normal((width, X.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    offsets, order = random.uniform(-0.8, 0.8, width), np.arange(1, width + 1)
    return cr.Network(directions, offsets, (-1) ** order / order / np.hypot(1, offsets)).predict(X)


TARGETS: dict[str, tuple[Callable[[Floats], Floats], float | None]] = {
    f"Hölder {HOLDER}": (holder_function, HOLDER),
    "variation": (variation_function, None),
}


@dataclass
class Task:
    """One regression function in one dimension, scaled to standard deviation 1."""

    target: str
    d: int

    def __post_init__(self) -> None:
        self.function, smoothness = TARGETS[self.target]
        self.schedule = cr.Schedule(self.d, smoothness)
        self.test_rows = ball(TEST_ROWS, self.d, np.random.default_rng(1))
        values = self.function(self.test_rows)
        self.scale, self.truth = values.std(), values / values.std()

    def sample(self, n: int, repeat: int) -> tuple[Floats, Floats]:
        random = np.random.default_rng([n, self.d, repeat])
        X = ball(n, self.d, random)
        return X, self.function(X) / self.scale + NOISE * random.standard_normal(n)

    def error(self, fit: cr.Fit) -> float:
        level = np.abs(self.truth).max()
        return float(np.mean((fit.network.predict(self.test_rows).clip(-level, level) - self.truth) ** 2))


def choose_constants(task: Task, n: int) -> tuple[float, float]:
    """The constants that give the best λ on a pilot sample, and the path norm of that fit."""
    X, y = task.sample(n, repeat=0)
    best, start = (np.inf, 0.0, 0.0), None
    for lam in np.logspace(-1.5, -7, 23):
        fit = cr.fit(X, y, lam, start=start, prove=False, tol=1e-3)
        _stop_if_interrupted(fit)
        error, start = task.error(fit), fit.network
        best = min(best, (error, lam, start.path_norm))
        if error > 1.2 * best[0]:
            break
    return best[1] / task.schedule.lam(n), best[2] / task.schedule.max_norm(n)


def measure(task: Task, constants: tuple[float, float], n: int, repeat: int) -> list[dict[str, Any]]:
    X, y = task.sample(n, repeat)
    labels = {"target": task.target, "d": task.d, "minimax": task.schedule.rate_exponent}
    records = []
    for estimator, solve, size in (
        ("penalised", cr.fit, task.schedule.lam(n, constants[0])),
        ("constrained", cr.fit_constrained, task.schedule.max_norm(n, constants[1])),
    ):
        with warnings.catch_warnings(
            action="ignore", category=cr.UncertifiedWarning
        ):  # the table counts them
            fit = solve(X, y, size)
        _stop_if_interrupted(fit)
        outcome = {"error": task.error(fit), "certified": fit.certified}
        records.append(labels | {"estimator": estimator, "n": n, "repeat": repeat} | outcome)
    return records


def _stop_if_interrupted(fit: cr.Fit) -> None:
    if fit.status is cr.Status.INTERRUPTED:
        raise KeyboardInterrupt


def experiment(design: Design, n_jobs: int | None = None) -> pd.DataFrame:
    """A row per fit."""
    tasks = [Task(target, d) for target, d in product(TARGETS, design.dimensions)]
    with Parallel(n_jobs) as parallel:
        middle = design.sizes[len(design.sizes) // 2]
        constants = parallel(delayed(choose_constants)(task, middle) for task in tasks)
        cases = product(zip(tasks, constants, strict=True), design.sizes, range(1, design.repeats + 1))
        records = parallel(delayed(measure)(*tuned, n, repeat) for tuned, n, repeat in cases)
    return pd.DataFrame([record for pair in records for record in pair])


def slope_table(fits: pd.DataFrame) -> str:
    """Markdown. Each independent repeat gives a slope of log error on log n; the interval is Student's."""
    lines = [
        "| Target | d | Estimator | Slope | 95% interval | Minimax | Certified |",
        "|---|--:|---|--:|---|--:|--:|",
    ]
    for (target, d, estimator), group in fits.groupby(["target", "d", "estimator"], sort=False):
        slopes = [
            np.polyfit(np.log(run["n"]), np.log(run["error"]), 1)[0] for _, run in group.groupby("repeat")
        ]
        low, high = stats.ttest_1samp(slopes, 0).confidence_interval(0.95)
        lines.append(
            f"| {target} | {d} | {estimator} | {np.mean(slopes):.2f} | {low:.2f} to {high:.2f} "
            f"| {group['minimax'].iloc[0]:.2f} | {group['certified'].sum()} of {len(group)} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description="The error of exact fits against n.")
    parser.add_argument("--quick", action="store_true", help="small samples, and one or two features")
    design = QUICK if parser.parse_args().quick else FULL
    print(slope_table(experiment(design, n_jobs=-1)))
    print(f"\nn from {design.sizes[0]} to {design.sizes[-1]}, {design.repeats} repeats.")


if __name__ == "__main__":
    main()
