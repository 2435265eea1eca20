"""What the cancellation search keeps, in the symbols of `checker.cancellation`.

Samples with ρ > 0 come first. For a node's sign, column k < u is the k-th positive sample, column u is a_0,
and column u + 1 stays zero. So does the column of a sample whose side is fixed. The rows of C are the
negative samples, and then the fixed ones in their order.

C is sparse: a row has `slots` entries, each with the number of its column. The first is for a_0, and an
unused one names the zero column. Rows are stored in blocks of 16, slot by slot, so that each lane of a
vector works on a row of its own. A node is one row of float32:

    depth, sign, the divisor of its steps, the column to split on, each fixed sample as ±(column + 1),
    Y, each row's threshold θ, C's entries, and their columns.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.jit import step
from ...kernels.lanes import (
    SINGLES,
    bits,
    lane_count,
    load,
    lowest_bit,
    multiply_add,
    own_zeros,
    padded_zeros,
    store,
    total,
    unsigned,
    whole_vectors,
    zeros_for,
)
from ...kernels.products import TILE
from ...kernels.rows import Rows
from ...kernels.zonotope import Zonotope
from ..tree import DEPTH, SIGN

type Singles = NDArray[np.float32]

CAUTION, COLUMN, FIXED = 2, 3, 4


class Data(NamedTuple):
    rows: Rows
    rho: Floats
    reach: Floats
    source: NDArray[np.int64]  # each sample's number for the checker
    ranked: NDArray[np.int64]  # the samples in the checker's order
    turned: Singles  # the rows on their principal axes, where float32 loses least
    axes: Floats  # takes a neuron to those coordinates
    positives: int
    slots: int
    window: int  # how many columns compete at a time for a place in a row
    patience: int  # the most iterations that a node may take
    theta: float
    longer: float  # the factor by which θ lengthens a neuron
    y_at: int  # where each part of a node starts
    theta_at: int
    entries_at: int
    columns_at: int


class Work(NamedTuple):
    """One thread's scratch."""

    path: Singles  # a node for each level
    sizes: NDArray[np.int64]  # the first positive sample, u, and the number of rows
    # By column.
    A: Singles
    A_before: Singles
    W: Singles  # A·Y, and then A/b
    b: Singles
    weights: Singles  # b with a floor; on a peak's face, with the column's side as its sign
    side: Floats  # ±1 where fixed, and otherwise 0
    signs: Floats  # its side at a peak
    # By row.
    sample: NDArray[np.int64]
    N: Singles  # its sample
    row_side: Singles
    capacity: Singles
    face: Singles  # `face_limits`
    # By entry.
    columns: NDArray[np.uint32]
    before: Singles  # one iteration ago
    # p × p.
    Y: Singles
    M: Singles
    spare: Singles
    product: Singles
    # For one block of rows.
    steps: Singles  # Y times each sample, times the length of its step
    steps_across: Singles  # the same, transposed
    candidates: Singles
    scores: Singles
    block: Singles  # its entries, their weights, and a part of them
    changes: Singles
    peak: Singles  # its direction, and scratch
    history: Floats
    # What the check reads.
    exact_C: Floats
    exact_A: Floats
    exact_W: Floats
    exact_b: Floats
    exact_M: Floats
    space: Zonotope

    @classmethod
    def for_data(cls, data: Data, levels: int, size: int) -> Work:
        (n, p), entries = data.rows.Z.shape, data.columns_at - data.entries_at
        columns, rows = (
            whole_vectors(max(data.positives, n - data.positives) + 2, SINGLES),
            entries // data.slots,
        )

        def singles(*shape: int) -> Any:
            return padded_zeros(*shape, dtype=np.float32)

        return cls._make(
            (
                *(padded_zeros(levels, size, dtype=np.float32, fill=False), own_zeros(3, dtype=np.int64)),
                *(*singles(3, columns, p), *singles(2, columns), *padded_zeros(2, columns)),
                *(own_zeros(rows, dtype=np.int64), singles(rows, p), *singles(2, rows), singles(3, rows)),
                *(own_zeros(entries, dtype=np.uint32), singles(entries), *singles(4, p + TILE, p)),
                *(
                    singles(SINGLES, p),
                    singles(p, SINGLES),
                    singles(data.window, p),
                    singles(data.window + 1, SINGLES),
                ),
                *(
                    singles(3, data.slots, SINGLES),
                    singles(data.slots * SINGLES),
                    singles(TILE, p),
                    own_zeros(8),
                    padded_zeros(entries),
                ),
                *(*padded_zeros(2, columns, p), padded_zeros(columns), padded_zeros(p + TILE, p)),
                Zonotope.for_rows(data.rows),
            )
        )


@step
def place(data: Data, r: int, slot: int) -> int:
    """Where an entry of row r is."""
    return ((r >> 4) * data.slots + slot) * SINGLES + (r & 15)


@step
def entry_count(data: Data, rows: int) -> int:
    return ((rows + SINGLES - 1) & -SINGLES) * data.slots


@step
def copy(target: Singles, source: Singles, count: int) -> None:
    for s in range(0, count, SINGLES):
        store(target, s, load(source, s))


@step
def row_dot(A: Any, k: int, B: Any, i: int) -> float:
    sums = zeros_for(A)
    for j in range(0, A.shape[1], lane_count(A)):
        sums = multiply_add(load(A, (k, j)), load(B, (i, j)), sums)
    return total(sums)


@step
def subtract_row(A: Any, k: int, factor: float, Z: Any, i: int) -> None:
    for j in range(0, A.shape[1], lane_count(A)):
        store(A, (k, j), multiply_add(-factor, load(Z, (i, j)), load(A, (k, j))))


@step
def subtract_block(work: Work, A: Any, C: Any, count: int, at: int, Z: Any, r: int) -> None:
    """A −= CᵀZ for the block of rows from r on. Its `count` entries are C's first, and belong at `at`."""
    lanes, columns, sample = lane_count(A), work.columns[at:], work.sample[r:]
    for first in range(0, count, 64):  # one loop over many entries, since its end is hard to predict
        left = 0
        for s in range(0, 64, lanes):
            left |= bits(abs(load(C, first + s)) > 0.0) << s
        while left:
            s = unsigned(first + lowest_bit(left))
            left &= left - 1
            k, i = columns[s], sample[s & unsigned(15)]
            store(A, k, multiply_add(-C[s], load(Z, i), load(A, k)))
            for j in range(lanes, A.shape[1], lanes):
                store(A, (k, j), multiply_add(-C[s], load(Z, (i, j)), load(A, (k, j))))


@step
def form_columns(data: Data, work: Work, sign: float, A: Any, Z: Any, C: Any) -> None:
    """A = G − CᵀZ, in the precision of the arrays. A NaN in C is left out: see `bound`."""
    first, u, rows, lanes = work.sizes[0], work.sizes[1], work.sizes[2], lane_count(A)
    for j in range(0, A.shape[1], lanes):
        head = zeros_for(A)
        for i in range(len(data.rho)):
            weight, k, z = sign * data.rho[i], i - first, load(Z, (i, j))
            if 0 <= k < u:
                store(A, (k, j), z * (0.0 if work.side[k] else weight))
                weight *= 1 + work.side[k]
            head = multiply_add(weight, z, head)
        for k in range(u + 1, min(len(A), u + 2 + TILE)):
            store(A, (k, j), 0.0)
        store(A, (u, j), head)
    for r in range(0, rows, SINGLES):
        at = place(data, r, 0)
        subtract_block(work, A, C[at:], SINGLES * data.slots, at, Z, r)


@step
def face_limits(data: Data, work: Work, sign: float, r: int) -> tuple[float, float, float]:
    """Row r's multiplier τ at the peak, and the most that its positive and negative σ_k C_rk may total."""
    weight, side = sign * data.rho[work.sample[r]], work.row_side[r]
    tau, capacity = (1 + side) * weight - 2 * work.space.multipliers[work.sample[r]], max(-weight, 0.0)
    up = math.inf if side > 0 else max(capacity + tau, 0.0) / 2
    return tau, up, math.inf if side < 0 else max(capacity - tau, 0.0) / 2


@step
def swap_adversary(data: Data, work: Work, node: Singles, saving: bool) -> None:
    """Copy Y to the node, or back from it."""
    for j in range(len(data.axes)):
        kept = node[data.y_at + j * work.Y.shape[1] :]
        copy(kept if saving else work.Y[j], work.Y[j] if saving else kept, work.Y.shape[1])


@step
def load_node(data: Data, work: Work, node: Singles) -> None:
    """Bring the scratch up to date with the node."""
    n, forward = len(data.rho), node[SIGN] > 0
    first, u = (0, data.positives) if forward else (data.positives, n - data.positives)
    rows = n - u + int(node[DEPTH])
    work.sizes[0], work.sizes[1], work.sizes[2] = first, u, rows
    for k in range(u + 2):
        work.side[k] = 0.0
    for r in range((rows + SINGLES - 1) & -SINGLES):
        i, side = (r + u if forward else r) if r < n - u else 0, 0.0
        if n - u <= r < rows:
            k, side = int(abs(node[FIXED + r - n + u])) - 1, math.copysign(1.0, node[FIXED + r - n + u])
            i, work.side[k] = first + k, side
        work.sample[r], work.row_side[r], work.capacity[r] = i, side, abs(data.rho[i]) if r < n - u else 0.0
        for j in range(0, work.N.shape[1], SINGLES):
            store(work.N, (r, j), load(data.turned, (i, j)) * (1.0 if r < rows else 0.0))
    for s in range(unsigned(entry_count(data, rows))):
        work.columns[s] = np.int32(node[unsigned(data.columns_at) + s])
    swap_adversary(data, work, node, False)
    form_columns(data, work, node[SIGN], work.A, data.turned, node[data.entries_at :])
