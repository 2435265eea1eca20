"""Set the cancellation search up, and iterate long on its two roots, which alone give a bound at any size."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...checker import presolve
from ...checker.rounding import gamma
from ...core.validation import Floats
from ...kernels.budget import SECOND, Budget
from ...kernels.clock import clock
from ...kernels.lanes import SINGLES, padded, whole_vectors
from ...kernels.products import TILE
from ...kernels.rows import Rows
from ..tree import MAX_DEPTH, SIGN, WORK, Ledger, Search
from .node import LEAST_PATIENCE, REFINEMENTS
from .relaxation import iteration_work
from .state import CAUTION, FIXED, Data, Singles, Work
from .walk import State, explore

_WINDOW = 384
_CAUTION = 9.0  # below about 6, Y collapses and the iteration diverges
_FREE_BIAS_CONSTANT = 8.0  # in radii. The iteration would stall on the rows' own K.
_PATH_BYTES = 1 << 26
_KERNEL_WORK = SECOND // 4
_STALL = 0.01  # the root is done when a quarter more iterations gain less than this

LEAST_ITERATIONS = 40
"""Fewer give a bound that is hardly worth having."""


def _slots(columns: int) -> int:
    """A row ends with about ten entries. The more columns compete, the more spare slots pay."""
    return whole_vectors(min(columns + 1, 2 * columns.bit_length() + 2, 28), 4)


def work_per_iteration(n: int, p: int) -> int:
    """About, on one root."""
    return iteration_work(n // 2, n // 2, p, _slots(n // 2), min(n // 2, _WINDOW) // 2)


def _layout(rows: presolve.Rows) -> Data:
    source = np.random.default_rng(0).permutation(len(rows.rho))  # a block's rows should not be neighbours
    source = source[np.argsort(rows.rho[source] < 0, kind="stable")]
    Z, rho, positives = rows.Z[source], rows.rho[source], int(np.count_nonzero(rows.rho > 0))
    (n, p), most, shrink, longer = Z.shape, max(positives, len(rho) - positives), np.ones(Z.shape[1]), 1.0
    if rows.radius is not None:
        shrink[-1] = _FREE_BIAS_CONSTANT * rows.radius / rows.constant
        longer = math.hypot(1, 1 / _FREE_BIAS_CONSTANT) * (1 + gamma(64))
    axes = np.linalg.eigh((Z.T * np.abs(rho)) @ Z * np.outer(shrink, shrink))[1].T
    turned = padded(np.vstack((Z @ (axes * shrink).T, np.zeros((TILE, p)))), np.float32)
    slots, y_at = _slots(most), whole_vectors(FIXED + min(most, MAX_DEPTH), SINGLES)
    theta_at, room = y_at + p * turned.shape[1], whole_vectors(most + y_at, SINGLES)
    return Data(
        rows=Rows.of(Z),
        rho=rho,
        reach=rows.reach[source],
        source=source,
        ranked=np.argsort(source),
        turned=turned,
        axes=padded(axes / shrink),
        positives=positives,
        slots=slots,
        window=whole_vectors(min(most, max(_WINDOW, min(4 * p, 2048))), SINGLES),
        patience=min(100, _KERNEL_WORK // work_per_iteration(n, p)),
        theta=float(shrink[-1]),
        longer=longer,
        y_at=y_at,
        theta_at=theta_at,
        entries_at=theta_at + room,
        columns_at=theta_at + room * (1 + slots),
    )


def _first_root(data: Data, sign: int) -> Singles:
    (n, p), slots = data.rows.Z.shape, data.slots
    root, u = np.zeros(2 * data.columns_at - data.entries_at, np.float32), data.positives
    root[SIGN], root[CAUTION], u = sign, _CAUTION, u if sign > 0 else n - u
    root[data.y_at : data.theta_at].reshape(p, -1)[:, :p] = np.eye(p) / p
    columns = np.append(u, np.arange(slots - 1))
    columns[1:][columns[1:] >= (u if u < slots else 0)] = u + 1  # all the columns if they fit, or else none
    root[data.columns_at :].reshape(-1, slots, SINGLES)[:] = columns[:, None]
    return root


class CancellationSearch(Search):
    name, steepening = "cancellation", 6

    def __init__(self, rows: presolve.Rows) -> None:
        self.data = _layout(rows)
        self.roots = np.array([_first_root(self.data, sign) for sign in (1, -1)])
        self.order, self.header, self.age = len(self.data.axes), {}, 0
        self.branches = self.data.patience >= LEAST_PATIENCE
        self.levels = max(1, min(self.data.y_at, _PATH_BYTES // self.roots[0].nbytes))
        self.iteration_work = work_per_iteration(len(rows.rho), self.order)
        self.task_work, self.least_work = SECOND // 100, 30 * self.iteration_work

    def __getstate__(self) -> dict:
        return {name: value for name, value in super().__getstate__().items() if name != "_root_states"}

    def _scratch(self) -> State:
        return State(self.data, Work.for_data(self.data, self.levels, self.roots.shape[1]))

    def _explore(self, state: State, nodes: Singles, ledger: Ledger) -> None:
        explore(state, nodes, ledger, 0, 0)

    @cached_property
    def _root_states(self) -> list[State]:
        self.__dict__["_spare"] = [self._scratch(), self._scratch()]  # sweeps come later, and reuse them
        return list(self.__dict__["_spare"])

    def _on_roots(self, roots: Singles, count: int, budget: Budget) -> Floats:
        """Run the kernel on both roots. Returns their values."""
        states = self._root_states

        def run(k: int) -> tuple[float, int]:
            ledger = self.ledger(1.0, 0)
            value = explore(states[k], roots[k : k + 1], ledger, self.age, count)
            return value, int(ledger.counts[WORK]) + self.iteration_work * (2 + max(-count, 0)) // 3

        began, worth_sharing = clock(), abs(count) * self.iteration_work > 300_000
        values, works = zip(
            *(budget.workers.share(run, (0, 1)) if worth_sharing else map(run, (0, 1))), strict=True
        )
        budget.note_pace(sum(works), clock() - began)
        budget.spent += sum(works)
        return np.array(values)

    def iterate(self, count: int, budget: Budget) -> Floats:
        """Go on iterating on the roots. Their values are a little below their bounds."""
        values = self._on_roots(self.roots, count, budget)
        self.age += count
        return values

    def _refine(self, budget: Budget) -> tuple[float, Singles]:
        """The threshold at which both roots would close now, and a copy of them with their Y refined."""
        roots, p, turns = self.roots.copy(), self.order, REFINEMENTS - 1
        for count in [turns] if self.branches else [2] * turns:
            values = self._on_roots(roots, -count, budget)
            if budget.out_of_time():
                break
        tops = [np.linalg.eigvalsh(np.nan_to_num(state.work.M[:p, :p]))[-1] for state in self._root_states]
        return math.sqrt(np.abs(values * tops).max() / 2) * self.data.longer * 1.002, roots

    def prepare(self, threshold: float, budget: Budget, work: float) -> Iterator[None]:
        """It stops only at set ages, unless time runs out, so that it can be repeated."""
        stop, chunk = budget.spent + work, max(1, _KERNEL_WORK // self.iteration_work)
        best, patient = math.inf, work == math.inf and not self.branches
        while True:
            until = max(LEAST_ITERATIONS, self.age * 5 // 4, self.age + 20)
            while self.age < until and not (self.age and budget.left() < 20 * self.iteration_work):
                value = float(self.iterate(min(chunk, until - self.age), budget).max()) * self.data.longer
                yield
            if value > 1.1 * best:  # it has begun to diverge
                self.roots[:, CAUTION] *= 1.4
            stalled = not patient and (1 - _STALL) * best < value <= 1.1 * best
            best, next_work = min(best, value), (self.age // 2 + 40) * self.iteration_work
            last = stalled or self.age < until or not next_work < min(stop - budget.spent, budget.left())
            if last or value < threshold:
                self.root_threshold, refined = self._refine(budget)
                if last or self.root_threshold <= threshold:
                    break
        if not self.branches:  # a kernel has no time to refine Y itself
            self.roots = refined

    def relaxed_neurons(self) -> tuple[Floats, Floats]:
        """The gradient of each root's value in ρ, and how sharply that changes with each ρ_i.

        A gradient is the output of the relaxation's best neuron, which no real one need have.
        """
        data, p, n = self.data, self.order, len(self.data.rho)
        Z, gradients, stiffness = data.turned[:n, :p], np.empty((2, n)), np.zeros(n)
        for root, gradient, (_, work) in zip(self.roots, gradients, self._root_states, strict=True):
            first, u, rows = work.sizes
            pulls = Z @ work.Y[:p, :p]
            sizes, negative = np.einsum("ij,ij->i", pulls, Z), work.sample[:rows]
            gradient[:] = pulls @ work.W[u, :p]
            gradient[first : first + u] += np.einsum("ij,ij->i", pulls[first : first + u], work.W[:u, :p])
            gradient[negative] += root[data.theta_at : data.theta_at + rows] * root[CAUTION] * sizes[negative]
            gradient *= root[SIGN] / 2
            stiffness += sizes / work.b[: u + 1].mean()
        return gradients, stiffness
