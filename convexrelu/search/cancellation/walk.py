"""The cancellation search's steps for the tree walk, and its one kernel."""

from typing import NamedTuple

from ...kernels.jit import kernel, step
from ...kernels.lanes import SINGLES, load, store, where
from ..tree import DEPTH, SIGN, WORK, Ledger, tree_walk
from .adversary import measure, move_adversary
from .node import MIX, judge
from .relaxation import iterate
from .state import (
    COLUMN,
    FIXED,
    Data,
    Singles,
    Work,
    copy,
    entry_count,
    form_columns,
    load_node,
    place,
    swap_adversary,
)


class State(NamedTuple):
    data: Data
    work: Work


@step
def _row_count(data: Data, node: Singles) -> int:
    return (len(data.rho) - data.positives if node[SIGN] > 0 else data.positives) + int(node[DEPTH])


@step
def _copy_node(data: Data, target: Singles, source: Singles) -> None:
    entries = entry_count(data, _row_count(data, source))
    copy(target, source, data.entries_at + entries)
    copy(target[data.columns_at :], source[data.columns_at :], entries)


@step
def _write_child(state: State, level: int, side: float, _: Singles, out: Singles) -> None:
    """The chosen column joins a_0, and its sample becomes a row."""
    data, parent = state.data, state.work.path[level]
    rows, k, entries, columns = (
        _row_count(data, parent),
        parent[COLUMN],
        out[data.entries_at :],
        out[data.columns_at :],
    )
    u = len(data.rho) - rows + int(parent[DEPTH])
    _copy_node(data, out, parent)
    for r in range(0, rows, SINGLES):
        head = load(entries, place(data, r, 0))
        for at in range(place(data, r, 1), place(data, r, data.slots), SINGLES):
            chosen = abs(load(columns, at) - k) < 0.5
            head += where(chosen, side * load(entries, at), 0.0)
            store(entries, at, where(chosen, 0.0, load(entries, at)))
            store(columns, at, where(chosen, u + 1.0, load(columns, at)))
        store(entries, place(data, r, 0), head)
    for slot in range(data.slots if rows % SINGLES == 0 else 0):  # a new block, with the first one's columns
        store(entries, place(data, rows, slot), 0.0)
        store(columns, place(data, rows, slot), columns[place(data, 0, slot)] if rows else u + min(slot, 1))
    out[FIXED + int(parent[DEPTH])], out[DEPTH] = side * (k + 1), parent[DEPTH] + 1


@step
def _descend(state: State, level: int, side: float) -> bool:
    _write_child(state, level - 1, side, state.work.path[0], state.work.path[level])
    return True


@step
def _plant(state: State, node: Singles, ledger: Ledger) -> None:
    _copy_node(state.data, state.work.path[0], node)


@step
def _judge(state: State, level: int, start: Singles, ledger: Ledger) -> int:
    return judge(state.data, state.work, state.work.path[level], ledger)


_walk = tree_walk(_plant, _judge, _descend, _write_child, goes_on=True)


@kernel
def explore(state: State, nodes: Singles, ledger: Ledger, age: int, count: int) -> float:
    """Walk the tree; or, with a `count`, go on iterating on one root, and return its value.

    One kernel does both, so that the iteration is compiled once. A negative `count` refines Y alone.
    """
    data, work, root, p = state.data, state.work, nodes[0], len(state.data.axes)
    if not count:
        _walk(state, nodes, ledger)
        return 0.0
    load_node(data, work, root)
    form_columns(data, work, root[SIGN], work.A_before, data.turned, work.before)  # ρ may have moved
    for turn in range(count):
        ledger.counts[WORK] += iterate(data, work, root, age + turn, MIX, False)[1]
    for _ in range(-count):
        measure(work, p)
        move_adversary(work, p, 1.0, 0.0, False)
    swap_adversary(data, work, root, True)
    return measure(work, p)
