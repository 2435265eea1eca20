"""Slide a whole network towards the optimum, in stages.

Column generation moves one neuron at a time, at a cost that grows with the square of the features. Here all
move together (Denoyelle, Duval, Peyré and Soubies, 2019). L-BFGS stalls on sharp kinks, so each is rounded,
over a share of its neuron's typical input that falls from stage to stage. Between stages, neurons that the
rounding cannot tell apart are merged, dead ones are dropped, and new ones are seeded if most are in use.
"""

import math
from collections.abc import Callable, Iterator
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
from .spectrum import Spectrum

_FIRST_WIDTH = 64
_FIRST_ROUNDING, _WARM_ROUNDING, _ROUNDING_FALLS, _LEAST_ROUNDING = 0.3, 0.1, 0.6, 0.003
_FIRST_STEPS, _STEPS_GROW, _MOST_STEPS = 60, 1.05, 360
_SEED_SIZE = 0.03  # of the mean neuron's path norm; larger seeds take a stage to undo
_FULL = 0.7  # with this share of the neurons in use, the next stage has half as many more
_ALIKE = 0.2  # of the rounding
_CELLS_AT_ONCE = 1 << 16


class Slider:
    """Rows and targets are scaled to about 1, for float32's sake. W and A have a row for each neuron."""

    def __init__(self, space: Space, size: float, seed: int) -> None:
        self.space, self.rng, settings = space, np.random.default_rng(seed), space.problem.settings
        X, self.loss = space.X, space.problem.loss
        self.live = np.flatnonzero(X.any(axis=0))
        self.centre = space.weight @ X if settings.free_biases else np.zeros(X.shape[1])
        self.row_unit = space.radius if settings.free_biases else math.hypot(space.radius, space.bias)
        self.target_unit = 1.0 if self.loss.classifies else size or 1.0
        self.unit = self.row_unit * self.target_unit  # of λ
        self.Z = np.empty((len(X), len(self.live) + 1), np.float32)
        for start in range(0, len(X), step := 1 + _CELLS_AT_ONCE // X.shape[1]):
            part = X[start : start + step].take(self.live, axis=1) - self.centre[self.live]
            self.Z[start : start + step, :-1] = np.multiply(part, 1 / self.row_unit, out=part)
        self.constant = self.Z[:, -1] = 0.3 if settings.free_biases else space.bias / self.row_unit
        self.rows, self.spectrum = rows_for(self.Z), Spectrum(self.Z, self.rng)
        self.decay = np.append(np.ones(len(self.live)), not settings.free_biases).astype(np.float32)
        self.free_decay = self.unit * (settings.intercept == "decayed")
        columns = np.ones((len(X), 1)) if self.free_decay else space.free_columns
        weighted = np.sqrt(space.weight)[:, None] * columns
        self.to_free = np.linalg.inv(np.linalg.qr(weighted, mode="r")) if columns.size else np.eye(0)
        self.free_columns = (columns @ self.to_free).astype(np.float32)
        self.mean, self.Y = space.mean / self.target_unit, space.problem.free_terms.targets / self.target_unit
        self.W, self.A = np.zeros((0, self.Z.shape[1]), np.float32), np.zeros((0, space.c), np.float32)
        self.free = np.zeros((columns.shape[1], space.c), np.float32)
        self.rounding, self.steps, self.crowded = _FIRST_ROUNDING, float(_FIRST_STEPS), True
        self._differentiate(0 * self.mean)

    def restart(self, weights: tuple[Floats, Floats, Floats, Floats] | None) -> None:
        """Begin another λ, from the present weights or from others, as `weights` gives them."""
        if weights is not None:
            hidden, bias, outputs, free = weights
            last = (bias + hidden @ self.centre) / self.row_unit / (self.constant or math.inf)
            self.W = np.column_stack((hidden[:, self.live], last)).astype(np.float32)
            self.A = (outputs * (self.row_unit / self.target_unit)).astype(np.float32)
            self.free = np.linalg.solve(self.to_free, free / self.target_unit).astype(np.float32)
            self._balance()
        self.rounding = _WARM_ROUNDING if len(self.W) else _FIRST_ROUNDING
        self.steps, self.crowded = _FIRST_STEPS, True

    def weights(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Hidden weights and biases on the space's X, outputs, and the coefficients of its free columns."""
        hidden, unit = np.zeros((len(self.W), self.space.X.shape[1])), self.target_unit
        hidden[:, self.live] = self.W[:, :-1]
        bias = self.W[:, -1].astype(float) * self.constant * self.row_unit - hidden @ self.centre
        return hidden, bias, self.A.astype(float) * (unit / self.row_unit), self.to_free @ self.free * unit

    def _norms(self, W: Singles) -> Singles:
        return np.sqrt(np.square(W) @ self.decay)

    def _balance(self) -> None:
        norms, sizes = self._norms(self.W), np.linalg.norm(self.A, axis=1)
        live = norms * sizes > 1e-3 * (norms @ sizes) / max(len(norms), 1)
        stretch = np.sqrt(sizes[live] / norms[live])[:, None]
        self.W, self.A = self.W[live], self.A[live]
        self.W *= stretch
        self.A /= stretch

    def _merge(self) -> None:
        inputs, sizes = self.spectrum.inputs(self.W), np.linalg.norm(self.A, axis=1, keepdims=True)
        inputs, outputs = inputs / np.linalg.norm(inputs, axis=1, keepdims=True), self.A / sizes
        alike = (inputs @ inputs.T) * (outputs @ outputs.T) > 1 - (_ALIKE * self.rounding) ** 2 / 2 - 1e-6
        np.fill_diagonal(alike, True)
        shares = (np.arange(len(alike))[:, None] == alike.argmax(axis=0)) * sizes.T
        self.W, self.A = shares @ self.W, shares @ self.A
        self.A /= np.linalg.norm(self.A, axis=1, keepdims=True) + 1e-30
        self._balance()

    def _seed(self, count: int) -> None:
        """Add small neurons whose kinks pass through rows, as far as a decayed bias makes that cheap."""
        rows = self.Z[self.rng.integers(len(self.Z), size=(3, count))]
        W = rows[0] - rows[1] + 1e-3 * self.rng.standard_normal(rows[0].shape, np.float32)
        W[:, -1] = 0
        limit = self._norms(W) if self.decay[-1] else np.inf
        W[:, -1] = np.clip(-np.einsum("ij,ij->i", W, rows[2]) / (self.constant or math.inf), -limit, limit)
        A, size = self.rng.standard_normal((count, self.space.c), np.float32), 0.03
        size /= math.sqrt(self.spectrum.values.max())
        if len(self.A):
            size = _SEED_SIZE * float(np.square(self.A).sum(axis=1).mean())
        W *= math.sqrt(size) / (self._norms(W)[:, None] + 1e-30)
        A *= math.sqrt(size) / np.linalg.norm(A, axis=1, keepdims=True)
        self.W, self.A = np.vstack((self.W, W)), np.vstack((self.A, A))

    def _pack(self) -> tuple[Singles, Singles]:
        """All weights as one vector, with whole vectors of neurons, and room for their inputs."""
        m = whole_vectors(len(self.W) or 1, SINGLES)
        W, A = (np.pad(part, ((0, m - len(part)), (0, 0))) for part in (self.W, self.A))
        inputs = own_zeros(len(self.Z), m, dtype=np.float32, fill=False)
        return np.concatenate((W, A.T, self.free), axis=None), inputs

    def _unpack(self, x: Singles, m: int) -> tuple[Singles, Singles, Singles]:
        q, c = self.Z.shape[1], self.space.c
        return x[: m * q].reshape(m, q), x[m * q : m * (q + c)].reshape(c, m), x[m * (q + c) :].reshape(-1, c)

    def _value(self, x: Singles, lam: float, widths: Singles, inputs: Singles) -> tuple[float, Floats]:
        """The objective and the fitted values. It fills `inputs`."""
        W, A, free = self._unpack(x, widths.shape[1])
        fitted, space = self.free_columns @ free, self.space
        forward(self.rows.times(W, inputs), widths, A, np.empty(A.shape[1], np.float32), fitted)
        squares = float(np.square(W).sum(axis=0) @ self.decay.astype(float) + np.square(A).sum(dtype=float))
        squares += self.free_decay * float(np.square(free).sum())
        F = fitted.astype(float)
        losses = self.loss.rough_value(F[space.copy_of], self.Y)
        return float(space.problem.instance.weights @ losses) + lam / 2 * squares, F

    def _differentiate(self, fitted: Floats) -> None:
        descent, curvature = self.loss.derivatives(fitted, self.mean)
        self.pulls = descent * self.space.weight[:, None]
        self.curvature = float(np.mean(self.space.weight @ curvature))

    def _evaluate(self, x: Singles, lam: float, widths: Singles, inputs: Singles) -> tuple[float, Singles]:
        (W, A, free), gradient = self._unpack(x, widths.shape[1]), np.zeros_like(x)
        value, fitted = self._value(x, lam, widths, inputs)
        self._differentiate(fitted)
        pulls, (of_W, of_A, of_free) = (
            (-self.pulls).astype(np.float32, order="C"),
            self._unpack(gradient, len(W)),
        )
        backward(inputs, widths, A, pulls, of_A)
        np.add(self.rows.weighted_sums(inputs), lam * self.decay * W, out=of_W)
        of_A += lam * A
        of_free += self.free_columns.T @ pulls + lam * self.free_decay * free
        return value, gradient

    def _preconditioner(self, A: Singles, typical: Singles, lam: float) -> Callable[[Singles], Singles]:
        """The inverse of each neuron's own curvature. Small neurons count as larger, since they may grow."""
        spectrum = self.spectrum
        sizes, inputs = (
            0.3 * self.curvature * (squares + 0.05 * squares.mean())
            for squares in (np.square(A).sum(axis=0)[:, None], np.square(typical))
        )
        across = 1 / (sizes * 4 * spectrum.rest + lam)
        along, of_free = 1 / (sizes * spectrum.values + lam) - across, self.curvature + lam * self.free_decay

        def precondition(gradient: Singles) -> Singles:
            W, A, free = self._unpack(gradient, len(along))
            W = (W @ spectrum.axes.T * along) @ spectrum.axes + across * W
            return np.concatenate((W, A / (inputs + lam), free / of_free), axis=None, dtype=np.float32)

        return precondition

    def _evaluation_work(self, m: int) -> int:
        (n, q), c, axes = self.Z.shape, self.space.c, len(self.spectrum.axes)
        return int(150_000 + m * (self.rows.work + n * (8 + 3 * c) / 28 + q * (30 + axes / 28))) + 40 * n * c

    def stage(self, lam: float, budget: Budget, max_width: int) -> Iterator[None]:
        """One stage. It pauses after each evaluation, with the best weights so far in place."""
        lam, count = lam / self.unit, len(self.W)
        wanted = count + count // 2 * self.crowded + 1 if count else _FIRST_WIDTH
        if (added := min(whole_vectors(wanted, SINGLES), max_width) - count) > 0:
            self._seed(added)
        x, inputs = self._pack()
        W, A, _ = self._unpack(x, m := inputs.shape[1])
        typical = np.linalg.norm(self.spectrum.inputs(W), axis=1)
        half_widths = self.rounding * typical + 1e-12
        widths = np.array((half_widths, 0.5 / half_widths), np.float32)
        evaluate = partial(self._evaluate, lam=lam, widths=widths, inputs=inputs)
        for best, _ in islice(minimise(evaluate, self._preconditioner(A, typical, lam), x), int(self.steps)):
            self.W, A, self.free = self._unpack(best, m)
            self.A = A.T
            budget.spent += self._evaluation_work(m)
            yield
        self._balance()
        sizes = np.square(self.A).sum(axis=1)
        self.crowded = bool(np.count_nonzero(20 * len(sizes) * sizes > sizes.sum()) > _FULL * m)
        if len(self.W):
            self._merge()
        self.rounding = max(_ROUNDING_FALLS * self.rounding, _LEAST_ROUNDING)
        self.steps = min(_STEPS_GROW * self.steps, _MOST_STEPS)

    def objective(self, lam: float, budget: Budget) -> float:
        """Of the balanced network, with sharp kinks."""
        (x, inputs), imbalance = self._pack(), self._norms(self.W) - np.linalg.norm(self.A, axis=1)
        sharp, lam = np.outer((0, 1e30), np.ones(inputs.shape[1])).astype(np.float32), lam / self.unit
        budget.spent += self._evaluation_work(inputs.shape[1]) // 2
        value = self._value(x, lam, sharp, inputs)[0] - lam / 2 * float(imbalance @ imbalance)
        return value * self.target_unit**2

    @property
    def dual(self) -> Floats:
        """Of the rounded network, against which no neuron scores far above λ."""
        return self.pulls * self.target_unit
