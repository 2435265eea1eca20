"""Branch and bound over which positive samples are on: few rows, any number of features.

A node is (depth, sign, the state of each sample...). `sample_bound` closes it or it is split on one
undecided sample; with none left it is a leaf.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats
from ..kernels.budget import SECOND
from ..kernels.jit import kernel, step
from ..kernels.lanes import DOUBLES, own_zeros, padded_zeros
from ..kernels.linear import clear, set_multiple
from ..kernels.rows import Rows
from ..kernels.zonotope import Zonotope
from .leaf import CLOSED, OPEN, VIOLATED, close_leaf
from .rounding import gamma
from .sample_bound import NEGATIVE, OFF, ON, UNDECIDED, Node, Relaxation
from .sample_descent import close_node
from .tree import (
    DEPTH,
    LEFT,
    SETUP,
    SIGN,
    STUCK,
    TAKEN,
    WORK,
    Ledger,
    Search,
    must_stop,
    record_violator,
)

STATE = 2
WIDTH, COLUMN, VISITS = range(3)
_PATH_DOUBLES = 1 << 23


class Data(NamedTuple):
    rows: Rows
    rho: Floats
    inner_rows: Rows  # for nodes that are not leaves; see `SampleSearch`
    inner_share: float
    noise: Floats


class Path(NamedTuple):
    """The nodes from a starting one to the current one, by level."""

    levels: NDArray[np.int64]  # columns WIDTH ... VISITS
    state: NDArray[np.int8]
    owner: NDArray[np.int64]
    C: Floats
    V: Floats
    on: NDArray[np.uint8]

    @classmethod
    def for_size(cls, n: int, width: int, depth: int) -> "Path":
        levels = max(1, min(width, depth, _PATH_DOUBLES // (n * (width + DOUBLES))))
        return cls(
            own_zeros(levels, 3, dtype=np.int64),
            np.zeros((levels, n), np.int8),
            np.zeros((levels, width), np.int64),
            padded_zeros(levels, n, width, fill=False),
            padded_zeros(levels, width, DOUBLES),
            own_zeros(n, dtype=np.uint8),
        )


@step
def _stir(data: Data, V: Floats, width: int, keep: float, offset: int) -> None:
    """Add noise to V, so that it does not stay in a subspace."""
    for k in range(width):
        squares = 0.0
        for r in range(DOUBLES):
            V[k, r] = (V[k, r] if keep else 0.0) + data.noise[(offset + k * DOUBLES + r) % len(data.noise)]
            squares += V[k, r] ** 2
        set_multiple(V[k], 1 / math.sqrt(squares), V[k])


@step
def _plant(data: Data, path: Path, node: Floats) -> None:
    width, C = 1, path.C[0]
    for j in range(len(data.rho)):
        weight, state = node[SIGN] * data.rho[j], int(node[STATE + j])
        path.state[0, j] = state
        clear(C[j])
        C[j, 0] = weight if state == ON else 0.0 if state == OFF else weight / 2
        if state == UNDECIDED:
            C[j, width], path.owner[0, width] = weight / 2, j
            width += 1
    path.levels[0, WIDTH] = width
    _stir(data, path.V[0], width, 0.0, 0)


@step
def _descend(data: Data, path: Path, level: int, state: int, offset: int) -> None:
    """Fill `level` with its parent, the parent's chosen sample given `state`."""
    last, k = path.levels[level - 1, WIDTH] - 1, path.levels[level - 1, COLUMN]
    C = path.C[level]
    for j in range(len(data.rho)):
        path.state[level, j] = path.state[level - 1, j]
        set_multiple(C[j, : last + 1], 1.0, path.C[level - 1, j])
        C[j, 0] += C[j, k] if state == ON else -C[j, k]
        C[j, k] = C[j, last]
        C[j, last] = 0.0
    for column in range(last):
        source = last if column == k else column
        path.owner[level, column] = path.owner[level - 1, source]
        set_multiple(path.V[level, column], 1.0, path.V[level - 1, source])
    path.state[level, path.owner[level - 1, k]] = state
    path.levels[level, WIDTH] = last
    _stir(data, path.V[level], last, 1.0, offset)


@step
def _choose_column(path: Path, work: Relaxation, level: int) -> int:
    best, most = 1, -1.0
    for k in range(1, path.levels[level, WIDTH]):
        size = 0.0
        for j in range(path.C.shape[1]):
            size += abs(path.C[level, j, k])
        if work.D[k] * size > most:
            best, most = k, work.D[k] * size
    return best


@step
def _judge(
    data: Data,
    path: Path,
    work: Relaxation,
    space: Zonotope,
    level: int,
    sign: float,
    threshold: float,
    ledger: Ledger,
) -> int:
    n, p, width = len(data.rho), len(work.A), path.levels[level, WIDTH]
    state, C = path.state[level], path.C[level]
    if width > 1:
        inner = threshold * data.inner_share
        node = Node(data.rho, sign, state, path.owner[level], C, path.V[level], width)
        closed, iterations = close_node(data.inner_rows, node, work, inner, 10 if level else 40)
        each = n * (40 + (width + DOUBLES) * (p + 6) // 7) + 40 * width
        ledger.counts[WORK] += (iterations + 1) * each
        ledger.counts[SETUP] += 0 if level else 2 * iterations * each // 3  # it inherited nothing
        return CLOSED if closed else OPEN
    clear(space.shortest)
    for j in range(n):
        path.on[j] = state[j] == ON
        for c in range(p):
            space.shortest[c] += C[j, 0] * data.inner_rows.by_row[j, c]
    verdict, spent = close_leaf(data.rows, space, data.rho, sign, path.on, threshold)
    ledger.counts[WORK] += spent
    return verdict


@step
def _search_below(
    data: Data,
    path: Path,
    work: Relaxation,
    space: Zonotope,
    node: Floats,
    threshold: float,
    budget: int,
    ledger: Ledger,
) -> None:
    level = 0
    while level >= 0:
        verdict = _judge(data, path, work, space, level, node[SIGN], threshold, ledger)
        if verdict == VIOLATED:  # the proof has failed, but other violators are worth finding
            record_violator(ledger, space.shortest, node[SIGN])
        if verdict != OPEN:
            level -= 1
        elif path.levels[level, WIDTH] == 1:
            ledger.counts[STUCK] += 1
            return
        else:
            path.levels[level, COLUMN], path.levels[level, VISITS] = _choose_column(path, work, level), 0
        while level >= 0:  # find the next child, handing back those that we cannot descend into
            here = path.levels[level]
            if here[VISITS] == 2:
                level -= 1
                continue
            state = ON if here[VISITS] == 0 else OFF
            here[VISITS] += 1
            if level + 1 < len(path.levels) and not must_stop(ledger, budget):
                level += 1
                _descend(data, path, level, state, ledger.counts[WORK])
                break
            out = ledger.left[ledger.counts[LEFT]]
            out[DEPTH], out[SIGN] = node[DEPTH] + level + 1, node[SIGN]
            for j in range(len(data.rho)):
                out[STATE + j] = state if j == path.owner[level, here[COLUMN]] else path.state[level, j]
            ledger.counts[LEFT] += 1


@kernel
def _explore(
    data: Data,
    path: Path,
    work: Relaxation,
    space: Zonotope,
    nodes: Floats,
    threshold: float,
    budget: int,
    ledger: Ledger,
) -> None:
    for k in range(len(nodes)):
        if k > 0 and must_stop(ledger, budget):
            return
        _plant(data, path, nodes[k])
        ledger.counts[TAKEN] += 1
        _search_below(data, path, work, space, nodes[k], threshold, budget, ledger)


class SampleSearch(Search):
    name, stride, glance, task_work = "samples", 2, 4, SECOND // 50
    gleans = True  # many features, so many peaks to miss

    def __init__(self, Z: Floats, rho: Floats, reach: float | None) -> None:
        """`reach` is R when biases are free: only neurons with |b| ≤ R‖w_x‖ then matter.

        The rows are then (x, K) with a huge K, on which coordinate descent would stall. Inner nodes use
        a K′ near 4R instead, which lengthens those neurons by a factor of at most √(1 + R²/K′²).
        """
        self.order = Z.shape[1]
        rows = inner_rows = Rows.of(Z)
        share = 1.0
        if reach is not None:
            inner_rows = Rows.of(np.column_stack((Z[:, :-1], np.full(len(Z), 4 * reach))))
            share = (1 - gamma(8)) / math.sqrt(1 + 1 / 16)
        noise = np.random.default_rng(0).uniform(-0.2, 0.2, 1021)
        self.data = Data(rows, np.array(rho), inner_rows, share, noise)

    def roots(self) -> Floats:
        signs = np.array([[1.0], [-1.0]])
        return np.hstack((np.zeros((2, 1)), signs, np.where(signs * self.data.rho > 0, UNDECIDED, NEGATIVE)))

    def _explore(self, nodes: Floats, threshold: float, budget: int, depth: int, ledger: Ledger) -> None:
        n, width = len(self.data.rho), 1 + int((nodes[:, STATE:] == UNDECIDED).sum(axis=1).max())
        scratch = Path.for_size(n, width, depth), Relaxation.for_size(n, self.order, width)
        _explore(self.data, *scratch, Zonotope.for_rows(self.data.rows), nodes, threshold, budget, ledger)
