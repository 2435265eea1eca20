"""The one depth-first walk, which both searches' kernels are built on.

An open node is a row of floats that starts with its depth and its sign. It describes itself fully, so
any worker can take it up, and a search can stop at any point without losing a node.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checker.rounding import Record
from ..checker.tree import CLOSED, DEFERRED, LEAF, LEAVES
from ..core.validation import Floats
from ..kernels.budget import Budget
from ..kernels.clock import clock
from ..kernels.jit import step
from ..kernels.lanes import own_zeros

DEPTH, SIGN = 0, 1
MAX_DEPTH = 160
"""How far a kernel descends from one node before it hands the descendants back."""

OPEN, VIOLATED = -5, -6
"""Verdicts, beside the checker's moves. A node that is OPEN and cannot be split fails the search."""

TAKEN, LEFT, FOUND, STUCK, WORK, MOVES, ENTRIES = range(7)
_MAX_VIOLATORS = 32


class Ledger(NamedTuple):
    """A kernel's limits, and where it writes its results. Without room for `moves`, none is logged."""

    threshold: float
    budget: int
    left: NDArray[Any]  # nodes still open
    violators: Floats  # a direction, then its sign
    counts: NDArray[np.int64]  # indexed by TAKEN ... ENTRIES
    visits: NDArray[np.int64]  # by level: how many children were begun
    moves: NDArray[np.int64]  # each move, and how many entries were logged up to it
    indices: NDArray[np.int64]
    values: Floats


class Outcome(NamedTuple):
    """Unless `failed`, each of the first `taken` nodes is closed, but for the descendants `left`."""

    taken: int
    left: NDArray[Any]
    violators: Floats
    failed: bool  # a violator was found, or rounding keeps a node open
    work: int
    seconds: float
    record: Record | None  # the choices, as `checker.tree` reads them, but for their `starts`


@step
def log_entry(ledger: Ledger, index: int, value: float) -> None:
    """Add to the next move's witness. What does not fit is only counted."""
    place = ledger.counts[ENTRIES]
    if place < len(ledger.values):
        ledger.indices[place], ledger.values[place] = index, value
    ledger.counts[ENTRIES] += 1


@step
def log_move(ledger: Ledger, move: int) -> None:
    place = ledger.counts[MOVES]
    if place < len(ledger.moves):
        ledger.moves[place, 0], ledger.moves[place, 1] = move, ledger.counts[ENTRIES]
    ledger.counts[MOVES] += 1


@step
def log_violator(ledger: Ledger, direction: Floats, sign: float) -> None:
    row, p = ledger.counts[FOUND], ledger.violators.shape[1] - 1
    for j in range(p):
        ledger.violators[row, j] = direction[j]
    ledger.violators[row, p] = sign
    ledger.counts[FOUND] += 1


@step
def _must_stop(ledger: Ledger) -> bool:
    """Whether to hand back what is open, while there is still room to."""
    counts = ledger.counts
    crowded = counts[LEFT] + 2 * len(ledger.visits) + 2 > len(ledger.left)
    return crowded or counts[FOUND] == len(ledger.violators) or counts[WORK] >= ledger.budget


def tree_walk(
    plant: Callable[..., None],
    judge: Callable[..., int],
    descend: Callable[..., bool],
    write_child: Callable[..., None],
    goes_on: bool,
) -> Any:
    """The step `walk(state, nodes, ledger)`, from a search's own steps:

    - plant(state, node, ledger) makes an open node level 0;
    - judge(state, level, node, ledger) returns a verdict, or what to split on;
    - descend(state, level, side) fills `level` with a child of the one above, if there is room;
    - write_child(state, level, side, node, out) describes a child of `level` as an open node.

    `goes_on` says whether to look for more violators below a node that has one.
    """

    @step
    def walk(state: Any, nodes: NDArray[Any], ledger: Ledger) -> None:
        counts, visits = ledger.counts, ledger.visits
        for k in range(len(nodes)):
            if k > 0 and _must_stop(ledger):
                return
            plant(state, nodes[k], ledger)
            counts[TAKEN] += 1
            level = 0
            while level >= 0:
                move = judge(state, level, nodes[k], ledger)
                log_move(ledger, move)
                if move == OPEN or (move == VIOLATED and not goes_on):
                    counts[STUCK] += 1
                    break
                visits[level] = 0 if move >= 0 else 2
                while level >= 0:  # find the next child, handing back those that we cannot descend into
                    if visits[level] == 2:
                        level -= 1
                        continue
                    side = 2.0 * visits[level] - 1
                    visits[level] += 1
                    if level + 1 < len(visits) and not _must_stop(ledger) and descend(state, level + 1, side):
                        level += 1
                        break
                    write_child(state, level, side, nodes[k], ledger.left[counts[LEFT]])
                    counts[LEFT] += 1
                    log_move(ledger, DEFERRED)

    return walk


class Search(ABC):
    """Shows that Σ ±ρ_i relu(z_i·w) ≤ threshold · ‖w‖. Work is counted in about nanoseconds."""

    name: str
    steepening = 2  # about how much more the goal takes than easier thresholds predict
    order: int  # the length of w
    levels: int  # how many a kernel holds at once
    task_work: int  # the least that is worth running at a time
    least_work: int  # what a whole sweep is likely to take at least
    header: Record  # what the checker must know of the search's own coordinates
    roots: NDArray[Any]  # nodes that cover every neuron, in the checker's order
    root_threshold: float | None = None
    """About the least threshold at which the roots close, once `prepare` has found it."""

    preparation = 0  # the work of that
    branches = True
    """Whether it can go below its roots."""

    def prepare(self, threshold: float, budget: Budget, work: float) -> Iterator[None]:
        """Spend up to about `work` on the roots, with pauses. No lower threshold will be asked for."""
        yield from ()

    @abstractmethod
    def _scratch(self) -> Any:
        """The state that one thread needs."""

    @abstractmethod
    def _explore(self, state: Any, nodes: NDArray[Any], ledger: Ledger) -> None:
        """Run the kernel."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_spare": []}

    def ledger(self, threshold: float, budget: int, room: int = 0) -> Ledger:
        return Ledger(
            float(threshold),
            int(budget),
            np.empty((4 * self.levels + 4, self.roots.shape[1]), self.roots.dtype),
            np.empty((_MAX_VIOLATORS, self.order + 1)),
            own_zeros(7, dtype=np.int64),
            own_zeros(self.levels, dtype=np.int64),
            np.empty((room // 4, 2), np.int64),
            np.empty(room, np.int64),
            np.empty(room),
        )

    def run(self, nodes: NDArray[Any], threshold: float, budget: int, logs: bool = False) -> Outcome:
        """Search below `nodes`, in order and depth first, until `budget` is spent."""
        began, spare = clock(), self.__dict__.setdefault("_spare", [])
        try:
            state = spare.pop()
        except IndexError:
            state = self._scratch()
        room = logs * (1 << 22)
        while True:
            ledger = self.ledger(threshold, budget, room)
            self._explore(state, np.array(nodes, order="C"), ledger)
            taken, left, found, stuck, work, moves, entries = ledger.counts.tolist()
            if not logs or max(4 * moves, entries) <= room:
                break
            room = 2 * max(4 * moves, entries)
        spare.append(state)
        record = self._record(ledger.moves[:moves], ledger) if logs else None
        failed, violators = found + stuck > 0, ledger.violators[:found]
        return Outcome(taken, ledger.left[:left], violators, failed, work, clock() - began, record)

    def _record(self, log: NDArray[np.int64], ledger: Ledger) -> Record:
        moves, ends = log.T
        indices = ledger.indices[: ends[-1]]
        return {
            "moves": moves.astype(np.int32),
            "sizes": np.diff(ends, prepend=0)[np.isin(moves, (CLOSED, LEAVES, LEAF))],
            "indices": indices.astype(np.min_scalar_type(-1 - indices.max(initial=0))),
            "values": self._compact(ledger.values[: ends[-1]]),
        }

    @staticmethod
    def _compact(values: Floats) -> NDArray[Any]:
        narrow = values.astype(np.float32)
        return narrow if np.array_equal(narrow, values) else values.copy()
