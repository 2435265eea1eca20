"""How width, the norm bound M and λ should follow the sample size n, by the theory.

Yang and Zhou (JMLR 25, 2024) prove minimax rates, up to a factor log n, for the squared L² error of
truncated least squares with rows in the unit ball. The exponents here are derived from those rates: M
balances the approximation error against the local complexity, and λM has the order of the error.

    regression function            width            M                        λ / log n
    Hölder, α < (d+3)/2            n^(d/(d+2α))     n^((d+3−2α)/(2d+4α))     n^(−(d+3+2α)/(2d+4α))
    ball of the variation space    n^(d/(2d+3))     1                        n^(−(d+3)/(2d+3))

The second row is the first at α = (d+3)/2. The theory fixes no constants.
"""

import math
from dataclasses import dataclass

from ..core.validation import as_count, as_positive


@dataclass(frozen=True)
class Schedule:
    """The schedules for `n_features` inputs and one class of regression functions.

    `smoothness` is the Hölder exponent α, or None for the variation space. To cross-validate a constant,
    pass ``lams=[schedule.lam(n, c) for c in candidates]`` to `cross_validate`.
    """

    n_features: int
    smoothness: float | None = None

    def __post_init__(self) -> None:
        limit = (as_count(self.n_features, "n_features") + 3) / 2
        if self.smoothness is not None and as_positive(self.smoothness, "smoothness") >= limit:
            raise ValueError(
                f"smoothness must be below (n_features + 3)/2 = {limit:g}, not {self.smoothness}; "
                "for smoother functions use smoothness=None, the variation space"
            )

    @property
    def rate_exponent(self) -> float:
        """The squared error falls like n to this (negative) power."""
        twice = self.n_features + 3 if self.smoothness is None else 2 * self.smoothness
        return -twice / (self.n_features + twice)

    @property
    def width_exponent(self) -> float:
        return 1 + self.rate_exponent

    @property
    def max_norm_exponent(self) -> float:
        if self.smoothness is None:
            return 0.0
        return (self.n_features + 3 - 2 * self.smoothness) / (2 * self.n_features + 4 * self.smoothness)

    @property
    def lam_exponent(self) -> float:
        return self.rate_exponent - self.max_norm_exponent

    def width(self, n: int, constant: float = 1.0) -> int:
        """A width that suffices. Exact fits choose their own; this is for networks trained elsewhere."""
        return math.ceil(_power(n, self.width_exponent, constant))

    def max_norm(self, n: int, constant: float = 1.0) -> float:
        """M for `fit_constrained`."""
        return _power(n, self.max_norm_exponent, constant)

    def lam(self, n: int, constant: float = 1.0) -> float:
        """λ for `fit`."""
        return _power(n, self.lam_exponent, constant) * math.log(n)


def _power(n: int, exponent: float, constant: float) -> float:
    return as_positive(constant, "constant") * as_count(n, "n", least=2) ** exponent
