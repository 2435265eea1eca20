"""What every restricted master holds."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ...core.network import Network
from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.lanes import padded_zeros
from ..space import Space

MAX_WIDTH = 4096
_MAX_CELLS = 250_000_000


class Master(ABC):
    """After `solve`: the first `width` neurons of `pool` are active, and `dual` prices all others.

    The objective is `smooth_part` + λ `kappa`. Shrinking the dual vector by a share e costs the bound
    e λ `kappa` + e² `energy`. `error` is the part of the duality gap that is due to an unfinished iteration.
    """

    def __init__(self, space: Space, lam: float) -> None:
        self.space, self.loss, self.lam, self.n = space, space.problem.loss, lam, len(space.X)
        self.decayed = space.problem.settings.intercept == "decayed"
        self.max_width = min(MAX_WIDTH, _MAX_CELLS // (self.n * space.c))
        self.pool, self.width = space.no_neurons, 0
        self.dual = padded_zeros(space.c, self.n)
        """A row for each output."""
        self.smooth_part, self.kappa, self.energy, self.error = math.inf, 0.0, 0.0, 0.0
        # The active neurons, their coefficients and the free terms', as one value that Ctrl-C cannot tear.
        self._solution = self.pool, np.zeros(0), np.zeros((0, space.c))

    @abstractmethod
    def solve(self, lam: float, slack: float, budget: Budget) -> None:
        """Solve over the pool until no neuron of it scores above lam · (1 + slack)."""

    @abstractmethod
    def misses(self) -> Floats:
        """What the fit lacks of each target, or of each margin; a row for each output."""

    def start_from(self, network: Network) -> None:
        """Begin at a network, before any `solve`."""
        self.pool = self.space.from_network(network)
        self.width = min(len(self.pool), self.n * self.space.c, self.max_width)

    def offer(self, neurons: Floats) -> None:
        """Replace the inactive part of the pool."""
        self.pool = np.concatenate((self.active, neurons))

    @property
    def active(self) -> Floats:
        return self.pool[: self.width]

    @property
    def objective(self) -> float:
        return self.smooth_part + self.lam * self.kappa

    def network(self) -> Network:
        return self.space.to_network(*self._solution)
