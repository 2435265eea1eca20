"""Slide a whole network towards the optimum, in stages.

Column generation moves one neuron at a time, at a cost that grows with the square of the features. Here all
move together (Denoyelle, Duval, Peyré and Soubies, 2019). L-BFGS stalls on sharp kinks, so each is rounded,
over a share of its neuron's typical input that falls from stage to stage. Between stages the layers are
balanced, dead neurons are dropped, and new ones are seeded if few died.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.lanes import SINGLES, own_zeros, whole_vectors
from ..space import Space
from .layers import backward, forward
from .lbfgs import Singles, minimise
from .products import rows_for

T = dict(
    first=48,
    r0=0.3,
    fall=0.6,
    steps=60,
    grow=1.05,
    amp=0.03,
    crowd=1.0,
    more=0.5,
    dead=1e-3,
    full=0.8,
    lo=0.003,
    axes=128,
    seed=0.02,
    merge=0.3,
    adapt=0,
    tail=4.0,
    cap=6,
)
_MOST_ROWS_FOR_AXES = 2000
_CELLS_AT_ONCE = 1 << 22


def _principal_axes(Z: Singles, rng: np.random.Generator) -> tuple[Singles, Singles, float]:
    """The leading eigenvectors of ZᵀZ/n as rows, their eigenvalues, and a typical one of the rest."""
    Z = Z[:: 1 + len(Z) // _MOST_ROWS_FOR_AXES]
    q, k = Z.shape[1], int(T["axes"])
    if q <= 2 * k:
        values, vectors = np.linalg.eigh(Z.T.astype(float) @ Z / len(Z))
        return vectors.T.astype(np.float32), np.maximum(values, 0).astype(np.float32), 0.0
    basis = np.linalg.qr(Z.T @ (Z @ (Z.T @ rng.standard_normal((len(Z), k), np.float32))).astype(np.float32))[
        0
    ]
    image = Z @ basis
    values, vectors = np.linalg.eigh(image.T.astype(float) @ image / len(Z))
    return (
        (basis @ vectors.astype(np.float32)).T.copy(),
        np.maximum(values, 0).astype(np.float32),
        float(values[0]),
    )


class Slider:
    """Rows and targets are scaled to about 1, so that float32 holds them. W has a row for each neuron."""

    def __init__(self, space: Space, size: float, seed: int) -> None:
        self.space, self.rng, settings = space, np.random.default_rng(seed), space.problem.settings
        X, self.loss = space.X, space.problem.loss
        self.live = np.flatnonzero(X.any(axis=0))
        self.centre = space.weight @ X if settings.free_biases else np.zeros(X.shape[1])
        self.row_unit = space.radius if settings.free_biases else math.hypot(space.radius, space.bias)
        self.target_unit = 1.0 if self.loss.classifies else size or 1.0
        self.Z = np.empty((len(X), len(self.live) + 1), np.float32)
        for start in range(0, len(X), step := 1 + _CELLS_AT_ONCE // X.shape[1]):
            part = slice(start, start + step)
            self.Z[part, :-1] = (X[part].take(self.live, axis=1) - self.centre[self.live]) / self.row_unit
        self.constant = 0.3 if settings.free_biases else space.bias / self.row_unit
        self.Z[:, -1] = self.constant
        self.rows = rows_for(self.Z)
        self.decay = np.append(np.ones(len(self.live)), not settings.free_biases).astype(np.float32)
        self.axes, self.spreads, self.rest = _principal_axes(self.Z, self.rng)
        self.decayed = settings.intercept == "decayed"
        columns, self.root = (
            np.ones((len(X), 1)) if self.decayed else space.free_columns,
            np.sqrt(space.weight)[:, None],
        )
        self.to_free = (
            np.linalg.inv(np.linalg.qr(self.root * columns, mode="r")) if columns.size else np.eye(0)
        )
        self.free_columns = (columns @ self.to_free).astype(np.float32)
        self.mean, self.Y = space.mean / self.target_unit, space.problem.free_terms.targets / self.target_unit
        self.W, self.A = np.zeros((0, self.Z.shape[1]), np.float32), np.zeros((0, space.c), np.float32)
        self.free = np.zeros((columns.shape[1], space.c), np.float32)
        self.rounding, self.stages, self.crowded = T["r0"], 0, True
        self.pulls, self.curvature = np.zeros((len(X), space.c)), 1.0

    def start_from(self, hidden: Floats, bias: Floats, outputs: Floats, free: Floats) -> None:
        """Weights on the space's X, and the coefficients of its free columns."""
        last = (bias + hidden @ self.centre) / self.row_unit / self.constant if self.constant else 0 * bias
        self.W = np.column_stack((hidden[:, self.live], last)).astype(np.float32)
        self.A = (outputs * (self.row_unit / self.target_unit)).astype(np.float32)
        self.free = np.linalg.solve(self.to_free, free / self.target_unit).astype(np.float32)
        self._balance()

    def weights(self) -> tuple[Floats, Floats, Floats, Floats]:
        """As `start_from` takes them."""
        hidden = np.zeros((len(self.W), self.space.X.shape[1]))
        hidden[:, self.live] = self.W[:, :-1]
        bias = self.W[:, -1].astype(float) * self.constant * self.row_unit - hidden @ self.centre
        unit = self.target_unit
        return hidden, bias, self.A.astype(float) * (unit / self.row_unit), self.to_free @ self.free * unit

    def _norms(self, W: Singles) -> Singles:
        return np.sqrt(np.square(W) @ self.decay)

    def _typical_inputs(self, W: Singles) -> Singles:
        along = np.square(W @ self.axes.T)
        return np.sqrt(
            along @ self.spreads + np.maximum(np.square(W).sum(axis=1) - along.sum(axis=1), 0) * self.rest / 4
        )

    def _balance(self) -> None:
        norms, sizes = self._norms(self.W), np.linalg.norm(self.A, axis=1)
        live = norms * sizes > T["dead"] * (norms @ sizes) / max(len(norms), 1)
        stretch = np.sqrt(sizes[live] / norms[live])[:, None]
        self.W, self.A = self.W[live] * stretch, self.A[live] / stretch

    def _merge(self) -> None:
        """Add up neurons whose kinks are closer than the rounding can tell."""
        if not T["merge"] or not len(self.W):
            return
        along = self.W @ self.axes.T
        inputs = np.hstack((along * np.sqrt(self.spreads), (self.W - along @ self.axes) * math.sqrt(self.rest / 4)))
        sizes = np.linalg.norm(self.A, axis=1, keepdims=True)
        inputs, outputs = inputs / self._typical_inputs(self.W)[:, None], self.A / sizes
        first = ((inputs @ inputs.T) * (outputs @ outputs.T) > 1 - (T["merge"] * self.rounding) ** 2 / 2 - 1e-6)
        np.fill_diagonal(first, True)
        first = first.argmax(axis=1)
        W, A = np.zeros_like(self.W), np.zeros_like(self.A)
        np.add.at(W, first, self.W * sizes)
        np.add.at(A, first, self.A * sizes)
        self.W, self.A = W, A / (np.linalg.norm(A, axis=1, keepdims=True) + 1e-30)
        self._balance()

    def _seed(self, count: int) -> None:
        """Add small neurons whose kinks pass through rows."""
        rows = self.Z[self.rng.integers(len(self.Z), size=(3, count))]
        W = rows[0] - rows[1] + 1e-3 * self.rng.standard_normal(rows[0].shape, np.float32)
        W[:, -1] = 0
        if self.constant:
            W[:, -1] = -np.einsum("ij,ij->i", W, rows[2]) / self.constant
            W[:, -1] *= (
                np.minimum(
                    1,
                    self._norms(W[:, :-1] @ np.eye(W.shape[1] - 1, W.shape[1], dtype=np.float32))
                    / (np.abs(W[:, -1]) + 1e-30),
                )
                if self.decay[-1]
                else 1
            )
        A = self.rng.standard_normal((count, self.space.c), np.float32)
        size = (
            T["seed"] * float(np.square(self.A).sum(axis=1).mean())
            if len(self.A)
            else T["amp"] / float(np.sqrt(self.spreads.max()))
        )
        W *= math.sqrt(size) / (self._norms(W)[:, None] + 1e-30)
        A *= math.sqrt(size) / np.linalg.norm(A, axis=1, keepdims=True)
        self.W, self.A = np.vstack((self.W, W)), np.vstack((self.A, A))

    def _unpack(self, x: Singles, m: int) -> tuple[Singles, Singles, Singles]:
        q, c = self.Z.shape[1], self.space.c
        return x[: m * q].reshape(m, q), x[m * q : m * (q + c)].reshape(c, m), x[m * (q + c) :].reshape(-1, c)

    def _value(self, x: Singles, lam: float, widths: Singles, inputs: Singles) -> tuple[float, Floats]:
        """The objective and the fitted values, from the neurons' `inputs`."""
        W, A, free = self._unpack(x, widths.shape[1])
        fitted, space = self.free_columns @ free, self.space
        forward(inputs, widths, A, np.empty(A.shape[1], np.float32), fitted)
        squares = float(np.square(W).sum(axis=0, dtype=float) @ self.decay + np.square(A).sum(dtype=float))
        squares += self.row_unit * self.target_unit * float(np.square(free).sum()) * self.decayed
        F = fitted.astype(float)
        return float(
            space.problem.instance.weights @ self.loss.value(F[space.copy_of], self.Y)
        ) + lam / 2 * squares, F

    def _evaluate(self, x: Singles, lam: float, widths: Singles, inputs: Singles) -> tuple[float, Singles]:
        (W, A, free), gradient = self._unpack(x, widths.shape[1]), np.zeros_like(x)
        value, F = self._value(x, lam, widths, self.rows.times(W, inputs))
        descent, curvature = self.loss.derivatives(F, self.mean)
        self.pulls, self.curvature = (
            descent * self.space.weight[:, None],
            float(np.mean(self.space.weight @ curvature)),
        )
        pulls, (of_W, of_A, of_free) = (-self.pulls).astype(np.float32), self._unpack(gradient, len(W))
        backward(inputs, widths, A, pulls, of_A)
        np.add(self.rows.weighted_sums(inputs), lam * self.decay * W, out=of_W)
        of_A += lam * A
        of_free += self.free_columns.T @ pulls + lam * self.row_unit * self.target_unit * self.decayed * free
        return value, gradient

    def _preconditioner(self, W: Singles, A: Singles, lam: float) -> "partial[Singles]":
        """The inverse of each neuron's own curvature, as if it were on for half of the rows."""
        stiffness = T["crowd"] * self.curvature / 2
        sizes = np.square(A).sum(axis=0)[:, None]
        sizes = stiffness * (sizes + 0.1 * sizes.mean())
        across = 1 / (sizes * self.rest * T['tail'] + lam)
        along = 1 / (sizes * self.spreads + lam) - across
        inputs = np.square(self._typical_inputs(W))
        of_outputs = 1 / (stiffness * (inputs + 0.1 * inputs.mean()) + lam)
        return partial(self._precondition, along=along, across=across, of_outputs=of_outputs, lam=lam)

    def _precondition(
        self, gradient: Singles, along: Singles, across: Singles, of_outputs: Singles, lam: float
    ) -> Singles:
        W, A, free = self._unpack(gradient, len(along))
        W = (W @ self.axes.T * along) @ self.axes + across * W
        of_free = 1 / (self.curvature + lam * self.row_unit * self.target_unit * self.decayed)
        return np.concatenate((W, A * of_outputs, of_free * free), axis=None, dtype=np.float32)

    def evaluation_work(self, m: int) -> int:
        (n, q), c = self.Z.shape, self.space.c
        return 150_000 + int(m * self.rows.work) + n * m * (8 + 3 * c) // 28 + 40 * n * c + m * q * (30 + len(self.axes) // 28)

    def stage(self, lam: float, budget: Budget, max_width: int) -> Iterator[None]:
        """One stage. It pauses after each evaluation, with the best weights so far in place."""
        lam, count = lam / (self.row_unit * self.target_unit), len(self.W)
        wanted = max(int(T["first"]) if not count else 0, count + int(T["more"] * count * self.crowded) + 1)
        if (added := min(whole_vectors(wanted, SINGLES), max_width) - count) > 0:
            self._seed(added)
        m = whole_vectors(len(self.W), SINGLES)
        W, A = (
            np.pad(self.W, ((0, m - len(self.W)), (0, 0))),
            np.pad(self.A, ((0, m - len(self.W)), (0, 0))).T,
        )
        half_widths = self.rounding * self._typical_inputs(W) + 1e-12
        widths, inputs = (
            np.array((half_widths, 0.5 / half_widths), np.float32),
            own_zeros(len(self.Z), m, dtype=np.float32, fill=False),
        )
        if not self.stages:
            self.curvature = float(np.mean(self.loss.derivatives(0 * self.mean, self.mean)[1]))
        x = np.concatenate((W, A, self.free), axis=None)
        steps = minimise(
            partial(self._evaluate, lam=lam, widths=widths, inputs=inputs), self._preconditioner(W, A, lam), x
        )
        values = []
        for x, value in islice(steps, int(T["steps"] * min(T["grow"] ** self.stages, T['cap']))):  # noqa: B020
            W, A, self.free = self._unpack(x, m)
            values.append(value)
            self.W, self.A = W, A.T
            budget.spent += self.evaluation_work(m)
            yield
        self._balance()
        self._merge()
        sizes = np.square(self.A).sum(axis=1)
        self.crowded = np.count_nonzero(sizes > 0.05 * sizes.mean()) > T["full"] * m if len(sizes) else False
        sharp = self.objective(lam * self.row_unit * self.target_unit, budget) / self.target_unit**2
        gain, mismatch = values[len(values) // 2] - values[-1], abs(sharp - values[-1])
        self.diag = gain / sharp, (sharp - values[-1]) / sharp
        fall = T["fall"]
        if T["adapt"]:
            fall = min(max((T["adapt"] * gain / (mismatch + 1e-30)) ** 0.5, T.get("fmin", 0.3)), fall)
        self.rounding, self.stages = max(fall * self.rounding, T["lo"]), self.stages + 1

    def objective(self, lam: float, budget: Budget) -> float:
        """Of the balanced network, with sharp kinks."""
        m = (
            whole_vectors(len(self.W) + 1, SINGLES)
            if len(self.W) % SINGLES or not len(self.W)
            else len(self.W)
        )
        W, A = (np.pad(part, ((0, m - len(part)), (0, 0))) for part in (self.W, self.A))
        x, sharp = np.concatenate((W, A.T, self.free), axis=None), np.array([[0] * m, [1e30] * m], np.float32)
        lam, imbalance = lam / (self.row_unit * self.target_unit), self._norms(W) - np.linalg.norm(A, axis=1)
        budget.spent += self.evaluation_work(m) // 2
        value = self._value(x, lam, sharp, self.rows.times(W, own_zeros(len(self.Z), m, dtype=np.float32, fill=False)))[0] - lam / 2 * float(imbalance @ imbalance)
        return value * self.target_unit**2

    @property
    def dual(self) -> Floats:
        """Of the rounded network, against which no neuron scores far above λ."""
        return self.pulls * self.target_unit
