"""Closing a box by leaves, one for each way that its cut positive samples can be on or off.

`checker.leaves` derives the rule. Near a peak bisection alone would crawl. Verdicts are remembered by the
whole set of samples that are on, compared byte for byte.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checker.leaves import MOST_WAYS
from ...kernels.jit import step
from ...kernels.lanes import own_zeros, signed, unsigned
from ...kernels.linear import add_multiple, clear
from ...kernels.zonotope import Zonotope
from ..tree import CLOSED, OPEN, Ledger
from .frame import Frame
from .leaf import close_leaf, log_leaf
from .path import POSITIVES, START, Path

MAX_CUT = 62  # choices are bit masks


class Leaves(NamedTuple):
    space: Zonotope
    on: NDArray[np.uint8]
    words: NDArray[np.uint64]  # the same memory as `on`
    known: NDArray[np.uint64]  # sets whose verdict is known, each in the slot of its hash
    verdicts: NDArray[np.int8]  # times the leaf's sign; 0 for an empty slot
    choices: NDArray[np.int64]

    @classmethod
    def for_frame(cls, frame: Frame) -> Leaves:
        words = own_zeros(-(-len(frame.rho) // 8), dtype=np.uint64)
        slots = max(16, min(1 << 14, (1 << 19) // len(words)))
        return cls(
            Zonotope.for_rows(frame.rows),
            words.view(np.uint8),
            words,
            np.empty((slots, len(words)), np.uint64),
            np.zeros(slots, np.int8),
            np.empty(MOST_WAYS, np.int64),
        )


@step
def count_bundles(frame: Frame, path: Path, level: int, most: int) -> int:
    """How many different rows the cut positive samples are copies of, counting no further than most + 1."""
    start, count, bundles = path.levels[level, START], path.levels[level, POSITIVES], 0
    if count > MAX_CUT:
        return most + 1
    for q in range(start, start + count):
        if q == start or frame.bundle[path.listed[q]] != frame.bundle[path.listed[q - 1]]:
            bundles += 1
            if bundles > most:
                break
    return bundles


@step
def _exceeds(frame: Frame, path: Path, level: int, i: int, j: int) -> bool:
    """Whether z_i·w > z_j·w all over the box. `errors` covers the samples' error and this sum's."""
    size_i, size_j = abs(frame.rho[i]), abs(frame.rho[j])
    lead, doubt = 0.0, 2 * (frame.errors[i] / size_i + frame.errors[j] / size_j)
    for k in range(len(frame.scales)):
        difference = frame.samples[i, k] / size_i - frame.samples[j, k] / size_j
        lead += difference * path.centre[level, k]
        doubt += abs(difference) * path.half[level, k]
    return lead > doubt


@step
def _list_choices(frame: Frame, path: Path, leaves: Leaves, level: int, most: int) -> int:
    """List the sets of cut positive samples that can be on together; 0 if there are over `most`."""
    cut = path.listed[path.levels[level, START] :]
    count, choices = 1, leaves.choices
    choices[0] = 0
    for q in range(path.levels[level, POSITIVES]):
        above = below = 0
        for r in range(q):
            if frame.bundle[cut[r]] == frame.bundle[cut[q]]:
                above |= signed(_exceeds(frame, path, level, cut[r], cut[q])) << r
                below |= signed(_exceeds(frame, path, level, cut[q], cut[r])) << r
        for c in range(count):
            if choices[c] & below:
                choices[c] |= 1 << q
            elif choices[c] & above == above:
                if count == most:
                    return 0
                choices[count] = choices[c] | 1 << q
                count += 1
    return count


@step
def _slot(leaves: Leaves) -> int:
    mixed = unsigned(0)
    for word in range(len(leaves.words)):
        mixed = (mixed ^ leaves.words[word] ^ (mixed >> unsigned(29))) * unsigned(0x9E3779B97F4A7C15)
    return signed(((mixed >> unsigned(32)) * unsigned(len(leaves.known))) >> unsigned(32))


@step
def close_by_leaves(
    frame: Frame,
    path: Path,
    leaves: Leaves,
    level: int,
    sign: float,
    threshold: float,
    most: int,
    ledger: Ledger,
) -> tuple[int, int]:
    """The worst verdict of the box's leaves, and the counted work. Tries at most `most` leaves."""
    cut, count = path.listed[path.levels[level, START] :], path.levels[level, POSITIVES]
    n, on, words = len(frame.rho), leaves.on, leaves.words
    first, last = (0, frame.linear + 1) if sign > 0 else (frame.linear, n)
    work = 4 * count * count
    choices = _list_choices(frame, path, leaves, level, min(most, MOST_WAYS))
    for c in range(choices):
        for q in range(count):
            path.on[cut[q]] = leaves.choices[c] >> q & 1
        reverse = np.uint8(path.on[frame.linear] != (sign > 0))  # the frame holds the ℓ of +ρ
        for word in range(len(words)):
            words[word] = 0
        for i in range(unsigned(first), unsigned(last)):
            on[i] = path.on[i] ^ reverse
        slot = _slot(leaves)
        verdict = signed(leaves.verdicts[slot] * sign)
        for word in range(len(words)):
            verdict = verdict if leaves.known[slot, word] == words[word] else 0
        work += 20 + n // 3
        if verdict != CLOSED and verdict != OPEN:
            clear(leaves.space.shortest)
            for j in range(len(frame.scales)):
                add_multiple(
                    leaves.space.shortest, (1 - 2.0 * reverse) * path.centre[level, j], frame.basis[j]
                )
            verdict, spent = close_leaf(frame.rows, leaves.space, frame.rho, sign, on, threshold)
            work += spent
            if verdict == CLOSED and len(ledger.moves):
                log_leaf(frame.rows, leaves.space, frame.rho, sign, frame.source, ledger)
            leaves.verdicts[slot] = verdict * sign
            for word in range(len(words)):
                leaves.known[slot, word] = words[word]
        if verdict != CLOSED:
            return verdict, work
    return CLOSED if choices else OPEN, work
