"""Random neurons for local searches to start from."""

import numpy as np

from ...core.validation import Floats
from ...kernels.rows import principal_axes, row_lengths

_ENOUGH_ROWS = 4000
_STOCK_CELLS = 2000  # small tables draw many rounds' starts at once


class Starts:
    def __init__(self, Z: Floats, outputs: int, seed: int) -> None:
        self.Z, self.c, self.rng = Z, outputs, np.random.default_rng(seed)
        self.key = self.rng.normal(size=Z.shape[1] + outputs) * 1e-3
        # Directions are drawn so that the rows look round.
        sample = Z[:: 1 + len(Z) // max(_ENOUGH_ROWS, 2 * Z.shape[1]), :-1]
        spread, V = principal_axes(sample - sample.mean(axis=0))
        floor = 1e-3 * spread[len(spread) // 2] + 1e-9 * spread[0] + 1e-150
        self._whiten, self._colour = V / np.maximum(spread, floor)[:, None], V.T * spread
        self._stock, self._sizes = np.empty((0, Z.shape[1] + outputs)), np.empty(0)

    def _draw(self, count: int) -> tuple[Floats, Floats]:
        """Hyperplanes through samples, with no outputs, and as many numbers between 0 and 1."""
        if len(self._stock) < count:
            (n, p), rng = self.Z.shape, self.rng
            size = max(count, _STOCK_CELLS // p)
            self._stock, self._sizes = np.zeros((size, p + self.c)), rng.random(size)
            slopes = rng.standard_normal((size, len(self._whiten))).dot(self._whiten)
            through = self.Z.take((n * rng.random(size)).astype(int), axis=0)[:, :-1]
            self._stock[:, : p - 1] = slopes
            self._stock[:, p - 1] = np.einsum("ij,ij->i", slopes, through) / -(self.Z[0, -1] or np.inf)
        drawn = self._stock[:count], self._sizes[:count]
        self._stock, self._sizes = self._stock[count:], self._sizes[count:]
        return drawn

    def _move(self, parents: Floats, changes: Floats, sizes: Floats) -> None:
        changes *= (row_lengths(parents[:, : -1 - self.c].dot(self._colour)) * sizes)[:, None]
        changes += parents

    def far(self, fresh: int, parents: Floats) -> Floats:
        """`fresh` hyperplanes through samples, then each parent tilted and shifted."""
        starts, sizes = self._draw(fresh + len(parents))
        if self.c == 1:
            starts[: fresh // 2, -1], starts[fresh // 2 : fresh, -1] = 1, -1
        else:
            outputs = self.rng.normal(size=(fresh, self.c))
            starts[:fresh, -self.c :] = outputs / row_lengths(outputs)[:, None]
        self._move(parents, starts[fresh:], (0.03 + sizes[fresh:]) / self.Z.shape[1] ** 0.5)
        return starts

    def near(self, parents: Floats, copies: int) -> Floats:
        """Each parent nudged past a few rows, or many. Among many rows, a peak has lesser ones around it."""
        starts, sizes = self._draw(copies * len(parents))
        most, least = 0.1, 5 / len(self.Z)
        self._move(np.repeat(parents, copies, axis=0), starts, most * (least / most) ** sizes)
        return starts
