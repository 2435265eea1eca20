"""The rule that closes a node of the cancellation search, for any number of features.

A node has fixed the side σ_i = ±1 of some positive samples: σ_i z_i·w ≥ 0. Since relu(t) = (t + |t|)/2,

    2·score = g_0·w + Σ_k |g_k·w| − Σ_j |ρ_j| |z_j·w|,

where g_k = ρ_k z_k runs over the other positive samples, j over the negative ones, and
g_0 = Σ (1 + σ_i) ρ_i z_i, with σ_i = 0 where it is not fixed. Let samples cancel each other: for any matrix
C, put a_k = g_k − Σ_i C_ik z_i. By the triangle inequality

    2·score ≤ Σ_{k≥0} |a_k·w| + Σ_i max(x_i, 0) |z_i·w|,

where the excess x_i is Σ_{k≥1} |C_ik|, plus σ_i C_i0 if the side is fixed, and otherwise plus |C_i0| less the
capacity max(−ρ_i, 0). By Cauchy and Schwarz, for any b > 0,

    (Σ |a_k·w|)² ≤ (Σ b_k) wᵀMw,    M = Σ a_k a_kᵀ / b_k.

Take ‖w‖ ≤ 1. With free biases also |w_b| ≤ R/K. So the last entry of each a_k may be multiplied by any
θ ≤ 1, and w_b divided by it, which leaves w no longer than √(1 + (R/K)²(1/θ² − 1)).

The witness is θ, then b with b_0 last, then the entries of C, at the index i(n + 1) + k, with k = n for 0.

Rounding: if no sum has more than m terms, then A and the excesses move the bound by at most
γ_{m+4} Σ_i (2|ρ_i| + Σ_k |C_ik|) |z_i|·|w| each. M is within γ_{n+8} trace(M) of exact, and what its
eigenvalues are compared with, within n + 24 roundings. Underflow is far below `semidefinite`'s margin.
"""

import math
from typing import NamedTuple

import numpy as np

from .presolve import Rows
from .rounding import Record, gamma, require, semidefinite
from .tree import CLOSED, DEEPEST, Witness

MOST_AXES = 4096


class Node(NamedTuple):
    sign: int
    on: tuple[int, ...]
    off: tuple[int, ...]


class CancellationRule:
    def __init__(self, rows: Rows, threshold: float, header: Record) -> None:
        self.Z, self.rho, self.reach, self.threshold = rows.Z, rows.rho, rows.reach, threshold
        self.slope = 1.0 if rows.radius is None else rows.radius / rows.constant
        require(self.Z.shape[1] <= MOST_AXES, f"a cancellation search has over {MOST_AXES:,} axes")

    def roots(self) -> list[Node]:
        return [Node(1, (), ()), Node(-1, (), ())]

    def split(self, node: Node, i: int) -> tuple[Node, Node]:
        sign, on, off = node
        require(sign * self.rho[i] > 0 and i not in on + off, "a split is not on a free positive sample")
        require(len(on + off) < DEEPEST, "a tree is past the limits of size")
        return Node(sign, on, (*off, i)), Node(sign, (*on, i), off)

    def close(self, witnesses: list[Witness]) -> None:
        for witness in witnesses:
            require(witness.move == CLOSED and self._closes(witness), "a node is not closed by its witness")

    def _closes(self, witness: Witness) -> bool:
        Z, (n, p), rho = self.Z, self.Z.shape, witness.node.sign * self.rho
        side = np.zeros(n)
        side[list(witness.node.on)], side[list(witness.node.off)] = 1, -1
        free = np.append((rho > 0) & (side == 0), True)
        first = 1 + int(free.sum())
        theta, b, C = witness.values[0], witness.values[1:first], witness.values[first:]
        i, k = np.divmod(witness.indices[first:], n + 1)
        if not (1e-10 <= theta <= 1 and len(b) == first - 1 and b.min() >= 1e-100 and free[k].all()):
            return False

        head = np.bincount(i, C * (k == n), n)
        mass = np.bincount(i, np.abs(C) * (k < n), n)
        excess = mass + np.where(side == 0, np.abs(head) - np.maximum(-rho, 0), side * head)
        terms = n + max(np.bincount(i).max(initial=0), np.bincount(k).max(initial=0))
        rounding = 2 * gamma(terms + 4) * (2 * np.abs(rho) + np.bincount(i, np.abs(C), n))
        charge = 1.01 * float((np.maximum(excess, 0) + rounding) @ self.reach)

        cancelled = np.column_stack([np.bincount(k, C * column[i], n + 1) for column in Z.T])
        A = (np.vstack((rho[:, None] * Z, ((1 + side) * rho) @ Z)) - cancelled)[free]
        A[:, -1] *= theta
        M = (A.T / b) @ A
        room = (2 * self.threshold - charge) / math.sqrt(1 + self.slope**2 * (1 / theta**2 - 1))
        level = room**2 / b.sum() * (1 - gamma(n + 24))
        return room > 0 and semidefinite(level * np.eye(p) - M, gamma(n + 8) * np.trace(M))
