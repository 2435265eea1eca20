"""What a fit keeps of its proof."""

from dataclasses import dataclass

from ..core.validation import Floats, as_count, as_floats, check_choice

SEARCHES = ("none", "line", "boxes", "cancellation", "pairs", "samples")  # version 1 files name the last two


@dataclass(frozen=True, eq=False)
class Certificate:
    """A dual vector, a proven bound on its polar value, and what proving that again takes.

    Attributes
    ----------
    dual
        One value for each output and each row of `Problem.distinct`: the distinct rows in sorted order, not
        the rows as given. At an optimum it is minus the gradient of the loss in the fitted values: for the
        squared loss, twice the row's weight times its residual.
    polar_bound
        P, such that ‖Σ_i dual_i · relu(w·x_i + b)‖ ≤ P for every neuron of norm 1.
    search
        Which search proved P; "none" for the bound that needs no search.
    work
        The counted work of that search.
    coarseness
        How much of P the search was allowed to spend on treating nearly equal rows as equal.
    axes, fan
        With several outputs: orthogonal axes for them, and a row (plane, cosine, sine, bound) for each
        direction that was searched. Plane j is that of axes 2j and 2j + 1.
    """

    dual: Floats
    polar_bound: float
    search: str
    work: int
    coarseness: float = 0.0
    axes: Floats | None = None
    fan: Floats | None = None

    def __post_init__(self) -> None:
        for name in ("dual", "axes", "fan"):
            if name == "dual" or getattr(self, name) is not None:
                self.__dict__[name] = as_floats(getattr(self, name), name)
        check_choice(self.search, "search", SEARCHES)
        as_count(self.work, "work", least=0)

    def __repr__(self) -> str:
        return f"Certificate(polar_bound={self.polar_bound:.9g}, search={self.search!r}, work={self.work})"
