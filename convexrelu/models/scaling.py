"""Between the user's units and the unit ball, where one λ means the same on any table."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.validation import (
    Floats,
    as_floats,
    as_matrix,
    as_positive,
    as_training_rows,
    as_vector,
    as_weights,
    within_range,
)

_OUTLYING = 2.5  # a row is outlying when it is this many times as far out as every other


class OutlierWarning(UserWarning):
    """One row sets the radius by which all rows are divided."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (x − center) · factor, and y ↦ (y − target_center) / target_scale. Immutable.

    Both maps round each cell twice, as IEEE 754 prescribes, so every machine gets the same bits.
    """

    center: Floats
    factor: Floats
    target_center: float = 0.0
    target_scale: float = 1.0

    def __post_init__(self) -> None:
        center = as_vector(self.center, "center", np.size(self.center), "feature")
        self.__dict__.update(
            center=center,
            factor=as_vector(self.factor, "factor", len(center), "feature"),
            target_center=as_floats(self.target_center, "target_center").item(),
            target_scale=as_positive(self.target_scale, "target_scale"),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Scaling, (self.center, self.factor, self.target_center, self.target_scale)

    @classmethod
    def identity(cls, d: int) -> "Scaling":
        return cls(np.zeros(d), np.ones(d))

    @classmethod
    def from_data(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        scale_target: bool = True,
        column_scales: ArrayLike | None = None,
    ) -> "Scaling":
        """Standardise each column, multiply it by its `column_scales`, and divide by the largest row norm.

        A constant column becomes zero, and a constant target is only centred. Rows of zero weight are
        ignored, and so is `y` without `scale_target`.
        """
        rows = as_training_rows(X)
        n, d = rows.shape
        weights = np.ones(n) if sample_weight is None else as_weights(sample_weight, n)
        kept = np.flatnonzero(weights)
        rows, weights = rows[kept], weights[kept]
        center, deviation = np.array([_moments(column, weights) for column in rows.T]).T
        factor = np.divide(1.0, deviation, out=np.zeros(d), where=deviation > 0)
        if column_scales is not None:
            factor *= as_vector(column_scales, "column_scales", d, "column of X")
        norms = np.sqrt(np.square((rows - center) * factor).sum(axis=1))
        _warn_of_outlying_row(norms, kept)
        factor /= norms.max() or 1.0
        if not scale_target:
            return cls(center, factor)
        mean, spread = _moments(within_range(as_vector(y, "y", n), "y")[kept], weights)
        return cls(center, factor, mean, spread or 1.0)

    def transform(self, X: ArrayLike) -> Floats:
        rows = as_matrix(X)
        if rows.shape[1] != len(self.center):
            raise ValueError(f"X has {rows.shape[1]} features, but the model takes {len(self.center)}")
        return (rows - self.center) * self.factor

    def transform_target(self, y: ArrayLike) -> Floats:
        return (as_floats(y, "y") - self.target_center) / self.target_scale

    def restore_target(self, fitted: ArrayLike) -> Floats:
        return np.asarray(fitted, dtype=float) * self.target_scale + self.target_center

    def fold(self, network: Network) -> Network:
        """The network that computes, in the user's units, what `network` does in the scaled ones."""
        hidden, linear = network.hidden * self.factor, network.linear * self.factor
        return Network(
            hidden,
            network.bias - hidden @ self.center,
            network.output * self.target_scale,
            float(self.restore_target(network.intercept - linear @ self.center)),
            linear * self.target_scale,
        )


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean and population standard deviation; the latter is exactly 0 for a constant.

    Equal values are merged in sorted order, so neither the order of the rows nor repeating a row in
    place of weighting it changes a bit.
    """
    order = np.lexsort((weights, values))
    levels, first = np.unique(values[order], return_index=True)
    shares = np.add.reduceat(weights[order], first)
    shares /= shares.sum()
    mean = levels[0] + (shares * (levels - levels[0])).sum()
    span = levels[-1] - levels[0]
    if span == 0:
        return mean, 0.0
    return mean, span * math.sqrt((shares * ((levels - mean) / span) ** 2).sum())  # no square underflows


def _warn_of_outlying_row(norms: Floats, row_numbers: np.ndarray) -> None:
    if len(norms) < 5:
        return
    runner_up, farthest = np.partition(norms, -2)[-2:]
    if farthest > _OUTLYING * runner_up > 0:
        warnings.warn(
            f"one outlying row (row {row_numbers[norms.argmax()]}, counting from 0) is "
            f"{farthest / runner_up:.3g} times as far from the centre as any other. It sets the scaling's "
            "radius, which acts like a much larger lam on the rest: check that row, or transform its columns",
            OutlierWarning,
            stacklevel=3,
        )
