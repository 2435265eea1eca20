"""How a problem is solved, as opposed to what is solved."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from ..core.problem import Settings
from ..core.validation import as_count, as_positive, check_choice
from ..kernels.budget import EFFORT, Budget


class Progress(NamedTuple):
    """Where a fit stands. `proof_share` is the estimated share of the current search that is done."""

    seconds: float
    objective: float
    lower_bound: float
    width: int
    proof_share: float

    def __str__(self) -> str:
        return (
            f"{self.seconds:7.1f} s  objective {self.objective:.8g}  bound {self.lower_bound:.8g}  "
            f"width {self.width}  proof {self.proof_share:.0%}"
        )


@dataclass(frozen=True)
class Options:
    """The options that `fit` and its relatives share; `fit` documents them."""

    method: str = "adaptive"
    solver: str = "native"
    n_patterns: int = 1000
    patterns: Any = None
    tol: float = 1e-6
    prove: bool = True
    effort: float = 1.0
    time_limit: float | None = None
    n_jobs: int | None = None
    seed: int = 0
    verbose: bool | Callable[[Progress], None] = False

    def __post_init__(self) -> None:
        check_choice(self.method, "method", ("adaptive", "enumerate", "sample"))
        check_choice(self.solver, "solver", ("native", "clarabel"))
        check_choice(self.prove, "prove", (False, True))
        if self.solver == "clarabel" and not self.lists_patterns:
            raise ValueError("solver='clarabel' needs a list of patterns: use method='enumerate' or 'sample'")
        if self.patterns is not None and self.method != "adaptive":
            raise ValueError(f"give patterns or method={self.method!r}, not both")
        as_count(self.n_patterns, "n_patterns")
        as_count(self.seed, "seed", least=0)
        as_positive(self.effort, "effort")
        if as_positive(self.tol, "tol") >= 1:
            raise ValueError(f"tol is a relative gap and must be below 1, not {self.tol}")
        if self.time_limit is not None:
            as_positive(self.time_limit, "time_limit")
        if self.n_jobs is not None and as_count(self.n_jobs, "n_jobs", least=-(2**16)) == 0:
            raise ValueError("n_jobs must not be 0; use 1 for one core or -1 for all")

    @property
    def lists_patterns(self) -> bool:
        return self.method != "adaptive" or self.patterns is not None

    def budget(self) -> Budget:
        """A fresh one, whose time starts now."""
        return Budget(self.effort * EFFORT, self.time_limit, self.n_jobs)


_OF_PROBLEM = {"sample_weight", *(field.name for field in fields(Settings))} - {"lam", "max_norm"}
_KNOWN = _OF_PROBLEM | {field.name for field in fields(Options)}


def split_keywords(keywords: dict[str, Any]) -> tuple[dict[str, Any], Options]:
    """Sort a caller's keywords into those of `Problem` and the `Options`; refuse any other."""
    for name in keywords.keys() - _KNOWN:
        raise TypeError(f"unknown option {name!r}; the options are {', '.join(sorted(_KNOWN))}")
    return (
        {name: value for name, value in keywords.items() if name in _OF_PROBLEM},
        Options(**{name: value for name, value in keywords.items() if name not in _OF_PROBLEM}),
    )
