"""L-BFGS with a preconditioner P, one evaluation at a time, so that its caller keeps the budget.

It uses the compact form of Byrd, Nocedal and Schnabel (1994), whose products with the whole memory are one
call each. With the steps S, the changes of gradient Y, and R the part of SᵀY on and above the diagonal D,

    H g = γ P g − γ PY u + S R⁻ᵀ ((D + γ YᵀPY) u − γ (PY)ᵀg),   u = R⁻¹ Sᵀg.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

type Singles = NDArray[np.float32]

_MEMORY = 20


class _Memory:
    """The latest pairs (s, Py), in a ring."""

    def __init__(self, size: int) -> None:
        self.pairs, self.count, self.scale = np.empty((2 * _MEMORY, size), np.float32), 0, 0.05
        self.R, self.YPY = np.zeros((2, _MEMORY, _MEMORY))

    def add(self, move: Singles, change: Singles, scaled_change: Singles) -> None:
        if (curvature := float(move @ change)) > 0 and (size := float(change @ scaled_change)) > 0:
            slot, self.count, self.scale = self.count % _MEMORY, self.count + 1, curvature / size
            self.pairs[2 * slot], self.pairs[2 * slot + 1], k = move, scaled_change, min(self.count, _MEMORY)
            products, self.R[slot] = self.pairs[: 2 * k] @ change, 0
            self.R[:k, slot], self.YPY[:k, slot], self.YPY[slot, :k] = products[::2], *2 * [products[1::2]]
            self.R[slot, slot] = curvature

    def direction(self, gradient: Singles, scaled: Singles) -> Singles:
        k = min(self.count, _MEMORY)
        shares, inverse = (self.pairs[: 2 * k] @ gradient).astype(float), np.linalg.inv(self.R[:k, :k])
        u = inverse @ shares[::2]
        shares[::2] = (
            self.R.diagonal()[:k] * u + self.scale * (self.YPY[:k, :k] @ u - shares[1::2])
        ) @ inverse
        shares[1::2] = -self.scale * u
        return self.scale * scaled + shares.astype(np.float32) @ self.pairs[: 2 * k]


def minimise(
    evaluate: Callable[[Singles], tuple[float, Singles]],
    precondition: Callable[[Singles], Singles],
    x: Singles,
) -> Iterator[tuple[Singles, float]]:
    """Yields the best point and its value after each evaluation, until no step lowers it."""
    (value, gradient), memory = evaluate(x), _Memory(len(x))
    scaled = precondition(gradient)
    while True:
        direction = memory.direction(gradient, scaled)
        slope, step = float(gradient @ direction), 1.0
        for _ in range(8):
            trial = x - step * direction
            new_value, new_gradient = evaluate(trial)
            if new_value <= value - 1e-4 * step * slope and slope > 0:
                break
            yield x, value
            rise = new_value - value + step * slope
            step *= min(max(step * slope / (2 * rise), 0.1), 0.5) if rise > 0 else 0.1
        else:
            return
        new_scaled = precondition(new_gradient)
        memory.add(trial - x, new_gradient - gradient, new_scaled - scaled)
        x, value, gradient, scaled = trial, new_value, new_gradient, new_scaled
        yield x, value
