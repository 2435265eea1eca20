"""Leaves, which close the boxes around a peak, where the score is within a millionth of the threshold.

Fix the set S of positive samples that are on. For a negative sample and any t_i in [ρ_i, 0],
ρ_i relu(z_i·w) ≤ t_i z_i·w. So each w whose positive samples are on at S scores at most e·w ≤ ‖e‖‖w‖, where
e = Σ_S ρ_i z_i + Σ t_i z_i. A leaf is a set S with an e no longer than the threshold.

Its witness is a direction, which sets each t_i to ρ_i or 0 as sample i is on or off there, and then the
t_i that differ from that. The first index is 0 for a leaf of ρ, and 1 for a leaf of −ρ.

A box is closed if each way that its samples can be on or off is a leaf. Its left side (see `frame`) is twice
the score of w where ℓ is on, and otherwise twice that of −w, whose set is the complement. If z_i·w > z_j·w
all over the box, then j cannot be on without i, which leaves k + 1 ways for k copies of a row.

Rounding: e is an `accurate_dot`. A sample's sign or order counts as known only beyond the frame's errors.
"""

import math
from typing import Any

import numpy as np

from .frame import Frame
from .rounding import Floats, accurate_dot, gamma, require

MOST_WAYS = 1 << 13
MOST_CUT = 64


class Leaves:
    def __init__(self, Z: Floats, rho: Floats, threshold: float, frame: Frame) -> None:
        self.Z, self.rho, self.threshold, self.frame = Z, rho, threshold, frame
        self.known: set[tuple[int, int]] = set()

    def add(self, indices: Any, values: Floats) -> None:
        p, sign = self.Z.shape[1], -1 if indices[0] else 1
        rho = sign * self.rho
        t = rho * (self.Z @ values[:p] > 0)
        t[indices[p:]] = values[p:]
        t = np.where(rho > 0, rho * (t > 0), np.clip(t, rho, 0))
        high, low, error = accurate_dot(t, self.Z.T)
        length = math.hypot(*(np.abs(high) + np.abs(low) + error)) * (1 + gamma(10))
        require(length <= self.threshold, "a leaf is above the threshold")
        self.known.add((sign, _as_bits(t[rho > 0] > 0)))

    def close(self, sign: int, centre: Floats, half: Floats) -> None:
        positive = np.append(sign * self.rho > 0, True)
        Y, errors = self.frame.samples[positive], self.frame.errors[positive]
        Y[-1] *= sign
        value = Y @ centre
        is_cut = ~(np.abs(value) > np.abs(Y) @ half + errors)
        cut = np.flatnonzero(is_cut)
        require(len(cut) <= MOST_CUT, "a box cuts too many samples to be closed by leaves")
        sizes = np.append(np.abs(self.rho), 1.0)[positive][cut]  # any positive factors keep the signs
        apart, errors = (Y[cut] / sizes[:, None])[:, None] - Y[cut] / sizes[:, None], errors[cut] / sizes
        exceeds = (apart @ centre > np.abs(apart) @ half + errors[:, None] + errors).tolist()
        ways, bits = [_as_bits((value > 0) & ~is_cut)], [1 << i for i in cut.tolist()]
        for j, bit in enumerate(bits):
            above = sum(bits[i] for i in range(j) if exceeds[i][j])
            below = sum(bits[i] for i in range(j) if exceeds[j][i])
            off = [way for way in ways if not way & below]
            ways = off + [way | bit for way in ways if way & above == above]
            require(len(ways) <= MOST_WAYS, "a box has too many leaves")
        last = 1 << len(Y) - 1
        for way in ways:
            require((sign, way - last if way & last else last - 1 - way) in self.known, "a box lacks a leaf")


def _as_bits(flags: Any) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
