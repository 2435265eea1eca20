"""A fit without its data: what is saved, shared and used to predict."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..checker import claim
from ..core.losses import LOSSES
from ..core.network import Network
from ..core.problem import Problem, Settings
from ..core.status import Status
from ..core.validation import Floats, as_floats, as_matrix, as_positive, as_weights, check_choice
from ..fitting.result import Fit
from ..search.certificate import Certificate
from .columns import Column, encode
from .scaling import Scaling

Label = str | int | float | bool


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
        None when the data was not scaled, or had no names. Several targets have a tuple of names.
    classes
        A classifier's labels, one for each output. With one output there are two, and a positive score
        favours the second.
    truncation
        B, in the user's units: predictions are clipped to [−B, B].
    fingerprint
        Identifies the scaled data of the fit.
    ranges
        Two rows: the least and the greatest training value of each scaled feature. None in version 1 files.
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
    target: str | tuple[str, ...] | None = None
    classes: tuple[Label, ...] | None = None
    truncation: float | None = None
    sample_weight: Floats | None = None
    ranges: Floats | None = None

    def __post_init__(self) -> None:
        check_choice(self.certified, "certified", (False, True))
        as_positive(self.tol, "tol")
        d, c = self.network.n_features, self.network.n_outputs
        if len(self.units.center) != d:
            raise ValueError(f"scaling has {len(self.units.center)} features, but the network takes {d}")
        if self.feature_names is not None and len(self.feature_names) != d:
            raise ValueError(f"columns give {len(self.feature_names)} features, but the network takes {d}")
        if self.classes is not None:
            labels = tuple(label.item() if isinstance(label, np.generic) else label for label in self.classes)
            count = max(c, 2)
            if not (len(labels) == len(set(labels)) == count and all(isinstance(k, Label) for k in labels)):
                raise ValueError(f"classes must be {count} different numbers or strings, not {labels}")
            self.__dict__["classes"] = labels
        if self.target is not None:
            several = c > 1 and not self.settings.classifies
            self.__dict__["target"] = _as_names(self.target, c if several else 1)
        if np.size(self.units.target_scale) not in (1, c):
            raise ValueError(f"scaling has {np.size(self.units.target_scale)} targets, not {c}")
        if self.truncation is not None:
            self.__dict__["truncation"] = as_positive(self.truncation, "truncation")
        if self.sample_weight is not None:
            weights = as_floats(self.sample_weight, "sample_weight")
            self.__dict__["sample_weight"] = as_weights(weights, weights.size)
        if self.ranges is not None:
            self.__dict__["ranges"] = as_floats(self.ranges, "ranges").reshape(2, d)

    @classmethod
    def from_fit(
        cls,
        fit: Fit,
        *,
        scaling: Scaling | None = None,
        columns: Iterable[Column] | None = None,
        target: Any = None,
        classes: Iterable[Label] | None = None,
        truncation: float | None = None,
    ) -> Model:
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
            ranges=np.array([fit.problem.instance.X.min(axis=0), fit.problem.instance.X.max(axis=0)]),
        )

    def __repr__(self) -> str:
        return (
            f"Model(objective={self.objective:.9g}, lower_bound={self.lower_bound:.9g}, gap={self.gap:.1e}, "
            f"certified={self.certified}, width={self.network.width}, n_features={self.network.n_features})"
        )

    @property
    def lam(self) -> float | None:
        return self.settings.lam

    @cached_property
    def units(self) -> Scaling:
        """`scaling`, or the identity if there is none."""
        return self.scaling or Scaling.identity(self.network.n_features)

    @property
    def models(self) -> tuple[Model, ...]:
        """Itself alone, as a `ModelSet` has several."""
        return (self,)

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of y's columns, if they had any."""
        return (self.target,) if isinstance(self.target, str) else self.target or ()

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
        return encode(self.columns, X)

    def far_outside(self, X: Any) -> np.ndarray:
        """For each row and feature: whether it lies outside the training range by over half of that range."""
        scaled = self.units.transform(self.features(X))
        if self.ranges is None:
            return np.zeros(scaled.shape, dtype=bool)
        low, high = self.ranges
        return np.abs(scaled - (low + high) / 2) > high - low

    def predict(self, X: Any) -> Floats:
        """Predictions in the user's units, or a classifier's scores; several outputs have a column each."""
        values = self.units.restore_target(self.network.predict(self.units.transform(self.features(X))))
        return values if self.truncation is None else np.clip(values, -self.truncation, self.truncation)

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of the classes, one column each."""
        return _probabilities(self.settings, _class_scores(self, X))

    def predict_labels(self, X: Any) -> np.ndarray:
        """The class with the highest score. Without `classes`, they are −1 and 1, or the outputs' numbers."""
        return _winners(self, X)

    def to_torch(self) -> Any:
        """A float64 torch module with the scaling folded in, so that it computes `predict`."""
        if self.truncation is not None:
            raise ValueError(
                f"this model clips its predictions to ±{self.truncation:g}, and a one-hidden-layer network "
                "would not; export dataclasses.replace(model, truncation=None) and clamp its output"
            )
        network = self.units.fold(self.network)
        return network.to_torch(hidden_bias=self.settings.bias or bool(network.bias.any()))


@dataclass(frozen=True, eq=False)
class ModelSet:
    """Networks that were fitted apart, to the same rows: one for each target, or each class against the rest.

    It predicts as a `Model` with several outputs does. Each of its `models` has its own bound.
    """

    models: tuple[Model, ...]

    def __post_init__(self) -> None:
        self.__dict__["models"] = models = tuple(self.models)
        if len(models) < 2 or not all(isinstance(m, Model) and m.network.n_outputs == 1 for m in models):
            raise ValueError("models must be at least two Models, each with one output")
        if len({(m.columns, m.network.n_features, m.settings.loss) for m in models}) > 1:
            raise ValueError("models must have the same columns and loss")
        own = {m.classes[1] for m in models if m.classes}
        if len(own) != len(models) * models[0].settings.classifies:
            raise ValueError("each classifier of a set needs its own label as the second of its classes")

    @property
    def columns(self) -> tuple[Column, ...] | None:
        return self.models[0].columns

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return tuple(model.classes[1] for model in self.models if model.classes) or None

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of y's columns, if they all had one."""
        models = self.models[:1] if self.classes else self.models
        names = tuple(name for model in models for name in model.targets)
        return names if len(names) == len(models) else ()

    @property
    def certified(self) -> bool:
        return all(model.certified for model in self.models)

    def predict(self, X: Any) -> Floats:
        """One column for each model."""
        rows = self.models[0].features(X)
        return np.column_stack([model.predict(rows) for model in self.models])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability against the rest, divided by their sum."""
        return _probabilities(self.models[0].settings, -np.logaddexp(0, -self.predict(X)))

    def predict_labels(self, X: Any) -> np.ndarray:
        """The class with the highest score."""
        return _winners(self, X)


def as_model(fitted: Any) -> Model | ModelSet:
    if isinstance(fitted, Fit):
        return Model.from_fit(fitted)
    model = fitted.to_model() if hasattr(fitted, "to_model") else fitted
    if not isinstance(model, Model | ModelSet):
        raise TypeError(
            f"fitted must be a Fit, a Model or a convexrelu estimator, not {type(fitted).__name__}"
        )
    return model


def _as_names(target: Any, count: int) -> str | tuple[str, ...]:
    names = tuple(map(str, target if np.iterable(target) and not isinstance(target, str) else [target]))
    if count == 1:  # pandas may name one column by a tuple
        return names[0] if len(names) == 1 else str(target)
    if len(names) != count:
        raise ValueError(f"target must give {count} names, not {target!r}")
    return names


def _class_scores(model: Model | ModelSet, X: Any) -> Floats:
    """A column for each class. Beside a single output, the first class scores 0."""
    scores = model.predict(X)
    return scores if scores.ndim == 2 else np.column_stack((np.zeros(len(scores)), scores))


def _winners(model: Model | ModelSet, X: Any) -> np.ndarray:
    settings, c = model.models[0].settings, model.models[0].network.n_outputs
    if not settings.classifies:
        raise ValueError(f"predict_labels needs a classifier, and this model has loss={settings.loss!r}")
    labels = model.classes or (range(c) if c > 1 else (-1, 1))
    is_mixed = len(set(map(type, labels))) > 1
    return np.array(labels, dtype=object if is_mixed else None)[_class_scores(model, X).argmax(axis=1)]


def _probabilities(settings: Settings, scores: Floats) -> Floats:
    if not LOSSES[settings.loss].probabilistic:
        raise ValueError(
            f"loss={settings.loss!r} gives no probabilities; predict_proba needs 'logistic' or 'softmax'"
        )
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))  # importing SciPy would slow the command
    return odds / odds.sum(axis=1, keepdims=True)
