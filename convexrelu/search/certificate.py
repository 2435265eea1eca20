"""What a fit keeps of its proof."""

from dataclasses import dataclass

from ..core.validation import Floats, as_count, as_floats, check_choice

SEARCHES = ("none", "line", "boxes", "pairs", "samples")


@dataclass(frozen=True, eq=False)
class Certificate:
    """A dual vector, a proven bound on its polar value, and what proving that again takes.

    Attributes
    ----------
    dual
        One value per row of `Problem.distinct`. At an optimum it is minus the gradient of the loss in
        the fitted values: for the squared loss, twice the row's weight times its residual.
    polar_bound
        P, such that |Σ_i dual_i · relu(w·x_i + b)| ≤ P for every neuron of norm 1.
    search
        Which search proved P; "none" for the bound that needs no search.
    work
        The counted work of that search.
    coarseness
        How much of P the search was allowed to spend on treating nearly equal rows as equal.
    """

    dual: Floats
    polar_bound: float
    search: str
    work: int
    coarseness: float = 0.0

    def __post_init__(self) -> None:
        self.__dict__["dual"] = as_floats(self.dual, "dual")
        check_choice(self.search, "search", SEARCHES)
        as_count(self.work, "work", least=0)

    def __repr__(self) -> str:
        return f"Certificate(polar_bound={self.polar_bound:.9g}, search={self.search!r}, work={self.work})"
