"""Timing, and printing of Markdown tables, for the benchmarks."""

import math
import time

import numpy as np

import convexrelu as cr

LAMS = {"diabetes": 1e-2, "mtcars": 1e-2, "autompg": 1e-2, "mcycle": 1e-4, "co2": 1e-5}


def usual_lam(table):
    return LAMS.get(table, 1e-3)


def best_time(call, seconds=1.0):
    """The least wall time of `call` over about `seconds` (one call at least), and its last result."""
    best, began = math.inf, time.perf_counter()
    while True:
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
        if time.perf_counter() - began > seconds:
            return best, result


def in_turns(*calls, turns=3):
    """The least time of each call. Taking turns spreads a busy spell of the machine over all of them."""
    return np.min([[best_time(call, 0)[0] for call in calls] for _ in range(turns)], axis=0)


def smooth(n, d, seed=0):
    """Rows uniform in the unit ball, and a smooth function of them with noise, standardised."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X *= rng.uniform(size=(n, 1)) ** (1 / d) / np.linalg.norm(X, axis=1, keepdims=True)
    y = np.sin(3 * X[:, 0]) + X[:, -1] ** 2 + 0.2 * rng.normal(size=n)
    return X, (y - y.mean()) / y.std()


def spiral(n, arms):
    """Arms of one and a half turns in the unit disc, and the arm of each point."""
    labels, radius = np.arange(n) % arms, np.linspace(0.1, 1, n)
    angle = 3 * np.pi * radius + 2 * np.pi * labels / arms
    return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)], labels


def warm_up():
    """Compile or load every kernel."""
    for n, d in ((30, 1), (30, 2), (12, 10), (20_000, 2)):
        cr.fit(*smooth(n, d), 0.05)
    cr.fit(*smooth(1000, 20), 0.05, prove=False)
    cr.fit(*smooth(8, 2), 0.05, method="enumerate")


def header(*names):
    print("\n| " + " | ".join(names) + " |\n|---|" + "--:|" * (len(names) - 1))


def row(*cells):
    texts = (f"{float(f'{cell:.3g}'):,g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
