"""What the estimators share: the options of `fit`, named columns, and one or several networks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from ..core.status import Status
from ..core.validation import Floats, as_floats, as_positive, check_choice
from ..fitting.options import Options, Progress
from ..kernels.clock import Deadline
from ..models.columns import Column, columns_of, encode
from ..models.model import Model, ModelSet
from .importance import column_importances
from .summary import list_terms
from .workflow import ScaledFit, fit_scaled

DEFAULT_LAM = 1e-3


@dataclass(eq=False, repr=False)
class ConvexReLUBase(BaseEstimator):
    """The fields are the estimators' common parameters; all but the first three are options of `fit`."""

    _: KW_ONLY
    shared: bool = False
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
        """The scales that cross-validation gave each network's features; None where it gave none."""
        return self._each(lambda part: part.selection.column_scales if part.selection else None)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fit's variation, averaged over the networks."""
        check_is_fitted(self)
        total = np.sum([column_importances(part.fit, self._columns) for part in self._parts], axis=0)
        return total / (total.sum() or 1.0)

    def to_model(self, index: int | None = None) -> Model | ModelSet:
        """The fit with its scaling and names, for `save`, `verify` and export.

        Several networks give a `ModelSet`, unless `index` picks one of them.
        """
        check_is_fitted(self)
        if index is None and len(self._models) > 1:
            return ModelSet(tuple(self._models))
        return self._models[index or 0]

    def summary(self, digits: int = 4) -> pd.DataFrame:
        """The model's terms, largest first: `convexrelu.summary` on the training rows."""
        model, problems = self.to_model(), [part.fit.problem for part in self._parts]
        return list_terms(model, [problem.X for problem in problems], problems[0].sample_weight, digits)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models") and len(self._models) == self._n_networks

    def _each(self, pick: Callable[[ScaledFit], Any]) -> Any:
        if not getattr(self, "_parts", None):
            check_is_fitted(self)
        picked = [pick(part) for part in self._parts]
        return picked[0] if self._n_networks == 1 else picked

    def _validate_training(self, X: Any, y: ArrayLike, **checks: Any) -> tuple[Floats, np.ndarray]:
        """Start a fit. The last one is forgotten, so that a failure cannot leave a mixture of the two."""
        self._parts: list[ScaledFit] = []
        self._models: list[Model] = []
        self._n_networks = 1
        check_choice(self.shared, "shared", (False, True))
        validate_data(self, X, y, skip_check_array=True)
        names = getattr(self, "feature_names_in_", ())
        self._columns = columns_of(X) if isinstance(X, pd.DataFrame) else tuple(map(Column, names))
        if self._has_levels:
            X = encode(self._columns, X)
        elif not len(names):
            self._columns = ()
        return check_X_y(X, y, dtype=np.float64, estimator=self, **checks)

    @property
    def _has_levels(self) -> bool:
        return any(column.levels for column in self._columns)

    def _fit_networks(
        self, X: Floats, targets: Sequence[Floats], descriptions: Sequence[dict[str, Any]], **keywords: Any
    ) -> None:
        """One network for each of `targets`; `descriptions` are their keywords for `Model.from_fit`."""
        keywords |= {name: getattr(self, name) for name in ConvexReLUBase._get_param_names()}
        keywords["seed"] = _as_seed(keywords.pop("random_state"))
        del keywords["shared"]
        deadline = Deadline(None if self.time_limit is None else as_positive(self.time_limit, "time_limit"))
        X, self._n_networks = as_floats(X, "X"), len(targets)  # one copy serves every network
        lams = _for_each(keywords.pop("lam", None), "lam", 0, len(targets))
        scales = _for_each(keywords.pop("column_scales"), "column_scales", 1, len(targets))
        for target, description, lam, factors in zip(targets, descriptions, lams, scales, strict=True):
            # An equal share of what is left, so that time which one network does not need goes to the next.
            keywords["time_limit"] = deadline.share(1 / (len(targets) - len(self._parts)))
            classes = description.get("classes")
            part = fit_scaled(X, target, lam=lam, column_scales=factors, classes=classes, **keywords)
            self._models.append(
                Model.from_fit(part.fit, scaling=part.scaling, columns=self._columns or None, **description)
            )
            self._parts.append(part)
            if part.fit.status is Status.INTERRUPTED:
                raise KeyboardInterrupt  # the result is kept, and a grid search around this fit stops

    def _features(self, X: Any) -> Floats:
        check_is_fitted(self)
        if not self._has_levels:
            return validate_data(self, X, dtype=np.float64, reset=False)
        validate_data(self, X, reset=False, skip_check_array=True)
        return encode(self._columns, pd.DataFrame(X).set_axis([each.name for each in self._columns], axis=1))

    def _outputs(self, X: ArrayLike) -> Floats:
        """Predictions in the user's units, or scores, with a column for each output."""
        rows = self._features(X)
        return self.to_model().predict(rows).reshape(len(rows), -1)


@dataclass(eq=False, repr=False, kw_only=True)
class CrossValidated:
    """The parameters and the `fit` of an estimator that chooses its own λ."""

    lams: ArrayLike | None = None
    cv: Any = 5
    learn_scales: bool = True
    one_standard_error: bool = False

    _fit: ClassVar[Callable[..., Any]]

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Rows with the same label in `groups` are held out together."""
        search = {field.name: getattr(self, field.name) for field in fields(CrossValidated)}
        if isinstance(self.cv, Iterator):
            search["cv"] = list(self.cv)  # every network needs the splits
        return self._fit(X, y, sample_weight, groups=groups, **search)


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
