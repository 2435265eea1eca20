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
_CELLS_AT_ONCE = 1 << 16
_COLUMNS_AT_ONCE = 4  # neighbours in memory, so that gathering one column does not read the whole table

# How far rounding alone spreads the copies of one value, relative to it, and up to where whole numbers are
# exact. The first spread covers sums of many terms, and numbers that were written with 15 digits.
_ROUNDING = ((np.float64, 2.0**-45, 2.0**53), (np.float32, 2.0**-21, math.inf))


class OutlierWarning(UserWarning):
    """One row sets the radius by which all rows are divided."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (x − center) · factor, and y ↦ (y − target_center) / target_scale. Immutable.

    With several targets, the last two have an entry for each. Both maps round each cell twice, as IEEE 754
    prescribes, so every machine gets the same bits.
    """

    center: Floats
    factor: Floats
    target_center: Any = 0.0
    target_scale: Any = 1.0

    def __post_init__(self) -> None:
        center = as_vector(self.center, "center", np.size(self.center), "feature")
        c = np.size(self.target_scale)
        shift = as_vector(np.ravel(self.target_center), "target_center", c, "target")
        scale = as_vector(np.ravel(self.target_scale), "target_scale", c, "target")
        as_positive(scale.min(), "target_scale")
        self.__dict__.update(
            center=center,
            factor=as_vector(self.factor, "factor", len(center), "feature"),
            target_center=shift.item() if c == 1 else shift,
            target_scale=scale.item() if c == 1 else scale,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Scaling, (self.center, self.factor, self.target_center, self.target_scale)

    @classmethod
    def identity(cls, d: int) -> Scaling:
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
        bias: bool = True,
        intercept: str | None = None,
    ) -> Scaling:
        """Standardise each column, multiply it by its `column_scales`, and divide by the largest row norm.

        A column that is constant, if only up to rounding, becomes zero. A constant target is only centred.
        Rows of zero weight are ignored, and so is `y` without `scale_target`. Each target is standardised.

        `bias` and `intercept` are the problem's. Centring would put back the biases that `bias=False` leaves
        out, so a column is then only divided by its root mean square, as y is without a free intercept.
        """
        rows = as_training_rows(X, keep=False)
        n, d = rows.shape
        kept: Any = slice(None)
        weights = None if sample_weight is None else as_weights(sample_weight, n)
        if weights is not None:
            kept = np.argsort(weights)[n - np.count_nonzero(weights) :]
            weights = weights[kept]
        center, factor = np.zeros(d), np.zeros(d)
        for first in range(0, d, _COLUMNS_AT_ONCE):
            for k, column in enumerate(rows[kept, first : first + _COLUMNS_AT_ONCE].T.copy(), first):
                values, shares = _distribution(column, weights)
                center[k], deviation = _moments(values, shares, bias)
                factor[k] = 1 / deviation if deviation and not (bias and _differ_by_rounding(values)) else 0.0
        if column_scales is not None:
            factor *= as_vector(column_scales, "column_scales", d, "column of X")
        blocks = np.array_split(rows, -(-rows.size // _CELLS_AT_ONCE))
        with np.errstate(over="ignore"):  # only in rows of zero weight
            norms = np.concatenate([np.square((block - center) * factor).sum(axis=1) for block in blocks])
        norms = np.sqrt(norms[kept])
        _warn_of_outlying_row(norms, np.arange(n)[kept])
        factor /= norms.max() or 1.0
        if not scale_target:
            return cls(center, factor)
        targets, centred = _as_columns(y, n)[kept], bias or intercept == "free"
        means, spreads = np.transpose(
            [_moments(*_distribution(each, weights), centred) for each in targets.T]
        )
        return cls(center, factor, means, np.where(spreads > 0, spreads, 1.0))

    def transform(self, X: ArrayLike) -> Floats:
        rows = as_matrix(X, keep=False)
        if rows.shape[1] != len(self.center):
            raise ValueError(f"X has {rows.shape[1]} features, but the model takes {len(self.center)}")
        scaled = rows - self.center
        scaled *= self.factor
        return scaled

    def transform_target(self, y: ArrayLike) -> Floats:
        return (as_floats(y, "y") - self.target_center) / self.target_scale

    def restore_target(self, fitted: ArrayLike) -> Floats:
        return np.asarray(fitted, dtype=float) * self.target_scale + self.target_center

    def fold(self, network: Network) -> Network:
        """The network that computes, in the user's units, what `network` does in the scaled ones."""
        hidden, linear = network.hidden * self.factor, (network.linear.T * self.factor).T
        return Network(
            hidden,
            network.bias - hidden @ self.center,
            network.output * self.target_scale,
            self.restore_target(network.intercept - self.center @ linear),
            linear * self.target_scale,
        )


def _as_columns(y: ArrayLike, n: int) -> Floats:
    targets = within_range(as_matrix(y, "y"), "y")
    if len(targets) != n:
        raise ValueError(f"y must have one value per row of X ({n}), but its shape is {np.shape(y)}")
    return targets


def _distribution(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The distinct values in order, and the share of each. `weights` must be in ascending order.

    Every sum then has a fixed order, so neither the order of the rows nor repeating a row in place of
    weighting it changes a bit.
    """
    n, order = len(values), None if weights is None else values.argsort()
    ordered = np.sort(values) if order is None else values[order]
    is_first = np.concatenate(([True], ordered[1:] != ordered[:-1]))
    first = np.flatnonzero(is_first)
    if weights is None:
        return ordered[first], np.diff(first, append=n) / n
    if len(first) < n:  # put ties in the order of their weights; a stable sort takes several times as long
        order = np.sort(np.cumsum(is_first) * n + order) % n
    totals = np.add.reduceat(weights[order], first)
    return ordered[first], totals / totals.sum()


def _moments(values: Floats, shares: Floats, centred: bool) -> tuple[float, float]:
    """The mean, or else 0, and the root-mean-square distance from it: exactly 0 for a centred constant."""
    mean = values[0] + (shares * (values - values[0])).sum() if centred else 0.0
    span = values[-1] - values[0] if centred else max(values[-1], -values[0])
    if span == 0:
        return mean, 0.0
    return mean, span * math.sqrt((shares * ((values - mean) / span) ** 2).sum())  # no square underflows


def _differ_by_rounding(values: Floats) -> bool:
    """Whether sorted values are one number, rounded in different ways in double or single precision."""
    size = abs(values[0])
    with np.errstate(over="ignore"):
        return any(
            values[-1] - values[0] <= spread * size
            and (values.astype(precision) == values).all()
            and (size >= exact_below or (values != values.round()).any())
            for precision, spread, exact_below in _ROUNDING
        )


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
