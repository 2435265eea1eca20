"""What the two branch-and-bound searches have in common.

An open node is a row of floats that starts with its depth and its sign. It describes itself fully, so
any worker can take it up, and a search can stop at any point without losing a node.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats
from ..kernels.jit import clock, step
from ..kernels.lanes import own_zeros

DEPTH, SIGN = 0, 1
MAX_DEPTH = 160
"""How far a kernel descends from one node before it hands the descendants back."""

TAKEN, LEFT, FOUND, STUCK, WORK, SETUP = range(6)
_MAX_VIOLATORS = 32


class Ledger(NamedTuple):
    """Where a kernel records its results."""

    left: Floats  # nodes still open
    violators: Floats  # a direction, then its sign
    counts: NDArray[np.int64]  # indexed by TAKEN ... SETUP


class Outcome(NamedTuple):
    """Unless `failed`, every given node is either closed or covered by those `left`."""

    left: Floats
    violators: Floats
    failed: bool  # a violator was found, or rounding keeps a node open
    work: int
    setup: int  # the part of `work` spent on taking up the given nodes
    seconds: float


@step
def must_stop(ledger: Ledger, budget: int) -> bool:
    """Whether to hand back what is open, while there is still room to."""
    counts = ledger.counts
    crowded = counts[LEFT] + 2 * MAX_DEPTH + 4 > len(ledger.left) or counts[FOUND] == len(ledger.violators)
    return crowded or counts[WORK] >= budget


@step
def record_violator(ledger: Ledger, direction: Floats, sign: float) -> None:
    row, p = ledger.counts[FOUND], ledger.violators.shape[1] - 1
    for j in range(p):
        ledger.violators[row, j] = direction[j]
    ledger.violators[row, p] = sign
    ledger.counts[FOUND] += 1


class Search(ABC):
    """Shows that Σ ±ρ_i relu(z_i·w) ≤ threshold · ‖w‖. Work is counted in about nanoseconds."""

    name: str
    stride: int  # the levels that an estimate of the tree takes at a time
    glance: int  # how many nodes it starts with: all the roots, since they differ widely
    task_work: int  # the least that is worth running at a time
    least_work = 0  # what a whole sweep is likely to take at least
    gleans = False  # whether a sweep that has failed should go on, to find more violators
    order: int  # the length of w

    @abstractmethod
    def roots(self) -> Floats:
        """Nodes that cover every neuron, of both signs."""

    @abstractmethod
    def _explore(self, nodes: Floats, threshold: float, budget: int, depth: int, ledger: Ledger) -> None:
        """Run the kernel."""

    def run(self, nodes: Floats, threshold: float, budget: int, depth: int = MAX_DEPTH) -> Outcome:
        """Search below `nodes`, in order and depth first, for `depth` levels or until `budget` is spent."""
        began = clock()
        room = 4 * MAX_DEPTH + (len(nodes) << depth if depth < MAX_DEPTH else 0)
        ledger = Ledger(
            np.empty((room, nodes.shape[1])),
            np.empty((_MAX_VIOLATORS, self.order + 1)),
            own_zeros(6, dtype=np.int64),
        )
        self._explore(np.array(nodes, order="C"), float(threshold), int(budget), depth, ledger)
        taken, left, found, stuck, work, setup = ledger.counts.tolist()
        still_open = np.concatenate((nodes[taken:], ledger.left[:left]))
        return Outcome(still_open, ledger.violators[:found], found + stuck > 0, work, setup, clock() - began)
