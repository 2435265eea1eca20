"""L-BFGS with a preconditioner, one evaluation at a time, so that its caller keeps the budget."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

_MEMORY = 8


def minimise(
    evaluate: Callable[[Singles], tuple[float, Singles]],
    precondition: Callable[[Singles], Singles],
    x: Singles,
) -> Iterator[tuple[Singles, float]]:
    """Yields the best point and its value after each evaluation, until no step lowers it."""
    (value, gradient), scale = evaluate(x), 0.05
    memory: deque[tuple[Singles, Singles, Singles, float]] = deque(maxlen=_MEMORY)
    scaled = precondition(gradient)
    while True:
        direction, scaled_direction, shares = gradient.copy(), scaled.copy(), []
        for move, change, scaled_change, curvature in reversed(memory):
            shares.append(float(move @ direction) / curvature)
            direction -= shares[-1] * change
            scaled_direction -= shares[-1] * scaled_change
        direction = scale * scaled_direction
        for (move, change, _, curvature), share in zip(memory, reversed(shares), strict=True):
            direction += (share - float(change @ direction) / curvature) * move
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
        move, change, scaled_change = trial - x, new_gradient - gradient, new_scaled - scaled
        x, value, gradient, scaled = trial, new_value, new_gradient, new_scaled
        if (curvature := float(move @ change)) > 0 and (size := float(change @ scaled_change)) > 0:
            memory.append((move, change, scaled_change, curvature))
            scale = curvature / size
        yield x, value
