"""Neurons of one sign and one activation pattern add up: the fit stays, and the path norm cannot rise."""

from ..core.validation import Floats
from ..kernels.jit import kernel, step
from ..kernels.lanes import DOUBLES, bits, load, multiply_add, zeros_for
from ..kernels.rows import Rows

_STRIDE = 64 * DOUBLES  # rows are sorted, so a spread of them tells most neurons apart soonest


@step
def _clash(rows: Rows, vectors: Floats, noise: Floats, first: int, later: int) -> bool:
    """Whether some row is clearly on for one neuron and clearly off for the other."""
    p, n = rows.by_column.shape
    for start in range(0, min(n, _STRIDE), DOUBLES):
        for i in range(start, n, _STRIDE):
            a = b = zeros_for(noise)
            for j in range(p):
                column = load(rows.by_column, (j, i))
                a, b = multiply_add(vectors[first, j], column, a), multiply_add(vectors[later, j], column, b)
            if bits((abs(a) > noise[first]) & (abs(b) > noise[later]) & (a / b < 0.0)):
                return True
    return False


@kernel
def merge_alike(rows: Rows, vectors: Floats, signs: Floats, noise: Floats) -> None:
    """Add each vector to the first that is like it, and zero it. Activations within `noise` count as 0."""
    for later in range(len(vectors)):
        for first in range(later):
            if signs[first] == signs[later] and not _clash(rows, vectors, noise, first, later):
                for j in range(vectors.shape[1]):
                    vectors[first, j] += vectors[later, j]
                    vectors[later, j] = 0.0
                noise[first], signs[later] = noise[first] + noise[later], 0.0
                break
