"""Branch and bound over boxes of directions: any number of rows, up to 15 features.

`box_frame` sets up the coordinates, `box_tree` tracks the samples, and a box is closed by `box_bound` or
`box_leaves`, or else bisected. Centres and half-widths are dyadic with fewer than 50 bits, so two
children cover their parent exactly.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.budget import SECOND
from ...kernels.jit import kernel, step
from ...kernels.lanes import SINGLES, load, store, total, zeros_for
from ...kernels.linear import add_multiple, clear
from ..leaf import CLOSED, OPEN, VIOLATED
from ..rounding import EPS, EPS32
from ..tree import LEFT, SETUP, SIGN, STUCK, TAKEN, WORK, Ledger, Search, must_stop, record_violator
from .bound import BLAME, CURVE, LINEAR, TANGENT, Box, close_box
from .frame import MAX_ORDER, Frame, make_frame, with_pairs
from .leaves import Leaves, close_by_leaves, count_bundles
from .load import load_box
from .path import (
    AXIS,
    CALM,
    CENTRE,
    FACE,
    NEGATIVES,
    POSITIVES,
    START,
    VISITS,
    Tree,
    descend,
    plant,
    spare_room,
    write_child,
)

_NARROWEST = 2.0**-46
_FEW_BUNDLES = 4


@step
def _excess_at_centre(box: Box, face: int, positives: int, negatives: int) -> tuple[float, float]:
    """Left side less right side at the box's centre, and the size of its terms."""
    start = (positives + SINGLES - 1) & -SINGLES
    excess = size = zeros_for(box.tiles)
    for first in range(0, start + negatives, SINGLES):
        term = abs(load(box.tiles, first + face))
        excess += term if first < start else -term
        size += term
    return total(excess) + box.vectors[LINEAR, face], total(size) * (start + negatives + 8)


@step
def _choose_axis(tree: Tree, box: Box, level: int, p: int) -> int:
    """The axis that most of the bound's error comes from; −1 if it cannot be halved again."""
    axis, most = -1, -1.0
    for j in range(p):
        blame = box.vectors[BLAME, j] + 1.1 * (box.vectors[CURVE, j] - box.vectors[TANGENT, j] ** 2)
        blame += 0.04 * abs(box.vectors[LINEAR, j])
        if tree.half[level, j] > 0 and blame > most:
            axis, most = j, blame
    return axis if axis >= 0 and tree.half[level, axis] > _NARROWEST else -1


@step
def _judge(
    frame: Frame,
    tree: Tree,
    box: Box,
    leaves: Leaves,
    level: int,
    node: Floats,
    threshold: float,
    ledger: Ledger,
) -> int:
    """Close the box at `level`, find a violator in it, or leave it OPEN."""
    n, p, face, here = len(frame.rho), len(frame.scales), int(node[FACE]), tree.levels[level]
    positives, unit, size, raised = load_box(frame, tree, box, level, face, 2 * threshold * frame.shrink)
    negatives = here[NEGATIVES]
    allowance = frame.allowance * unit + 8 * p * EPS
    patience = 4 if level == 1 else 0
    closed, iterations = close_box(
        box, tree.moments[level], p, face, positives, negatives, size, allowance, patience
    )
    cut = positives + negatives
    ledger.counts[WORK] += 300 + 10 * p + 8 * cut + iterations * (150 + 20 * p + cut * (p + 4) // 10)
    ledger.counts[WORK] += 9 * here[POSITIVES] if len(frame.pairs.partner) else 0
    if closed:
        return CLOSED
    for q in range(0, negatives, SINGLES):
        slopes = load(box.slope, ((positives + SINGLES - 1) & -SINGLES) + q)
        store(tree.slope, here[START] + here[POSITIVES] + q, slopes)

    excess, terms = _excess_at_centre(box, face, positives, negatives)
    excess -= raised
    if excess > 2 * allowance + 2 * EPS32 * (8 * size + terms) + 2 * (1 - frame.shrink):
        direction = leaves.space.shortest
        clear(direction)
        facing = 0.0
        for j in range(p):
            facing += node[SIGN] * frame.samples[frame.linear, j] * tree.centre[level, j]
        for j in range(p):
            add_multiple(direction, tree.centre[level, j] * (1.0 if facing >= 0 else -1.0), frame.basis[j])
        return VIOLATED

    # A leaf costs passes over all n rows, so larger tables bisect for longer before they try them.
    few = count_bundles(frame, tree, level, _FEW_BUNDLES) <= _FEW_BUNDLES
    here[CALM] = tree.levels[level - 1, CALM] + 1 if few and excess > -0.15 else 0
    if here[CALM] == 0 or 1 << min(14 + here[CALM], 60) < n * n:
        return OPEN
    verdict, work = close_by_leaves(
        frame, tree, leaves, level, node[SIGN], threshold, 8 << min(here[CALM], 30)
    )
    ledger.counts[WORK] += work
    return verdict


@step
def _search_below(
    frame: Frame,
    tree: Tree,
    box: Box,
    leaves: Leaves,
    node: Floats,
    threshold: float,
    budget: int,
    depth: int,
    ledger: Ledger,
) -> None:
    level, side, room = 1, 0.0, len(tree.listed) - spare_room(len(frame.rho))
    while level > 0:
        descend(frame, tree, box, level, side)
        verdict = _judge(frame, tree, box, leaves, level, node, threshold, ledger)
        if verdict == VIOLATED:
            record_violator(ledger, leaves.space.shortest, node[SIGN])
            return
        if verdict == CLOSED:
            level -= 1
        else:
            tree.levels[level, AXIS] = _choose_axis(tree, box, level, len(frame.scales))
            if tree.levels[level, AXIS] < 0:
                ledger.counts[STUCK] += 1
                return
        while level > 0:  # find the next child, handing back those that we cannot descend into
            here = tree.levels[level]
            if here[VISITS] == 2:
                level -= 1
                continue
            side = 2.0 * here[VISITS] - 1
            here[VISITS] += 1
            fits = here[START] + 2 * (here[POSITIVES] + here[NEGATIVES]) <= room
            if level < depth and fits and not must_stop(ledger, budget):
                level += 1
                break
            write_child(tree, level, side, node, ledger.left[ledger.counts[LEFT]])
            ledger.counts[LEFT] += 1


@kernel
def _explore(
    frame: Frame,
    tree: Tree,
    box: Box,
    leaves: Leaves,
    nodes: Floats,
    threshold: float,
    budget: int,
    depth: int,
    ledger: Ledger,
) -> None:
    for k in range(len(nodes)):
        if k > 0 and must_stop(ledger, budget):
            return
        plant(frame, tree, box, nodes[k])
        setup = 2 * len(frame.rho)
        ledger.counts[TAKEN] += 1
        ledger.counts[WORK] += setup
        ledger.counts[SETUP] += setup
        _search_below(frame, tree, box, leaves, nodes[k], threshold, budget, depth, ledger)


class BoxSearch(Search):
    name, stride, glance = "boxes", 4, 2 * MAX_ORDER

    def __init__(self, Z: Floats, rho: Floats, bundle: NDArray[np.int64], threshold: float) -> None:
        """`threshold` is about the least that will be asked for; it only shapes the boxes."""
        self.order = Z.shape[1]
        self.frame = make_frame(Z, rho, bundle, threshold)
        self.task_work = min(max(250 * len(Z), SECOND // 200), SECOND // 4)  # each node's start costs O(n)
        self.least_work = 1000 * len(Z)
        self._spare: list[tuple[Tree, Box, Leaves]] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_spare": []}

    def roots(self) -> Floats:
        p = self.order
        nodes = np.zeros((2, p, CENTRE + 2 * p))
        nodes[0, :, SIGN], nodes[1, :, SIGN], nodes[:, :, FACE] = 1, -1, np.arange(p)
        nodes[:, :, CENTRE : CENTRE + p], nodes[:, :, CENTRE + p :] = np.eye(p), 1 - np.eye(p)
        return nodes.reshape(2 * p, -1)

    def _explore(self, nodes: Floats, threshold: float, budget: int, depth: int, ledger: Ledger) -> None:
        n = len(self.frame.rho)
        try:
            tree, box, leaves = self._spare.pop()
        except IndexError:
            tree, box, leaves = Tree.for_samples(n), Box.for_samples(n), Leaves.for_frame(self.frame)
        leaves.verdicts.fill(0)  # they were for another threshold
        _explore(self.frame, tree, box, leaves, nodes, threshold, budget, depth, ledger)
        self._spare.append((tree, box, leaves))


class PairedBoxSearch(BoxSearch):
    """Dearer by the box, but with far fewer boxes when the rows lie in clusters."""

    name = "pairs"

    def __init__(self, Z: Floats, rho: Floats, bundle: NDArray[np.int64], threshold: float) -> None:
        super().__init__(Z, rho, bundle, threshold)
        self.frame = with_pairs(self.frame)
