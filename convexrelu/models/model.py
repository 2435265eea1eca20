"""A fit without its data: what is saved, shared and used to predict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checker import claim
from ..core.network import Network
from ..core.problem import Problem, Settings
from ..core.status import Status
from ..core.validation import Floats, as_floats, as_matrix, as_positive, as_weights, check_choice
from ..fitting.result import Fit
from ..search.certificate import Certificate
from .levels import match_levels
from .scaling import Scaling

Label = str | int | float | bool


@dataclass(frozen=True)
class Column:
    """An input column. One with `levels` is one-hot encoded, one feature for each level."""

    name: str
    levels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        self.__dict__["name"] = str(self.name)
        if self.levels is not None:
            self.__dict__["levels"] = tuple(map(str, self.levels))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (self.name,) if self.levels is None else tuple(f"{self.name}={level}" for level in self.levels)

    def encode(self, cells: Any) -> Floats:
        """This column's features, one row for each cell."""
        if self.levels is None:
            return as_matrix(cells, f"column {self.name!r}")
        positions = match_levels(cells, self.levels)
        for row in np.flatnonzero(positions < 0):
            word = str(list(cells)[row])
            advice = "; pandas keeps a level such as 'NA' with keep_default_na=False" * (
                word in ("nan", "<NA>")
            )
            raise ValueError(
                f"column {self.name!r} has the unseen level {word!r} in row {row}; "
                f"the model knows {', '.join(map(repr, self.levels))}{advice}"
            )
        return (positions[:, None] == np.arange(len(self.levels))).astype(float)


def fingerprint(problem: Problem) -> str:
    """The SHA-256 of a problem's rows, targets and weights, in whatever order the rows come."""
    weights = np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight
    return claim.fingerprint(problem.X, problem.Y, weights)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A `Fit` with its problem's settings, scaling and names in place of its data. Immutable.

    `network`, `lam`, `objective` and `lower_bound` belong to the scaled problem; `predict` works in the
    user's units. The numbers are claims until `verify` has checked them against the data.

    Attributes
    ----------
    scaling, columns, target
        None when the data was not scaled, or had no names.
    classes
        A classifier's two labels; a positive score favours the second.
    truncation
        B, in the user's units: predictions are clipped to [−B, B].
    fingerprint
        Identifies the scaled data of the fit.
    """

    network: Network
    settings: Settings
    objective: float
    lower_bound: float
    gap: float
    tol: float
    certified: bool
    status: Status
    certificate: Certificate
    fingerprint: str
    scaling: Scaling | None = None
    columns: tuple[Column, ...] | None = None
    target: str | None = None
    classes: tuple[Label, ...] | None = None
    truncation: float | None = None
    sample_weight: Floats | None = None

    def __post_init__(self) -> None:
        check_choice(self.certified, "certified", (False, True))
        as_positive(self.tol, "tol")
        d = self.network.n_features
        if self.scaling is not None and len(self.scaling.center) != d:
            raise ValueError(f"scaling has {len(self.scaling.center)} features, but the network takes {d}")
        if self.feature_names is not None and len(self.feature_names) != d:
            raise ValueError(f"columns give {len(self.feature_names)} features, but the network takes {d}")
        if self.classes is not None:
            labels = tuple(label.item() if isinstance(label, np.generic) else label for label in self.classes)
            if len(labels) != 2 or labels[0] == labels[1] or not all(isinstance(k, Label) for k in labels):
                raise ValueError(f"classes must be two different numbers or strings, not {labels}")
            self.__dict__["classes"] = labels
        if self.target is not None:
            self.__dict__["target"] = str(self.target)
        if self.truncation is not None:
            self.__dict__["truncation"] = as_positive(self.truncation, "truncation")
        if self.sample_weight is not None:
            weights = as_floats(self.sample_weight, "sample_weight")
            self.__dict__["sample_weight"] = as_weights(weights, weights.size)

    @classmethod
    def from_fit(
        cls,
        fit: Fit,
        *,
        scaling: Scaling | None = None,
        columns: Iterable[Column] | None = None,
        target: str | None = None,
        classes: Iterable[Label] | None = None,
        truncation: float | None = None,
    ) -> "Model":
        """The model of `fit`, which was made on data that `scaling` had transformed.

        By default the `columns` are those of the DataFrame that was fitted, if it was one.
        """
        if columns is None and fit.problem.feature_names is not None:
            columns = map(Column, fit.problem.feature_names)
        return cls(
            network=fit.network,
            settings=fit.problem.settings,
            objective=float(fit.objective),
            lower_bound=float(fit.lower_bound),
            gap=float(fit.gap),
            tol=float(fit.tol),
            certified=fit.certified,
            status=fit.status,
            certificate=fit.certificate,
            fingerprint=fingerprint(fit.problem),
            scaling=scaling,
            columns=None if columns is None else tuple(columns),
            target=target,
            classes=None if classes is None else tuple(classes),
            truncation=truncation,
            sample_weight=fit.problem.sample_weight,
        )

    def __repr__(self) -> str:
        return (
            f"Model(objective={self.objective:.9g}, lower_bound={self.lower_bound:.9g}, gap={self.gap:.1e}, "
            f"certified={self.certified}, width={self.network.width}, n_features={self.network.n_features})"
        )

    @property
    def lam(self) -> float | None:
        return self.settings.lam

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """A name for each input of the network."""
        if self.columns is None:
            return None
        return tuple(name for column in self.columns for name in column.feature_names)

    def features(self, X: Any) -> Floats:
        """X as numbers in the user's units. A DataFrame is matched by name, and its levels are encoded."""
        if self.columns is None or not hasattr(X, "columns"):
            return as_matrix(X, keep=False)
        blocks = []
        for column in self.columns:
            found = [label for label in X.columns if str(label) == column.name]
            if len(found) != 1:
                raise ValueError(f"X has {len(found) or 'no'} columns named {column.name!r}; it needs one")
            blocks.append(column.encode(X[found[0]]))
        return np.hstack(blocks)

    def predict(self, X: Any) -> Floats:
        """Predictions in the user's units; for a classifier, the log-odds of its second class."""
        scaling = self.scaling or Scaling.identity(self.network.n_features)
        values = scaling.restore_target(self.network.predict(scaling.transform(self.features(X))))
        return values if self.truncation is None else np.clip(values, -self.truncation, self.truncation)

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of the two classes, one column each."""
        if not self.settings.classifies:
            raise ValueError("predict_proba needs a model fitted with loss='logistic'")
        return np.exp(-np.logaddexp(0, self.predict(X)[:, None] * [1, -1]))

    def to_torch(self) -> Any:
        """A float64 torch module with the scaling folded in, so that it computes `predict`."""
        if self.truncation is not None:
            raise ValueError(
                f"this model clips its predictions to ±{self.truncation:g}, and a one-hidden-layer network "
                "would not; export dataclasses.replace(model, truncation=None) and clamp its output"
            )
        network = self.network if self.scaling is None else self.scaling.fold(self.network)
        return network.to_torch()
