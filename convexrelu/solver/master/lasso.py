"""The non-negative lasso over a finite list of neurons, by the dual active set of Goldfarb and Idnani.

    minimise  ½ ‖target − Σ_j c_j atom_j‖² + λ Σ c_j,   c ≥ 0.

For each output k in turn, atom_j holds root_weight_k ∘ relu(Z w_j) ∘ (v_jk − Σ_l centring_l v_jl).
The active atoms are kept only as a QR factorisation. Its first `free` columns belong to unpenalised terms
and never leave. The residual comes from the factors, since target − fit would cancel when λ is tiny.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.jit import kernel, step
from ...kernels.lanes import DOUBLES, load, multiply_add, padded_zeros, store, zeros_for
from ...kernels.linear import (
    add_multiple,
    append_column,
    clear,
    dot,
    project_out,
    qr_storage,
    remove_column,
    set_multiple,
    solve_upper,
)

_MOST_CELLS = 300_000_000  # of the factors, touched while admitting atoms: about a third of a second


class Lasso(NamedTuple):
    explicit: bool  # whether `columns` holds the atoms themselves, and a neuron is just a row number
    columns: Floats  # Zᵀ
    root_weight: Floats  # a row for each output, as in the next
    centring: Floats
    target: Floats
    residual: Floats
    Q: Floats
    R: Floats
    coefficients: Floats
    scratch: Floats
    members: NDArray[np.int64]  # which neuron each factored column is
    sizes: NDArray[np.int64]  # the number of free columns, and of all factored columns

    @classmethod
    def empty(cls, columns: Floats, outputs: int, capacity: int, explicit: bool) -> Lasso:
        root_weight, centring = padded_zeros(2, outputs, columns.shape[1])
        target, residual = padded_zeros(2, root_weight.size)
        coefficients, scratch = padded_zeros(2, capacity + DOUBLES)
        Q, R = qr_storage(capacity, root_weight.size)
        members, sizes = np.zeros(capacity, np.int64), np.zeros(2, np.int64)
        return cls(
            explicit,
            columns,
            root_weight,
            centring,
            target,
            residual,
            Q,
            R,
            coefficients,
            scratch,
            members,
            sizes,
        )

    def grown(self, capacity: int) -> Lasso:
        """The same state, with room for more columns."""
        larger = Lasso.empty(self.columns, len(self.root_weight), capacity, self.explicit)
        for old, new in zip(self[2:], larger[2:], strict=True):
            new[tuple(map(slice, old.shape))] = old
        return larger


@step
def _place_atom(lasso: Lasso, neuron: Floats, k: int) -> float:
    """Write the neuron's atom to Q[k], and return its inner product with the residual."""
    atom = lasso.Q[k]
    if lasso.explicit:
        set_multiple(atom, 1.0, lasso.columns[int(neuron[0])])
        return dot(atom, lasso.residual)
    (p, n), c, zero = lasso.columns.shape, len(lasso.root_weight), zeros_for(atom)
    clear(atom[:n])
    for j in range(p):
        if neuron[j]:  # a sparse neuron uses few
            add_multiple(atom[:n], neuron[j], lasso.columns[j])
    for i in range(0, n, DOUBLES):
        active, mean = np.maximum(load(atom, i), zero), zero
        for output in range(c if c > 1 else 0):
            mean = multiply_add(neuron[p + output], load(lasso.centring, (output, i)), mean)
        for output in range(c):
            store(
                atom,
                output * n + i,
                active * (neuron[p + output] - mean) * load(lasso.root_weight, (output, i)),
            )
    return dot(atom, lasso.residual)


@step
def _drop(lasso: Lasso, k: int, out: int, excess: Floats) -> None:
    excess[lasso.members[out]] = 0.0
    remove_column(lasso.Q, lasso.R, k, out)
    for s in range(out, k - 1):
        lasso.members[s], lasso.coefficients[s] = lasso.members[s + 1], lasso.coefficients[s + 1]


@step
def _resolve(lasso: Lasso, k: int, lam: float, excess: Floats) -> int:
    """Solve afresh on the k factored columns, dropping atoms until every coefficient is positive."""
    free, c, pull, R = lasso.sizes[0], lasso.coefficients, lasso.scratch, lasso.R
    while True:
        set_multiple(lasso.residual, 1.0, lasso.target)
        clear(c)
        for _ in range(2):
            project_out(lasso.residual, lasso.Q, k, c)
        if dot(lasso.residual, lasso.residual) < 1e-29 * dot(lasso.target, lasso.target):
            clear(lasso.residual)  # only rounding is left, and it would differ from round to round
        for s in range(k):
            pull[s] = lam if s >= free else 0.0
        for s in range(free, k):
            part = pull[s] / R[s, s]
            add_multiple(pull[s - s % DOUBLES : k], -part, R[s, s - s % DOUBLES :])
            add_multiple(lasso.residual, part, lasso.Q[s])
            c[s] -= part
        solve_upper(R, k, c)
        out, least = -1, 0.0
        for s in range(free, k):
            if c[s] <= least:
                out, least = s, c[s]
        if out < 0:
            return k
        _drop(lasso, k, out, excess)
        k -= 1


@step
def _admit(lasso: Lasso, k: int, violation: float, excess: Floats) -> int:
    """Raise the coefficient of the atom in Q[k] until its violation is gone, dropping atoms that reach 0."""
    c, rates, R = lasso.coefficients, lasso.scratch, lasso.R
    append_column(lasso.Q, R, k, rates)
    c[k] = 0.0
    while True:
        for s in range(k):
            rates[s] = R[s, k]
        solve_upper(R, k, rates)
        size, out = violation / R[k, k] ** 2, -1
        for s in range(lasso.sizes[0], k):
            if rates[s] > 0 and c[s] < size * rates[s]:
                size, out = c[s] / rates[s], s
        if not math.isfinite(size):
            return k
        add_multiple(lasso.residual, -size * R[k, k], lasso.Q[k])
        violation -= size * R[k, k] ** 2
        for s in range(k):
            c[s] -= size * rates[s]
        c[k] += size
        if out < 0:
            return k + 1
        _drop(lasso, k + 1, out, excess)
        k -= 1


@kernel
def solve_lasso(
    lasso: Lasso,
    neurons: Floats,
    excess: Floats,
    order: NDArray[np.int64],
    known: int,
    lam: float,
    slack: float,
) -> tuple[int, int]:
    """Solve to within `slack` · λ over `neurons`, of which the first are the factored ones, in order.

    A very long solve stops early, at the solution for some of them. The first `known` neurons are taken
    as the starting support, and factored if they are not yet. `excess` is scratch, one value per neuron.
    Lists the neurons in `order`, the support first. Returns the work done, in passes over one vector, and
    how many of the starting support there was no time or room to factor: they come next in `order`.
    """
    free, k, p = lasso.sizes[0], lasso.sizes[1], min(neurons.shape[1], 8)
    room, passes, cells_left = len(lasso.Q) - 1, 0, _MOST_CELLS
    for s in range(free, k):
        lasso.members[s] = s - free
    waiting = 0
    for j in range(k - free, known):
        if k < room and cells_left > 0:
            _place_atom(lasso, neurons[j], k)
            lasso.members[k] = j
            passes, cells_left = passes + 4 * k + p, cells_left - k * len(lasso.target)
            k += 1 if append_column(lasso.Q, lasso.R, k, lasso.scratch) > 0 else 0
        else:
            waiting += 1
    for sweep in range(50):
        k = _resolve(lasso, k, lam, excess)
        if waiting:
            break
        passes += 5 * k + (p + 2) * len(neurons)
        for j in range(len(neurons)):
            excess[j] = 0.0
        for s in range(free, k):
            excess[lasso.members[s]] = -np.inf
        for j in range(len(neurons)):
            if excess[j] == 0:
                excess[j] = _place_atom(lasso, neurons[j], k) - lam
        admitted = 0
        while k < room and sweep < 49 and admitted < 2 * len(neurons) and cells_left > 0:
            best, stale = -1, slack * lam
            for j in range(len(neurons)):
                if excess[j] > stale:
                    best, stale = j, excess[j]
            if best < 0:
                break
            excess[best] = violation = _place_atom(lasso, neurons[best], k) - lam
            passes += p + 2
            if violation >= 0.5 * stale:  # otherwise another neuron may now be the better choice
                excess[best], lasso.members[k] = -np.inf, best
                k = _admit(lasso, k, violation, excess)
                passes += 6 * k
                admitted, cells_left = admitted + 1, cells_left - k * len(lasso.target)
        if admitted == 0:
            break
    lasso.sizes[1], listed = k, k - free
    for j in range(len(neurons)):
        excess[j] = 0.0
    for s in range(free, k):
        order[s - free], excess[lasso.members[s]] = lasso.members[s], 1.0
    for j in range(len(neurons)):
        next_up = (j + known - waiting) % len(neurons) if waiting else j
        if excess[next_up] == 0:
            order[listed], listed = next_up, listed + 1
    return passes, waiting
