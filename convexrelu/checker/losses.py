"""The losses. Outputs F, targets Y and dual values T have a row for each sample and a column for each output.

Each loss ℓ is convex, and has a concave dual d with  ℓ(f) ≥ Σ_k d(t_k) − t·f  for every f and t (Fenchel).
Labels are ±1 for one output, and one-hot rows for several.
"""

from abc import ABC, abstractmethod

import numpy as np

from .rounding import Floats, gamma

MOST_OUTPUTS = 1000


def _entropy_term(q: Floats) -> Floats:
    """−q log q, which is 0 at 0, and NaN below."""
    return -q * np.log(np.where(q == 0, 1.0, q))


class Loss(ABC):
    classifies = True  # whether Y holds labels; otherwise the loss depends on F − Y alone
    most_room = np.inf  # the most `room` that the projection in `bound` uses

    @abstractmethod
    def value(self, F: Floats, Y: Floats) -> Floats:
        """Each row's loss: to within γ_{c+16} of itself, for outputs within γ_{8c} (max|F| + 1) of F."""

    @abstractmethod
    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        """d(T), NaN outside its domain, and sizes s such that each entry is within γ_16 s of exact."""

    def accepts(self, Y: Floats) -> bool:
        return Y.shape[1] == 1 and bool((np.abs(Y) == 1).all())

    def uphill(self, F: Floats, Y: Floats) -> Floats:
        """The signs that lead to the corner of any box about F where the loss is largest."""
        return -Y

    def room(self, T: Floats, Y: Floats) -> Floats:
        """About how far each row of T can move within the dual's domain. This only chooses."""
        return (T * Y)[:, 0]

    def defect(self, U: Floats, Y: Floats) -> Floats:
        """How far each entry of U may be from one that meets the dual's own equalities."""
        return np.zeros(U.shape)


class Squared(Loss):
    """The mean of (f − y)² over the c outputs; d(t) = ty − ct²/4."""

    classifies = False

    def value(self, F: Floats, Y: Floats) -> Floats:
        return np.square(F - Y).sum(axis=1) / F.shape[1]

    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        gain, curvature = T * Y, T * T * (Y.shape[1] / 4)
        return gain - curvature, np.abs(gain) + curvature

    def accepts(self, Y: Floats) -> bool:
        return True

    def uphill(self, F: Floats, Y: Floats) -> Floats:
        return np.copysign(1.0, F - Y)

    def room(self, T: Floats, Y: Floats) -> Floats:
        return np.ones(len(T))


class Band(Squared):
    """Interpolation: 0 if every |f − y| ≤ δ, and otherwise infinite; d(t) = ty − δ|t|."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance

    def value(self, F: Floats, Y: Floats) -> Floats:
        return np.where((np.abs(F - Y) <= self.tolerance).all(axis=1), 0.0, np.inf)

    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        gain, slack = T * Y, self.tolerance * np.abs(T)
        return gain - slack, np.abs(gain) + slack


class Logistic(Loss):
    """log(1 + exp(−yf)); d(t) is the binary entropy of q = yt, for 0 ≤ q ≤ 1."""

    def value(self, F: Floats, Y: Floats) -> Floats:
        return np.logaddexp(0, -Y * F)[:, 0]

    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        q = np.minimum(Y * T, 1 - Y * T)  # 1 − q is exact where it is the lesser
        entropy = _entropy_term(q) - (1 - q) * np.log1p(-q)
        return entropy, entropy

    def room(self, T: Floats, Y: Floats) -> Floats:
        return np.minimum(T * Y, 1 - T * Y)[:, 0]


class Hinge(Logistic):
    """max(0, 1 − yf); d(t) = q = yt, for 0 ≤ q ≤ 1."""

    most_room = 2.0**-28  # most rows have next to none, and uneven weights make the projection's error large

    def value(self, F: Floats, Y: Floats) -> Floats:
        return np.maximum(1 - Y * F, 0)[:, 0]

    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        q = Y * T
        return np.where((q >= 0) & (q <= 1), q, np.nan), q


class SquaredHinge(Loss):
    """max(0, 1 − yf)²; d(t) = q − q²/4, for q = yt ≥ 0."""

    def value(self, F: Floats, Y: Floats) -> Floats:
        return np.square(np.maximum(1 - Y * F, 0))[:, 0]

    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        q = Y * T
        return np.where(q >= 0, q - q * q / 4, np.nan), q + q * q


class HardMargin(Loss):
    """0 if yf ≥ 1, and otherwise infinite; d(t) = q = yt, for q ≥ 0."""

    def value(self, F: Floats, Y: Floats) -> Floats:
        return np.where(Y * F >= 1, 0.0, np.inf)[:, 0]

    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        q = Y * T
        return np.where(q >= 0, q, np.nan), q


class Softmax(Loss):
    """Cross-entropy; d(t) = −q log q, where the row q = y − t must be a vector of probabilities.

    So each row of T must sum to exactly 0. The label's entry is taken to be the one that makes it so.
    """

    def value(self, F: Floats, Y: Floats) -> Floats:
        others = np.logaddexp.reduce(np.where(Y == 1, -np.inf, F), axis=1)
        return np.logaddexp(0, others - F[Y == 1])

    def dual(self, T: Floats, Y: Floats) -> tuple[Floats, Floats]:
        terms = _entropy_term(Y - T)
        return terms, np.abs(terms) + Y  # 1 − t rounds only where the term's slope is about 1

    def accepts(self, Y: Floats) -> bool:
        return Y.shape[1] > 1 and bool(((Y == 0) | (Y == 1)).all() and (Y.sum(axis=1) == 1).all())

    def uphill(self, F: Floats, Y: Floats) -> Floats:
        return 1 - 2 * Y

    def room(self, T: Floats, Y: Floats) -> Floats:
        return (Y - T).min(axis=1)

    def defect(self, U: Floats, Y: Floats) -> Floats:
        return Y * (np.abs(U.sum(axis=1)) + gamma(U.shape[1] + 2) * np.abs(U).sum(axis=1))[:, None]


LOSSES: dict[str, Loss] = {
    "squared": Squared(),
    "logistic": Logistic(),
    "softmax": Softmax(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
}
