"""Which search suits which rows. The rule reads their shape and ranges, so it is the same on every run."""

import numpy as np

from ..kernels.budget import SECOND
from .boxes.frame import MAX_ORDER
from .boxes.search import BoxSearch
from .cancellation.search import LEAST_ITERATIONS, CancellationSearch, work_per_iteration
from .presolve import Presolved
from .tree import Search

_LONGEST_ITERATION = SECOND  # a kernel cannot be interrupted


def can_iterate(n: int, d: int, work: float) -> bool:
    """Whether the cancellation search can give these rows a bound within `work`."""
    each = work_per_iteration(n, min(n, d) + 1)
    return each <= _LONGEST_ITERATION and 2 * (LEAST_ITERATIONS + 20) * each <= max(work, SECOND / 100)


def can_search(n: int, d: int, work: float) -> bool:
    """Whether either search can."""
    return d < MAX_ORDER or can_iterate(n, d, work)


def suitable(presolved: Presolved, work: float) -> list[str]:
    """The searches that can run, the likeliest to be fast first.

    Boxes cost little more with many rows, but some six times more with each feature. Cancellation is the
    other way round, and it is slow with free biases, or columns of very different size.
    """
    (n, d), free_biases = presolved.rows.X.shape, presolved.rows.radius is not None
    p = d + (presolved.rows.constant > 0)
    names = ["boxes"] * (p <= MAX_ORDER) + ["cancellation"] * (p > 5 and can_iterate(n, d, work))
    ranges = np.ptp(presolved.rows.X, axis=0) if 5 < p <= 12 else np.ones(1)
    if ranges.max() > 100 * ranges.min():
        return names
    few_rows = p > 9 or n <= (20 if free_biases else 70) * 3 ** (p - 6)
    return names[::-1][: 1 if p > 9 else 2] if few_rows else names


def make_search(name: str, presolved: Presolved, threshold: float) -> Search:
    """`threshold` is about the least that it will be asked to prove."""
    if name == "boxes":
        return BoxSearch(presolved.rows, presolved.bundle, threshold)
    return CancellationSearch(presolved.rows)
