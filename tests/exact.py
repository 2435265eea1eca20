"""A problem's objective and its dual bound in fractions. Nothing here imports the package.

Logarithms and roots are taken to 100 digits. A dual vector is only a hint: it is made to meet the dual's
constraints exactly, and its polar value comes from the oracle, so a wrong one can only give a low bound.
"""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
from oracles import exact_polar_squared, target_columns

GAP_FLOOR = Fraction(1, 10**14)
BAND = 1e-8
_MARGIN = Fraction(1, 2**48)  # a hint at the edge of the dual's domain may be past it by its rounding

fractions = np.frompyfunc(Fraction, 1, 1)


def _in_decimals(function):
    def apply(value):
        with localcontext(prec=100):
            return Fraction(function(Decimal(value.numerator) / value.denominator))

    return np.frompyfunc(apply, 1, 1)


sqrt, _log = _in_decimals(Decimal.sqrt), _in_decimals(Decimal.ln)
_exp = _in_decimals(lambda value: value.exp() if value > -800 else 0)
_entropy = _in_decimals(lambda q: -q * q.ln() if q else 0)


def _free_part(F, weights, U):
    """The Fz with Fᵀ diag(weights) Fz = FᵀU, if there is one, by Gauss–Jordan elimination."""
    size = F.shape[1]
    system = np.hstack(((F.T * weights) @ F, F.T @ U))
    for k in range(size):
        pivot = system[k] / system[k, k] if system[k, k] else 0 * system[k]
        system -= np.outer(system[:, k], pivot)
        system[k] = pivot
    return F @ system[:, size:]


class ExactProblem:
    """`lam` makes it penalised, `max_norm` constrained, and neither an interpolation."""

    def __init__(self, X, y, lam=None, *, max_norm=None, sample_weight=None, loss="squared", **terms):
        weights = fractions(np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float))
        self.live = weights > 0
        self.rows = np.reshape(X, (len(y), -1)).astype(float)[self.live]
        self.X, self.Y = fractions(self.rows), fractions(target_columns(y, loss)[self.live])
        self.weights, self.loss = weights[self.live] / weights.sum(), loss
        self.lam, self.max_norm = lam and Fraction(lam), max_norm and Fraction(max_norm)
        self.interpolates = lam is None and max_norm is None
        self.band = Fraction(BAND * float(np.abs(self.Y).max()))
        self.skip, self.free_biases = terms.pop("skip", False), terms.pop("free_biases", False)
        self.intercept = terms.pop("intercept", None) or ("free" if self.skip or self.free_biases else None)
        self.neurons = terms  # bias and max_inputs
        free = [self.intercept == "free"] + [self.skip] * self.X.shape[1]
        self.F = fractions(np.column_stack((np.ones(len(self.X)), self.rows))[:, free])

    def _losses(self, F):
        Y = self.Y
        if self.loss == "squared":
            return ((F - Y) ** 2).sum(axis=1) / Y.shape[1]
        if self.loss in ("hinge", "squared_hinge"):
            return np.maximum(1 - Y * F, 0)[:, 0] ** (1 if self.loss == "hinge" else 2)
        if self.loss == "logistic":
            F, Y = np.hstack((F, 0 * F)), np.hstack((1 + Y, 1 - Y)) / 2
        F = F - F.max(axis=1, keepdims=True)
        return _log(_exp(F).sum(axis=1)) - (F * Y).sum(axis=1)

    def objective(self, network):
        """Of the weights as they are; infinite if the problem does not allow them."""
        W, b, c = fractions(network.hidden), fractions(network.bias), self.Y.shape[1]
        A, linear, constant = (
            fractions(np.reshape(part, (-1, c)))
            for part in (network.output, network.linear, network.intercept)
        )
        if (
            (linear.any() and not self.skip)
            or (constant.any() and not self.intercept)
            or (b.any() and not self.neurons.get("bias", True))
            or ((W != 0).sum(axis=1) > (self.neurons.get("max_inputs") or math.inf)).any()
        ):
            return math.inf
        F = np.maximum(self.X @ W.T + b, 0) @ A + self.X @ linear + constant
        loss = self.weights @ self._losses(F)
        incoming, outgoing = (W**2).sum(axis=1) + b**2 * (not self.free_biases), (A**2).sum(axis=1)
        if self.lam:
            decayed = (constant**2).sum() * (self.intercept == "decayed")
            return loss + self.lam / 2 * (incoming.sum() + outgoing.sum() + decayed)
        path_norm = sum(sqrt(incoming * outgoing), Fraction(0))
        if self.max_norm:
            return loss if path_norm <= self.max_norm else math.inf
        is_met = np.abs(F - self.Y).max() <= self.band if self.loss == "squared" else loss == 0
        return path_norm if is_met else math.inf

    def gap(self, objective, bound):
        """Relative to the objective, or in a regression to 1e-14 of what the free terms leave, if more."""
        floor = 0
        if self.loss == "squared" and not self.interpolates:
            left = self.Y - _free_part(self.F, self.weights, self.weights[:, None] * self.Y)
            floor = GAP_FLOOR * (self.weights @ left**2).sum() / self.Y.shape[1]
        return 0 if objective == bound else (objective - bound) / max(objective, floor)

    def _room(self, T):
        """How far inside the dual's domain each row of T is."""
        q = (T * self.Y)[:, 0]
        if self.loss == "squared":
            return 0 * q + 1
        if self.loss == "softmax":
            return (self.Y - T).min(axis=1)
        return q if self.loss == "squared_hinge" or self.interpolates else np.minimum(q, 1 - q)

    def _dual_value(self, T):
        """The mean over the rows of  min over f of  loss(f) + t·f."""
        Y, q = self.Y, T * self.Y
        if self.loss == "squared":
            values = q - (self.band * np.abs(T) if self.interpolates else T**2 * Y.shape[1] / 4)
        elif self.loss == "softmax":
            values = _entropy(Y - T)
        elif self.loss == "logistic":
            values = _entropy(q) + _entropy(1 - q)
        else:
            values = q if self.loss == "hinge" else q - q**2 / 4
        value = (self.weights @ values).sum()
        if self.intercept == "decayed":
            value -= ((self.weights @ T) ** 2).sum() / (2 * self.lam)
        return value

    def lower_bound(self, hint, enough=0):
        """No network's objective is below this. It stops improving on reaching `enough`.

        `hint` has a row for each row of the data, and a column for each output.
        """
        weights = self.weights[:, None]
        T = fractions(hint[self.live]) / weights
        if self.loss == "softmax":
            T -= self.Y * T.sum(axis=1, keepdims=True)
        room = np.maximum(self._room(T), 0)
        T -= room[:, None] * _free_part(self.F, self.weights * room, weights * T)
        if (self.F.T @ (weights * T)).any() or self._room(T * (1 - _MARGIN)).min() < 0:
            return 0
        squared = exact_polar_squared(self.rows, weights * T, self.free_biases, **self.neurons)
        polar = sqrt(squared) * (1 + _MARGIN**3)
        if self.interpolates:
            value = max(self._dual_value(T), 0)
            return value and (value / polar if polar else math.inf)
        if self.max_norm:
            gain = (weights * T * self.Y).sum() - self.max_norm * polar
            return gain**2 / ((weights * T**2).sum() * T.shape[1]) if gain > 0 else 0
        # Any multiple of T up to this one gives a bound, and the bound is concave in it.
        low, high = 0, min(self.lam / polar if polar else 1, 1 - _MARGIN)
        best = self._dual_value(high * T)
        while best < 0 < enough and high > 1e-100 and (best := self._dual_value(high / 2 * T)) < 0:
            high /= 2
        for _ in range(60):
            if best >= enough:
                break
            left, right = (Fraction(float(low + (high - low) * Fraction(k, 3))) for k in (1, 2))
            values = [self._dual_value(min(s, high) * T) for s in (left, right)]
            low, high = (left, high) if values[0] < values[1] else (low, min(right, high))
            best = max(best, *values)
        return max(best, 0)
