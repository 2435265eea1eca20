"""Rebuild a search's tree from its splits, so that no node can be lost.

Open nodes are numbered as they arise, the roots first. A record takes up the open nodes `starts`, one after
the other, and has one of `moves` for each node below them, depth first:

    0, 1, ...  split the node on that axis or sample, and go on with its two children;
    CLOSED     close it by its search's bound;
    LEAVES     close a box by leaves of this record;
    DEFERRED   leave it open for a later record.

The move LEAF takes no node, and states a leaf. The k-th of the moves CLOSED, LEAVES and LEAF has the next
sizes[k] of `indices` and `values` as its witness. The tree is proven when no node is open.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from .rounding import Floats, Record, read, require

CLOSED, LEAVES, LEAF, DEFERRED = -1, -2, -3, -4
MOST_OPEN = 1_000_000
DEEPEST = 4096


class Witness(NamedTuple):
    move: int
    node: Any
    indices: Any
    values: Floats


class Rule(Protocol):
    def roots(self) -> list[Any]:
        """Nodes that cover every neuron, for both signs of ρ."""

    def split(self, node: Any, choice: int) -> tuple[Any, Any]:
        """Two nodes that cover this one."""

    def close(self, witnesses: list[Witness]) -> None:
        """Fail unless no neuron in these nodes scores above the threshold."""


def check_tree(rule: Rule, records: Iterator[Record]) -> None:
    waiting = dict(enumerate(rule.roots()))
    count = len(waiting)
    while waiting:
        record = next(records, {})
        require("moves" in record, f"the proof of a tree ends with {len(waiting)} of its nodes open")
        moves, starts, sizes = (read(record, name, None, whole=True) for name in ("moves", "starts", "sizes"))
        require((sizes >= 0).all() and (moves >= DEFERRED).all(), "a record has a move or size out of range")
        total, starts, sizes, end = sum(sizes.tolist()), iter(starts.tolist()), iter(sizes.tolist()), 0
        indices, values = read(record, "indices", total, whole=True), read(record, "values", total)
        stack, witnesses = list[Any](), []
        for move in moves.tolist():
            if move != LEAF and not stack:
                start = next(starts, -1)
                require(start in waiting, f"a record takes up node {start}, which is not open")
                stack.append(waiting.pop(start))
            node = None if move == LEAF else stack.pop()
            if move >= 0:
                stack += reversed(rule.split(node, move))
            elif move == DEFERRED:
                waiting[count], count = node, count + 1
            else:
                start, end = end, end + next(sizes)
                witnesses.append(Witness(move, node, indices[start:end], values[start:end]))
            require(len(stack) <= DEEPEST and len(waiting) <= MOST_OPEN, "a tree is past the limits of size")
        require(not stack, "a record ends in the middle of a subtree")
        rule.close(witnesses)
