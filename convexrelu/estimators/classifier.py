"""Classification."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from ..core.losses import LOSSES
from ..core.validation import Floats, as_weights, check_choice
from .base import DEFAULT_LAM, ConvexReLUBase, CrossValidated


def _has_probabilities(classifier: _Classifier) -> bool:
    if classifier.loss in [name for name, loss in LOSSES.items() if not loss.probabilistic]:
        raise AttributeError(f"loss={classifier.loss!r} gives no probabilities; use decision_function")
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class _Classifier(ClassifierMixin, ConvexReLUBase):
    loss: str = "logistic"
    class_weight: dict[Any, float] | str | None = None

    def decision_function(self, X: ArrayLike) -> Floats:
        """A score for each class; with two, the second's lead. Under the logistic loss these are log-odds."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self._scores(X).argmax(axis=1)
        return self.classes_[likeliest]

    @available_if(_has_probabilities)
    def predict_proba(self, X: ArrayLike) -> Floats:
        """One column per class. One-against-the-rest probabilities are divided by their sum."""
        return self.to_model().predict_proba(self._features(X))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _scores(self, X: ArrayLike) -> Floats:
        scores = self._outputs(X)
        return scores * [0, 1] if scores.shape[1] == 1 else scores

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, **keywords: Any) -> Self:
        rows, labels = self._validate_training(X, y)
        check_classification_targets(labels)
        weights = self._row_weights(labels, sample_weight)
        self.classes_ = np.unique(labels if weights is None else labels[weights > 0])
        classes, is_class = self.classes_.tolist(), self.classes_[:, None] == labels
        if len(classes) == 1:
            raise ValueError(
                f"y holds only one class with any weight, {classes[0]!r}; at least two are needed"
            )
        loss = self._loss_for(len(classes))
        if LOSSES[loss].couples_outputs or len(classes) == 2:
            targets, names = [is_class.argmax(axis=0)], [classes]
        else:
            targets, names = list(is_class), [[f"not {label}", label] for label in classes]
        descriptions = [{"target": getattr(y, "name", None), "classes": each} for each in names]
        self._fit_networks(rows, targets, descriptions, loss=loss, sample_weight=weights, **keywords)
        return self

    def _loss_for(self, n_classes: int) -> str:
        check_choice(self.loss, "loss", [name for name, loss in LOSSES.items() if loss.classifies])
        if not self.shared or n_classes == 2:
            return self.loss
        if not LOSSES[self.loss].probabilistic:
            raise ValueError(f"shared=True fits several classes by softmax, so not with loss={self.loss!r}")
        return "softmax"

    def _row_weights(self, labels: np.ndarray, sample_weight: ArrayLike | None) -> Floats | None:
        weights = None if sample_weight is None else as_weights(sample_weight, len(labels))
        if self.class_weight is None:
            return weights
        weights = np.ones(len(labels)) if weights is None else weights.copy()
        counted = weights > 0
        classes, class_of_row = np.unique(labels[counted], return_inverse=True)
        weights[counted] *= compute_class_weight(
            self.class_weight, classes=classes, y=labels[counted], sample_weight=weights[counted]
        )[class_of_row]
        return as_weights(weights, len(labels))


@dataclass(eq=False, repr=False)
class ConvexReLUClassifier(_Classifier):
    """The one-hidden-layer ReLU network, of any width, that minimises

        mean log(1 + exp(−y_i f(x_i))) + (lam / 2) Σ_j (a_j² + ‖w_j‖²)

    with rows scaled into the unit ball and y = ±1. With more than two classes, each gets its own network
    and certificate, against the rest.

    Parameters
    ----------
    lam
        The weight decay of the scaled problem. None chooses it by five-fold cross-validation.
    loss
        "logistic"; "hinge" or "squared_hinge", which give no probabilities; or "softmax", which always fits
        one network with an output for each class.
    shared
        Fit more than two classes by one network, with the softmax loss.
    class_weight
        A weight for each label, or "balanced". It multiplies the sample weights.
    scale, column_scales, max_inputs, random_state and the other options
        As for `ConvexReLURegressor`.

    Attributes
    ----------
    classes_
        The sorted labels that have any weight.
    result_, scaling_, feature_importances_
        As for `ConvexReLURegressor`. With a network for each class, the first two are lists.
    """

    lam: Any = DEFAULT_LAM

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit(X, y, sample_weight, lam=self.lam)


@dataclass(eq=False, repr=False, kw_only=True)
class ConvexReLUClassifierCV(CrossValidated, _Classifier):
    """`ConvexReLUClassifier` with `lam`, and scales for the columns, chosen by the held-out loss.

    Its own parameters and attributes are those of `ConvexReLURegressorCV`. Folds are stratified.
    """
