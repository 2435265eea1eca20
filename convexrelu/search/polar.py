"""The polar value of one dual vector, on rows made ready for a search.

The rows are scaled by powers of two, nearly equal ones are merged, and redundant features are removed.
Each change is paid for: if the searched rows score at most T on every unit neuron, the true polar value
is at most (T · stretch + charge) · unit. Moving a row from z to z′ changes no score by more than
|ρ|‖z − z′‖, since relu is 1-Lipschitz; that is where the charges come from.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats
from ..kernels.rows import principal_axes, row_lengths
from .boxes.frame import MAX_ORDER
from .boxes.search import BoxSearch, PairedBoxSearch
from .design import Design, longest_row
from .line import scan_line
from .rounding import EPS, gamma
from .samples import SampleSearch
from .tree import Search

_UNDERFLOW = 2.0**-200  # more than underflow can lose, once the rows and ρ are scaled to about 1
_NEAR = 1e-4  # rows this close, relative to their spread, are copies of one another
_MOST_PAIRED = 20_000  # beyond this, finding neighbours can take longer than the proof
_SAMPLE_SIZE = 1.2e8  # n²(p + 8) at which one node of the sample search takes about a second


def _bundles(X: Floats) -> NDArray[np.int64]:
    """A label for each row, shared by rows that are nearly equal."""
    spread = np.ptp(X, axis=0)
    scaled = X / np.where(spread > 0, spread, 1)
    order = np.argsort(scaled @ np.sqrt(np.arange(2, X.shape[1] + 2) + math.pi))
    apart = row_lengths(np.diff(scaled[order], axis=0)) > _NEAR
    labels = np.zeros(len(X), np.int64)
    labels[order[1:]] = np.cumsum(apart)
    return labels


class Polar:
    def __init__(self, design: Design, dual: Floats, coarseness: float) -> None:
        """Simplifying the rows may add about `coarseness` to the bound."""
        live = np.flatnonzero(dual)
        row_power = math.frexp(math.hypot(design.radius, design.bias))[1]
        dual_power = math.frexp(float(np.abs(dual).sum()))[1]
        self.X, self.rho = np.ldexp(design.X[live], -row_power), np.ldexp(dual[live], -dual_power)
        self.bias, self.unit = math.ldexp(design.bias, -row_power), math.ldexp(1, row_power + dual_power)
        self.radius = math.ldexp(design.radius, -row_power) if design.free_biases else None
        self.stretch, self.charge = 1.0, _UNDERFLOW
        self.features: Floats | None = None  # maps the searched features back, if they were changed
        self.full_coarseness = 0.0
        """Once simplified: the coarseness that would merge all copies, if many rows would then go."""
        self._spare = coarseness / self.unit if self.unit else 0.0
        if self.radius is not None:
            self.charge += 2 * EPS * self.radius  # centring rounded the rows, and Σ|ρ| < 1
        self.direct, self.direct_name = self._direct_bound()

    def _direct_bound(self) -> tuple[float, str]:
        """The best P that needs no tree, and what gives it."""
        if not len(self.rho):
            return 0.0, "none"
        if self.X.shape[1] == 1:
            return self.proven_by(scan_line(self.X[:, 0], self.bias, self.rho)[0]), "line"
        lengths = row_lengths(self.X)
        lengths = np.hypot(lengths, self.bias) if self.radius is None else lengths + self.radius
        value = max(np.maximum(self.rho, 0) @ lengths, np.maximum(-self.rho, 0) @ lengths)
        return self.proven_by(float(value) * (1 + gamma(sum(self.X.shape) + 4))), "none"

    def _terms(self) -> tuple[float, float]:
        """The stretch and the charge, with those of free biases (see `design`)."""
        if self.radius is None:
            return self.stretch, self.charge
        # A bias beyond the rows' reach scores as one at their edge does, but for its multiple of Σρ.
        beyond = self.radius * abs(math.fsum(self.rho.tolist()))
        return self.stretch * math.hypot(1, longest_row(self.X) / self.bias), self.charge + 2 * beyond

    def proven_by(self, threshold: float) -> float:
        stretch, charge = self._terms()
        return (threshold * stretch + charge) * (1 + gamma(16)) * self.unit + 1e-300

    def threshold(self, polar: float) -> float:
        """What a search must show, to prove `polar`."""
        stretch, charge = self._simplified[1]
        return ((polar - 1e-300) / self.unit * (1 - gamma(16)) - charge) / stretch

    def _merge_copies(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Merge the bundles that are cheap to merge. Returns the labels of the rows that remain."""
        _, first, copies = np.unique(labels, return_index=True, return_counts=True)
        mass = np.abs(self.rho)
        moves = row_lengths(self.X - self.X[first][labels])
        summing = gamma(1) * (copies - 1)[labels] * np.hypot(row_lengths(self.X), self.radius or self.bias)
        costs = 1.01 * np.bincount(labels, mass * (moves + 2 * summing))
        cheapest = np.argsort(costs)
        merged = np.zeros(len(costs), dtype=bool)
        merged[cheapest[np.cumsum(costs[cheapest]) <= self._spare / 2]] = True
        self.charge += float(costs[merged].sum())
        if 2 * np.where(merged, 1, copies).sum() > 3 * len(copies):
            self.full_coarseness = 2.1 * float(costs.sum()) * self.unit
        into = np.where(merged[labels], first[labels], np.arange(len(labels)))
        rho = np.bincount(into, self.rho, len(labels))
        self.X, self.rho = self.X[rho != 0], rho[rho != 0]
        return labels[rho != 0]

    def _drop_redundant_features(self) -> None:
        """Replace X by L, where X = LV + E for a nearly orthonormal V with fewer rows than X has columns."""
        d, (spread, V) = self.X.shape[1], principal_axes(self.X)
        rank = max(1, int(np.count_nonzero(spread * np.linalg.norm(self.rho) > self._spare / 8)))
        if rank == d:
            return
        V = V[:rank]
        L = self.X @ V.T
        misses = row_lengths(self.X - L @ V) + gamma(rank + 2) * row_lengths(np.abs(L) @ np.abs(V))
        charge = 1.01 * float(np.abs(self.rho) @ misses)
        if charge <= self._spare / 2 or d >= MAX_ORDER:
            self.stretch *= 1 + float(np.abs(V @ V.T - np.eye(rank)).sum(axis=1).max()) + rank * gamma(2 * d)
            self.X, self.features, self.charge = L, V, self.charge + charge

    @cached_property
    def _simplified(self) -> tuple[NDArray[np.int64], tuple[float, float]]:
        labels = _bundles(self.X)
        if labels.max() < len(labels) - 1:
            labels = self._merge_copies(labels)
        if not len(labels):  # everything cancelled; any row with a tiny ρ stands in for none
            self.X, self.rho = np.zeros((1, self.X.shape[1])), np.array([_UNDERFLOW])
            labels = np.zeros(1, np.int64)
            self.charge += _UNDERFLOW
        if self.X.shape[1] > 3:
            self._drop_redundant_features()
        return labels, self._terms()

    def usable(self) -> list[str]:
        """The searches that can run on these rows."""
        n, d = self.X.shape
        if n == 0 or (d > 4 * MAX_ORDER and n * n * min(n, d) > _SAMPLE_SIZE):  # too large even to simplify
            return []
        n, p = len(self._simplified[0]), self.X.shape[1] + 1
        return ["boxes", "pairs"] * (p <= MAX_ORDER) + ["samples"] * (n * n * (p + 8) <= _SAMPLE_SIZE)

    def promising(self) -> list[str]:
        """The searches worth trying, the likeliest to be fast first."""
        usable = self.usable()
        n, d = self.X.shape
        if n <= min(14 * d - 22, 2 * d * d - 4):
            return [name for name in ("samples", "boxes") if name in usable]
        wanted = {
            "boxes": True,
            "pairs": n <= _MOST_PAIRED,
            "samples": (d > 2 and n <= 250) or d >= MAX_ORDER,
        }
        return [name for name in usable if wanted[name]]

    def line_peak(self) -> Floats:
        """The best neuron, when there is one feature."""
        peaks = scan_line(self.X[:, 0], self.bias, self.rho)[1]
        return peaks[[np.abs(peaks[:, 2]).argmax()]]

    def search(self, name: str, polar: float) -> Search:
        """A search on the simplified rows; `polar` is about the least that it will be asked to prove."""
        labels = self._simplified[0]
        Z = np.column_stack((self.X, np.full(len(self.X), self.bias)))
        if name == "samples":
            return SampleSearch(Z, self.rho, None if self.radius is None else longest_row(self.X))
        return (PairedBoxSearch if name == "pairs" else BoxSearch)(Z, self.rho, labels, polar / self.unit)

    def restore(self, neurons: Floats) -> Floats:
        """A search's violators, as neurons of the design."""
        if self.features is None or not len(neurons):
            return neurons
        return np.hstack((neurons[:, :-2] @ self.features, neurons[:, -2:]))
