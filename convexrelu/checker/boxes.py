"""The rule that closes a box of directions (see `frame`): v = centre + half ∘ ξ, with every |ξ_j| ≤ 1.

Three inequalities bound "left side − right side" by a quadratic in ξ. For t = y·v in [a − R, a + R]:

- A positive sample: |t| ≤ t + q(t − b)² for any b > 0, with k = min(max(R − a, 0), b) and q = 2k/(b + k)².
  For t = −s < 0 this says 2s/(s + b)² ≤ q, and that ratio rises until s = b. A negative b mirrors it.
- A negative sample: −|t| ≤ −τt for any |τ| ≤ 1.
- The norm. With N = ‖s ∘ centre‖, e = s ∘ half and u = e ∘ s ∘ centre / N, we have
  ‖s ∘ v‖² = (N + u·ξ)² + ξᵀΓξ, where Γ = Diag(e²) − uuᵀ is semidefinite. So ‖s ∘ v‖ ≥ N + u·ξ + ξᵀΓξ/K,
  for any K at least ‖s ∘ v‖ + N + u·ξ all over the box.

The face's own ξ_f is free, as half_f = 0. Setting it to 1 makes the quadratic a form ξᵀCξ. If Diag(D) − C is
semidefinite and D_j ≥ 0 off the face, then ξᵀCξ ≤ ΣD, and the box is closed if that is negative.

The witness is D, then b or τ for some samples; D and b are in units of the right side at the centre. The
other samples get a b or τ that is exact if they keep their sign in the box.

Rounding: the frame's allowance covers the terms ±t. Each entry of C is a sum of at most n + p others, each
within 24 roundings of exact, and over the box they total at most Σ q(|a − b| + R)² + 6T·K.
"""

from typing import Any, NamedTuple

import numpy as np

from .frame import make_frame
from .leaves import Leaves
from .presolve import Rows
from .rounding import Floats, Record, gamma, read, require, semidefinite
from .tree import LEAF, LEAVES, Witness

MOST_AXES = 32
_CELLS_AT_ONCE = 1 << 14


class Box(NamedTuple):
    sign: int
    face: int
    centre: tuple[float, ...]
    half: tuple[float, ...]


class BoxRule:
    def __init__(self, rows: Rows, threshold: float, header: Record) -> None:
        self.Z, self.rho, self.threshold = rows.Z, rows.rho, threshold
        require((p := self.Z.shape[1]) <= MOST_AXES, f"boxes have over {MOST_AXES} axes")
        self.frame = make_frame(self.Z, self.rho, read(header, "axes", p, p), read(header, "scales", p))

    def roots(self) -> list[Box]:
        units = np.eye(self.Z.shape[1])
        faces = [(f, tuple(unit.tolist()), tuple((1 - unit).tolist())) for f, unit in enumerate(units)]
        return [Box(sign, *face) for sign in (1, -1) for face in faces]

    def split(self, box: Box, axis: int) -> tuple[Box, Box]:
        sign, face, centre, half = box
        step = half[axis] / 2
        require(step >= 2.0**-50, "a box is too narrow to be halved exactly")
        half, before, after = (*half[:axis], step, *half[axis + 1 :]), centre[:axis], centre[axis + 1 :]
        low, high = (*before, centre[axis] - step, *after), (*before, centre[axis] + step, *after)
        return Box(sign, face, low, half), Box(sign, face, high, half)

    def close(self, witnesses: list[Witness]) -> None:
        leaves = Leaves(self.Z, self.rho, self.threshold, self.frame)
        alike: dict[tuple[int, int], list[Witness]] = {}
        for witness in witnesses:
            if witness.move == LEAF:
                leaves.add(witness.indices, witness.values)
            elif witness.move == LEAVES:
                leaves.close(witness.node.sign, np.array(witness.node.centre), np.array(witness.node.half))
            else:
                alike.setdefault(witness.node[:2], []).append(witness)
        for (sign, face), batch in alike.items():
            signs = np.append(np.sign(sign * self.rho), 1.0)
            self._close_batch(batch, face, np.arange(len(signs)), signs, np.zeros(self.Z.shape[1]))

    def _close_batch(self, batch: list[Witness], face: int, cut: Any, signs: Floats, settled: Floats) -> None:
        """A sample that keeps its sign all over these boxes is linear there, and joins `settled`."""
        centre, half = np.array([witness.node[2:] for witness in batch]).swapaxes(0, 1)
        low, high, Y = (centre - half).min(axis=0), (centre + half).max(axis=0), self.frame.samples[cut]
        value = Y @ ((low + high) / 2)
        keeps = np.abs(value) > np.abs(Y) @ ((high - low) / 2) + self.frame.errors[cut]
        settled = settled + (keeps * np.sign(value) * signs) @ Y
        cut, signs = cut[~keeps], signs[~keeps]
        if len(batch) > 1 and len(batch) * len(cut) > _CELLS_AT_ONCE:
            for part in (slice(len(batch) // 2), slice(len(batch) // 2, None)):
                self._close_batch(batch[part], face, cut, signs, settled)
            return
        p, frame = centre.shape[1], self.frame
        limit = 2 * self.threshold * frame.shrink
        N = np.linalg.norm(frame.scales * centre, axis=1)
        e = frame.scales * half
        u = e * frame.scales * centre / N[:, None]
        K = N + np.abs(u).sum(axis=1) + np.linalg.norm(frame.scales * (np.abs(centre) + half), axis=1)
        C = (u[:, :, None] * u[:, None] - e[:, None] ** 2 * np.eye(p)) * (limit / K)[:, None, None]

        chosen = _spread_out(batch, p, cut, len(frame.samples))
        positive, negative = frame.samples[cut[signs > 0]], frame.samples[cut[signs < 0]]
        tau = chosen[:, signs < 0]
        tau = np.clip(np.where(np.isnan(tau), np.sign(centre @ negative.T), tau), -1, 1)
        a, R = centre @ positive.T, half @ np.abs(positive.T) * (1 + gamma(p + 2))
        b = chosen[:, signs > 0] * (limit * N)[:, None]
        b = np.where(np.isnan(b), a + np.copysign(R, a), b)
        side, size = np.copysign(1.0, b), np.clip(np.abs(b), 1e-100, 1e30)  # so that q cannot underflow
        k, miss = np.clip(R - side * a, 0, size), a - side * size
        q = 2 * k / np.square(size + k)
        slope = settled + side @ positive - tau @ negative
        linear = half * (slope + 2 * (q * miss) @ positive) - limit * u
        C += (positive.T * q[:, None]) @ positive * (half[:, :, None] * half[:, None])
        C[:, face] = C[:, :, face] = linear / 2
        C[:, face, face] = (slope * centre).sum(axis=1) + (q * miss * miss).sum(axis=1) - limit * N

        parabolas = (q * np.square(np.abs(miss) + R)).sum(axis=1)
        error = frame.allowance + gamma(len(cut) + p + 24) * parabolas + gamma(2 * p + 24) * 3 * limit * K
        D = np.array([witness.values[:p] for witness in batch]) * (limit * N)[:, None]
        D = np.where(np.arange(p) == face, D, np.maximum(D, 0))
        slack = -D.sum(axis=1) - error - gamma(p + 8) * np.abs(D).sum(axis=1)
        D += 0.9 * slack[:, None] / p
        closed = (slack > 0).all() and semidefinite(D[:, None] * np.eye(p) - C)
        require(closed, "a box is not closed by its witness")


def _spread_out(batch: list[Witness], p: int, cut: Any, n: int) -> Floats:
    """Each box's b or τ for each of the `cut` samples; NaN where its witness has none."""
    column = np.full(n, len(cut))
    column[cut] = np.arange(len(cut))
    chosen = np.full((len(batch), len(cut) + 1), np.nan)
    boxes = np.repeat(np.arange(len(batch)), [len(witness.values[p:]) for witness in batch])
    samples = np.concatenate([witness.indices[p:] for witness in batch])
    chosen[boxes, column[samples]] = np.concatenate([witness.values[p:] for witness in batch])
    return chosen[:, :-1]
