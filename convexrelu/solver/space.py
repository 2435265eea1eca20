"""The solver's coordinates, and the way between its neurons and a `Network`.

A *neuron* here is a row of floats: a unit direction w that acts on the rows z = (x, K), then the unit
direction of its outputs, which for one output is a sign. K is 1, or 0 without biases. With free biases it is
so large that a bias costs almost nothing (see `checker.presolve`).
"""

import copy
import math
from functools import cached_property

import numpy as np

from ..checker.rounding import lengths
from ..core.network import Network
from ..core.problem import Problem
from ..core.recovery import recover_network
from ..core.validation import Floats
from ..kernels.rows import Rows, row_lengths
from .cells import are_compact, cell_order, cell_sums
from .merging import merge_alike

_ROWS_PER_CELL = 5
_FEWEST_TO_COARSEN = 4000


class Space:
    """The distinct rows. Their `mean` targets have the free function that fits best taken off."""

    def __init__(self, problem: Problem) -> None:
        self.problem, settings, free = problem, problem.settings, problem.free_terms
        self.X = problem.distinct.X - free.centre if settings.free_biases else problem.distinct.X
        self.radius = float(lengths(self.X).max())
        self.bias = (
            math.ldexp(1, math.frexp(self.radius)[1] + 14) if settings.free_biases else float(settings.bias)
        )
        self.weight, self.mean = problem.distinct.weight, problem.merged(free.targets)
        self.free_columns = free.columns[problem.instance.starts]
        self.copy_of = problem.copy_of if len(self.X) < len(free.targets) else slice(None)
        (n, d), self.c = self.X.shape, problem.n_outputs
        self.max_inputs = settings.max_inputs if (settings.max_inputs or d) < d else None
        self.p = (d if self.max_inputs else min(n, d)) + 1
        self.no_neurons = np.empty((0, self.p + self.c))

    def coarsened(self) -> Space | None:
        """Nearby rows averaged: a small stand-in, good for a start. None if neighbours are not alike."""
        n, d = self.X.shape
        if n < _FEWEST_TO_COARSEN or not are_compact(n, d, _ROWS_PER_CELL):
            return None
        order, other = cell_order(self.X, _ROWS_PER_CELL), copy.copy(self)
        other.weight = cell_sums(self.weight[order], _ROWS_PER_CELL)
        other.X, other.mean, other.free_columns = (
            np.ascontiguousarray(
                (cell_sums((part.T * self.weight).take(order, axis=1), _ROWS_PER_CELL) / other.weight).T
            )
            for part in (self.X, self.mean, self.free_columns)
        )
        other.copy_of = (np.argsort(order) // _ROWS_PER_CELL)[self.copy_of]
        for derived in ("Z", "rows"):
            other.__dict__.pop(derived, None)
        return other

    @cached_property
    def span(self) -> Floats | None:
        """With more features than rows, a basis of the rows' span, where optimal neurons lie."""
        return np.linalg.qr(self.X.T)[0] if self.p <= self.X.shape[1] else None

    @cached_property
    def Z(self) -> Floats:
        return np.column_stack(
            (self.X if self.span is None else self.X @ self.span, np.full(len(self.X), self.bias))
        )

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(self.Z)

    @property
    def largest_activation(self) -> float:
        return 2 * self.radius if self.bias > 1 else self.radius + self.bias

    def from_weights(self, hidden: Floats, bias: Floats, outputs: Floats) -> Floats:
        """Neurons of any length that act on X."""
        slopes = hidden if self.span is None else hidden @ self.span
        vectors = np.column_stack((slopes, bias / self.bias if self.bias else 0 * bias))
        sizes, reaches = row_lengths(vectors), row_lengths(outputs)
        usable = (sizes > 0) & (sizes < np.inf) & (reaches > 0)
        return np.hstack((vectors[usable] / sizes[usable, None], outputs[usable] / reaches[usable, None]))

    def to_weights(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The hidden weights and biases on X of these directions, or of multiples of them."""
        hidden = vectors[:, : self.p - 1]
        return hidden if self.span is None else hidden @ self.span.T, vectors[:, self.p - 1] * self.bias

    def weights_of(self, network: Network) -> tuple[Floats, Floats, Floats, Floats]:
        """The inverse of `network`."""
        terms, settings = self.problem.free_terms, self.problem.settings
        bias = network.bias + network.hidden @ terms.centre if settings.free_biases else network.bias
        linear = (network.linear.reshape(-1, self.c) - terms.offset.linear)[terms.kept]
        intercept = network.intercept - terms.offset.intercept + terms.centre[terms.kept] @ linear
        free = np.vstack((intercept, linear))[: (settings.intercept is not None) + len(linear)]
        return network.hidden, bias, network.output.reshape(-1, self.c), free

    def from_network(self, network: Network) -> Floats:
        """The network's neurons, the weightiest first. Any that breaks `max_inputs` is left out."""
        norms = network.neuron_norms(self.problem.settings.free_biases)
        order = np.argsort(-network.output_norms() * norms, kind="stable")
        if self.max_inputs:
            order = order[np.count_nonzero(network.hidden[order], axis=1) <= self.max_inputs]
        return self.from_weights(*(part[order] for part in self.weights_of(network)[:3]))

    def network(self, hidden: Floats, bias: Floats, outputs: Floats, free: Floats) -> Network:
        """The balanced network of these weights on X. `free` has a row a free column, or the intercept."""
        problem, terms = self.problem, self.problem.free_terms
        free_biases, linear = problem.settings.free_biases, np.zeros(terms.offset.linear.shape)
        linear[terms.kept] = free[1:]
        intercept = terms.offset.intercept + (free[:1].sum(axis=0) - terms.centre @ linear)
        vectors = np.column_stack((hidden, bias - hidden @ terms.centre if free_biases else bias))
        parts = outputs, intercept, terms.offset.linear + linear
        outputs, intercept, linear = map(problem.as_outputs, parts)
        return recover_network(vectors, outputs, intercept, linear, free_biases)

    def to_network(self, neurons: Floats, coefficients: Floats, free: Floats) -> Network:
        vectors, outputs = neurons[:, : self.p] * coefficients[:, None], neurons[:, self.p :]
        if self.c == 1 and not self.max_inputs:
            merge_alike(
                self.rows, vectors, np.array(outputs[:, 0]), 1e-13 * (np.abs(vectors) @ self.rows.extent)
            )
        return self.network(*self.to_weights(vectors), outputs, free)
