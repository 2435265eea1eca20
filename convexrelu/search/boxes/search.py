"""The box search's steps for the tree walk.

`frame` sets up the coordinates, `path` tracks the samples, and a box is closed by `bound` or `leaves`, or
else bisected. Centres and half-widths are dyadic with fewer than 50 bits, so two children cover their
parent exactly. The walk's level k is the path's k + 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checker.presolve import Rows
from ...checker.tree import LEAVES
from ...core.validation import Floats
from ...kernels.budget import SECOND
from ...kernels.jit import kernel, step
from ...kernels.lanes import SINGLES, load, store, total, zeros_for
from ...kernels.linear import add_multiple, clear
from ..rounding import EPS, EPS32
from ..tree import (
    CLOSED,
    MAX_DEPTH,
    OPEN,
    SIGN,
    VIOLATED,
    WORK,
    Ledger,
    Search,
    log_entry,
    log_violator,
    tree_walk,
)
from .bound import CURVATURE, DIAGONAL, LINEAR, NORM_CURVE, TANGENT, Box, close_box, whole_tiles
from .frame import Frame, lay_out, whitening
from .leaves import Leaves, close_by_leaves, count_bundles
from .load import load_box
from .path import AXIS, CENTRE, FACE, NEGATIVES, POSITIVES, START, STREAK, Path, descend, plant, write_child

_NARROWEST = 2.0**-46
_FEW_BUNDLES = 4


class State(NamedTuple):
    frame: Frame
    path: Path
    box: Box
    leaves: Leaves


@step
def _excess_at_centre(box: Box, face: int, positives: int, negatives: int) -> tuple[float, float]:
    """Left side less right side at the box's centre, and the size of its terms."""
    start = whole_tiles(positives)
    excess = size = zeros_for(box.tiles)
    for first in range(0, start + negatives, SINGLES):
        term = abs(load(box.tiles, first + face))
        excess += term if first < start else -term
        size += term
    return total(excess) + box.vectors[LINEAR, face], total(size) * (start + negatives + 8)


@step
def _choose_axis(path: Path, box: Box, level: int, p: int, room: float) -> int:
    """The axis that most of the bound's error comes from; OPEN if it cannot be halved again.

    If no axis's error comes near the `room` at the centre, the estimate missed the cause: take the widest.
    """
    axis, widest, most = OPEN, 0, -1.0
    for j in range(p):
        error = box.vectors[CURVATURE, j] + 1.1 * (box.vectors[NORM_CURVE, j] - box.vectors[TANGENT, j] ** 2)
        error += 0.04 * abs(box.vectors[LINEAR, j])
        if path.half[level, j] > 0 and error > most:
            axis, most = j, error
        widest = j if path.half[level, j] > path.half[level, widest] else widest
    axis = widest if most < 0.003 * room else axis
    path.levels[level, AXIS] = axis
    return axis if axis >= 0 and path.half[level, axis] > _NARROWEST else OPEN


@step
def _log_box(frame: Frame, path: Path, box: Box, level: int, unit: float, ledger: Ledger) -> None:
    first, positives = path.levels[level, START], path.levels[level, POSITIVES]
    for j in range(len(frame.scales)):
        log_entry(ledger, 0, box.vectors[DIAGONAL, j])
    for q in range(positives):
        mirrored = np.float32(path.value[first + q] * unit) < 0
        log_entry(ledger, frame.source[path.listed[first + q]], -box.vertex[q] if mirrored else box.vertex[q])
    for q in range(path.levels[level, NEGATIVES]):
        log_entry(
            ledger, frame.source[path.listed[first + positives + q]], -box.slope[whole_tiles(positives) + q]
        )


@step
def _judge(state: State, depth: int, node: Floats, ledger: Ledger) -> int:
    frame, path, box, leaves, level = state.frame, state.path, state.box, state.leaves, depth + 1
    n, p, face, here = len(frame.rho), len(frame.scales), int(node[FACE]), path.levels[level]
    unit, size = load_box(frame, path, box, level, face, 2 * ledger.threshold * frame.shrink)
    positives, negatives = here[POSITIVES], here[NEGATIVES]
    # The last term also leaves the checker room for its cruder allowance.
    allowance = frame.allowance * unit + 16 * (p + 12) * (4 + size) * EPS
    closed, iterations = close_box(
        box, path.moments[level], p, face, positives, negatives, size, allowance, 0 if depth else 4
    )
    cut = positives + negatives
    ledger.counts[WORK] += 300 + 10 * p + 8 * cut + iterations * (150 + 20 * p + cut * (p + 4) // 10)
    if closed:
        if len(ledger.moves):
            _log_box(frame, path, box, level, unit, ledger)
        return CLOSED
    for q in range(0, negatives, SINGLES):
        store(path.slope, here[START] + positives + q, load(box.slope, whole_tiles(positives) + q))

    excess, terms = _excess_at_centre(box, face, positives, negatives)
    if excess > 2 * allowance + 2 * EPS32 * (8 * size + terms) + 2 * (1 - frame.shrink):
        direction = leaves.space.shortest
        clear(direction)
        facing = 0.0
        for j in range(p):
            facing += node[SIGN] * frame.samples[frame.linear, j] * path.centre[level, j]
        for j in range(p):
            add_multiple(direction, path.centre[level, j] * (1.0 if facing >= 0 else -1.0), frame.basis[j])
        log_violator(ledger, direction, node[SIGN])
        return VIOLATED

    # Far below the threshold, bisection in few dimensions is cheaper than many leaves.
    bundles = _FEW_BUNDLES if excess > -0.15 else min(_FEW_BUNDLES, p - 1)
    few = count_bundles(frame, path, level, bundles) <= bundles
    # A leaf costs passes over all n rows, so larger tables bisect for longer before they try them.
    here[STREAK] = path.levels[level - 1, STREAK] + 1 if few else 0
    if here[STREAK] and 1 << min(14 + here[STREAK], 60) >= n * n:
        most = 8 << min(here[STREAK], 30)
        verdict, work = close_by_leaves(
            frame, path, leaves, level, node[SIGN], ledger.threshold, most, ledger
        )
        ledger.counts[WORK] += work
        if verdict == VIOLATED:
            log_violator(ledger, leaves.space.shortest, node[SIGN])
        if verdict != OPEN:
            return LEAVES if verdict == CLOSED else VIOLATED
    return _choose_axis(path, box, level, p, -excess)


@step
def _descend(state: State, depth: int, side: float) -> bool:
    parent = state.path.levels[depth]
    fits = parent[START] + 2 * (parent[POSITIVES] + parent[NEGATIVES]) + SINGLES <= len(state.path.listed)
    if fits:
        descend(state.frame, state.path, state.box, depth + 1, side)
    return fits


@step
def _plant(state: State, node: Floats, ledger: Ledger) -> None:
    plant(state.frame, state.path, state.box, node)
    _descend(state, 0, 0.0)
    ledger.counts[WORK] += 2 * len(state.frame.rho)


@step
def _write_child(state: State, depth: int, side: float, node: Floats, out: Floats) -> None:
    write_child(state.path, depth + 1, side, node, out)


_walk = tree_walk(_plant, _judge, _descend, _write_child, goes_on=False)


@kernel
def _explore(state: State, nodes: Floats, ledger: Ledger) -> None:
    _walk(state, nodes, ledger)


class BoxSearch(Search):
    name, levels = "boxes", MAX_DEPTH

    def __init__(self, rows: Rows, bundle: NDArray[np.int64], threshold: float) -> None:
        """`threshold` is about the least that will be asked for; it only shapes the boxes."""
        Z = rows.Z
        (n, p), (axes, scales) = Z.shape, whitening(Z, rows.rho, threshold)
        self.order, self.header = p, {"axes": axes, "scales": scales}
        self.frame = lay_out(Z, rows.rho, bundle, axes, scales)
        self.task_work = min(max(250 * n, SECOND // 200), SECOND // 4)  # each node's start costs O(n)
        self.least_work = 1000 * n
        nodes = np.zeros((2, p, CENTRE + 2 * p))
        nodes[0, :, SIGN], nodes[1, :, SIGN], nodes[:, :, FACE] = 1, -1, np.arange(p)
        nodes[:, :, CENTRE : CENTRE + p], nodes[:, :, CENTRE + p :] = np.eye(p), 1 - np.eye(p)
        self.roots = nodes.reshape(2 * p, -1)

    def _scratch(self) -> State:
        n = len(self.frame.rho)
        return State(self.frame, Path.for_samples(n), Box.for_samples(n), Leaves.for_frame(self.frame))

    def _explore(self, state: State, nodes: Floats, ledger: Ledger) -> None:
        state.leaves.verdicts.fill(0)  # they were for another threshold, or another record
        _explore(state, nodes, ledger)
