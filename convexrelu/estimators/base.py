"""What the estimators share: the options of `fit`, and one network for each column of targets."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.status import Status
from ..core.validation import Floats, as_floats, as_positive
from ..fitting.options import Options, Progress
from ..kernels.clock import Deadline
from ..models.model import Column, Model
from .importance import feature_importances
from .summary import list_terms
from .workflow import ScaledFit, fit_scaled

DEFAULT_LAM = 1e-3


@dataclass(eq=False, repr=False)
class ConvexReLUBase(BaseEstimator):
    """The fields are the estimators' common parameters; all but the first two are options of `fit`."""

    _: KW_ONLY
    scale: bool = True
    column_scales: Any = None
    intercept: str | None = None
    skip: bool = False
    free_biases: bool = False
    bias: bool = True
    max_inputs: int | None = None
    method: str = Options.method
    solver: str = Options.solver
    n_patterns: int = Options.n_patterns
    tol: float = Options.tol
    prove: bool = Options.prove
    effort: float = Options.effort
    time_limit: float | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = Options.seed
    verbose: bool | Callable[[Progress], None] = False

    @property
    def result_(self) -> Any:
        """The `Fit` to the scaled data; a list of them when there are several networks."""
        return self._each(lambda part: part.fit)

    @property
    def scaling_(self) -> Any:
        """The `Scaling` of each network's data."""
        return self._each(lambda part: part.scaling)

    @property
    def selection_(self) -> Any:
        """The `Selection` that chose each network's λ; None where it was given."""
        return self._each(lambda part: part.selection)

    @property
    def lam_(self) -> Any:
        """Each network's λ. With `column_scales_`, it repeats a cross-validated fit."""
        return self._each(lambda part: part.fit.lam)

    @property
    def column_scales_(self) -> Any:
        """The factors for each network's standardised features; None where there are none."""
        return (
            self._each(lambda part: part.selection.column_scales)
            if self._parts[0].selection
            else self.column_scales
        )

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the root-mean-square slope, averaged over the networks."""
        check_is_fitted(self)
        total = np.sum([feature_importances(part.fit) for part in self._parts], axis=0)
        return total / (total.sum() or 1.0)

    def to_model(self, index: int | None = None) -> Model:
        """The fitted network with its scaling and names, for `save`, `verify` and export.

        A model holds one network: with several targets or more than two classes, `index` says which.
        """
        check_is_fitted(self)
        if index is None and len(self._models) > 1:
            raise ValueError(
                f"this estimator has {len(self._models)} networks and a model holds one; "
                "use to_model(index) for each"
            )
        return self._models[index or 0]

    def summary(self, index: int | None = None, digits: int = 4) -> pd.DataFrame:
        """The terms of the model, in the user's names and units, by their spread over the training rows."""
        model, problem = self.to_model(index), self._parts[index or 0].fit.problem
        return list_terms(model, problem.X, problem.weights, digits)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models") and len(self._models) == self._n_networks

    def _each(self, pick: Callable[[ScaledFit], Any]) -> Any:
        if not getattr(self, "_parts", None):
            check_is_fitted(self)
        picked = [pick(part) for part in self._parts]
        return picked[0] if self._n_networks == 1 else picked

    def _validate_training(self, X: ArrayLike, y: ArrayLike, **checks: Any) -> tuple[Floats, np.ndarray]:
        """Start a fit. The last one is forgotten, so that a failure cannot leave a mixture of the two."""
        self._parts: list[ScaledFit] = []
        self._models: list[Model] = []
        self._n_networks = 1
        return validate_data(self, X, y, dtype=np.float64, **checks)

    def _fit_networks(
        self, X: Floats, targets: Floats, descriptions: Iterable[dict[str, Any]], **keywords: Any
    ) -> None:
        """One network per column of `targets`; `descriptions` are their keywords for `Model.from_fit`."""
        names = getattr(self, "feature_names_in_", None)
        columns = None if names is None else [Column(name) for name in names]
        keywords |= {name: getattr(self, name) for name in ConvexReLUBase._get_param_names()}
        keywords["seed"] = _as_seed(keywords.pop("random_state"))
        deadline = Deadline(None if self.time_limit is None else as_positive(self.time_limit, "time_limit"))
        X, self._n_networks = as_floats(X, "X"), targets.shape[1]  # one copy serves every network
        lams = _for_each(keywords.pop("lam", None), "lam", 0, self._n_networks)
        scales = _for_each(keywords.pop("column_scales"), "column_scales", 1, self._n_networks)
        for target, description, lam, factors in zip(targets.T, descriptions, lams, scales, strict=True):
            # An equal share of what is left, so that time which one network does not need goes to the next.
            keywords["time_limit"] = deadline.share(1 / (self._n_networks - len(self._parts)))
            part = fit_scaled(
                X, target, lam=lam, column_scales=factors, classes=description.get("classes"), **keywords
            )
            self._models.append(
                Model.from_fit(part.fit, scaling=part.scaling, columns=columns, **description)
            )
            self._parts.append(part)
            if part.fit.status is Status.INTERRUPTED:
                raise KeyboardInterrupt  # the result is kept, and a grid search around this fit stops

    def _outputs(self, X: ArrayLike) -> Floats:
        """Each network's predictions in the user's units, one column each."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return np.column_stack([model.predict(rows) for model in self._models])


def _for_each(value: Any, name: str, depth: int, count: int) -> list[Any]:
    """One value for each of `count` networks, from a list of them or from one, of `depth` dimensions."""
    if not np.iterable(value) or (depth and all(map(np.isscalar, value))):
        return [value] * count
    if len(values := list(value)) != count:
        raise ValueError(f"{name} must be one value, or a list with one for each of {count} network(s)")
    return values


def _as_seed(random_state: Any) -> Any:
    if isinstance(random_state, Integral):
        return random_state
    return int(check_random_state(random_state).randint(2**31 - 1))
