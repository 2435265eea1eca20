"""The solver's coordinates, and the way between its neurons and a `Network`.

A *neuron* here is a row of floats: a unit direction w that acts on the rows Z, then its sign.
"""

import numpy as np

from ..core.network import Network
from ..core.recovery import recover_network
from ..core.validation import Floats
from ..kernels.rows import Rows, row_lengths
from ..search.design import Design

_CELLS_AT_ONCE = 1 << 18


class Space:
    def __init__(self, design: Design) -> None:
        self.design = design
        X = design.X
        # With more features than rows, optimal neurons lie in the rows' span.
        self.features = np.linalg.qr(X.T)[0] if X.shape[1] > len(X) else None
        self.Z = np.column_stack(
            (X if self.features is None else X @ self.features, np.full(len(X), design.bias))
        )
        self.rows = Rows.of(self.Z)
        self.no_neurons = np.empty((0, self.Z.shape[1] + 1))

    def from_design(self, neurons: Floats) -> Floats:
        """Neurons of any length that act on the design's rows."""
        vectors = neurons[:, :-1]
        if self.features is not None:
            vectors = np.column_stack((vectors[:, :-1] @ self.features, vectors[:, -1]))
        lengths = row_lengths(vectors)
        usable = (lengths > 0) & (lengths < np.inf)
        return np.column_stack((vectors[usable] / lengths[usable, None], neurons[usable, -1]))

    def from_network(self, network: Network) -> Floats:
        """The network's neurons, the weightiest first."""
        design = self.design
        bias = network.bias + network.hidden @ design.centre if design.free_biases else network.bias
        order = np.argsort(-np.abs(network.output) * network.neuron_norms(design.free_biases), kind="stable")
        return self.from_design(
            np.column_stack((network.hidden, bias / design.bias, np.copysign(1, network.output)))[order]
        )

    def to_network(self, neurons: Floats, coefficients: Floats, free: Floats) -> Network:
        """The balanced network; `free` holds the intercept, if any, and then the linear term."""
        design = self.design
        vectors, signs = self._merge(neurons[:, :-1] * coefficients[:, None], neurons[:, -1])
        hidden = vectors[:, :-1] if self.features is None else vectors[:, :-1] @ self.features.T
        bias = vectors[:, -1] * design.bias - (hidden @ design.centre if design.free_biases else 0)
        linear = np.zeros(len(design.centre))
        linear[design.linear.kept] = free[1:]
        intercept = float(free[:1].sum() - linear @ design.centre)
        return recover_network(np.column_stack((hidden, bias)), signs, intercept, linear, design.free_biases)

    def _merge(self, vectors: Floats, signs: Floats) -> tuple[Floats, Floats]:
        """Add up vectors of one sign and pattern: the fitted values stay, and the path norm cannot rise."""
        m = len(vectors)
        noise = 1e-13 * (np.abs(vectors) @ self.rows.extent)
        alike, shares = np.equal.outer(signs, signs), len(self.Z) * m // _CELLS_AT_ONCE + 1
        for share in range(shares):  # a sample of the rows tells most neurons apart
            unsure = np.flatnonzero(alike.sum(axis=1) > 1)
            values, margin = vectors[unsure] @ self.Z[share::shares].T, noise[unsure, None]
            clashes = (values > margin).astype(np.float32) @ (values < -margin).T.astype(np.float32)
            alike[unsure[:, None], unsure] &= clashes + clashes.T == 0
        group = np.arange(m)
        for first, later in zip(*np.nonzero(np.triu(alike, 1)), strict=True):
            if group[first] == first and group[later] == later and alike[later, group == first].all():
                group[later] = first
        merged = np.zeros_like(vectors)
        np.add.at(merged, group, vectors)
        return merged, signs
