"""Every peak of the score for one feature and one output, from running sums (see `checker.line`)."""

import math

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats
from .jit import kernel


def line_peaks(x: Floats, order: NDArray[np.int64], K: float, dual: Floats, floor: float) -> Floats:
    """Rows (w_x, w_b, sign, score): the local maxima above `floor`, and the best in any case.

    `x` ascends, and `order` says which row each is.
    """
    out = np.empty((min(4 * len(x), 20_000) + 1, 4))
    return out[: _peaks(x, order, K, dual, floor, out)]


@kernel
def _peaks(x: Floats, order: NDArray[np.int64], K: float, dual: Floats, floor: float, out: Floats) -> int:
    """From the kink at one end to the other: each edge, then the best neuron inside the next cone, if any."""
    n, count = len(x), 1
    out[0, 0], out[0, 1], out[0, 2], out[0, 3] = 1.0, 0.0, 1.0, 0.0
    for facing in (1, -1):
        end = n - 1 if facing > 0 else 0
        mass = hinge = last = last_x = last_b = 0.0
        here, rising = facing * x[end], True
        for q in range(n + 1):
            w_x, w_b, score, c_x, c_b = 0.0, 0.0, 0.0, hinge + here * mass, K * mass
            following = facing * x[end - facing * q] if q < n else facing * x[end]
            if q and following == here and q < n:
                mass += dual[order[end - facing * q]]
                continue
            near, far = here * c_x + K * c_b, following * c_x + K * c_b
            inside = near * far < 0 if q < n else near * far > 0
            if q < n:
                hinge += (here - following) * mass
                here, mass = following, mass + dual[order[end - facing * q]]
            for turn in range(0 if inside else 1, 2):
                if turn == 0:
                    score = math.copysign(math.sqrt(c_x * c_x + c_b * c_b), near)
                    w_x, w_b = c_x / score, c_b / score
                elif q < n:
                    inverse = 1 / math.sqrt(K * K + here * here)
                    w_x, w_b, score = K * inverse, -here * inverse, hinge * K * inverse
                else:
                    score = 0.0
                falls = score * last <= 0 or abs(score) < abs(last)
                if falls and rising and (abs(last) > out[0, 3] or (abs(last) > floor and count < len(out))):
                    slot = count if abs(last) > floor and count < len(out) else 0
                    out[slot, 0], out[slot, 1] = facing * last_x, last_b
                    out[slot, 2], out[slot, 3] = math.copysign(1.0, last), abs(last)
                    count += slot > 0
                rising = score * last <= 0 or abs(score) >= abs(last)
                last, last_x, last_b = score, w_x, w_b
    return count
