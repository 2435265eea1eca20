"""Logistic classification."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from ..core.validation import Floats, as_weights
from .base import DEFAULT_LAM, ConvexReLUBase


@dataclass(eq=False, repr=False)
class ConvexReLUClassifier(ClassifierMixin, ConvexReLUBase):
    """The one-hidden-layer ReLU network, of any width, that minimises

        mean log(1 + exp(−y_i f(x_i))) + (lam / 2) Σ_j (a_j² + ‖w_j‖²)

    with rows scaled into the unit ball and y = ±1. With more than two classes, each gets its own network
    and certificate, against the rest.

    Parameters
    ----------
    lam
        The weight decay of the scaled problem. None chooses it by five-fold cross-validation.
    class_weight
        A weight for each label, or "balanced". It multiplies the sample weights.
    scale, intercept, skip, free_biases, random_state and the other options
        As for `ConvexReLURegressor`.

    Attributes
    ----------
    classes_
        The sorted labels that have any weight.
    result_, scaling_, feature_importances_
        As for `ConvexReLURegressor`. With more than two classes the first two are lists, one per class.
    """

    lam: float | None = DEFAULT_LAM
    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, labels = self._validate_training(X, y)
        check_classification_targets(labels)
        weights = self._row_weights(labels, sample_weight)
        self.classes_ = np.unique(labels if weights is None else labels[weights > 0])
        classes = self.classes_.tolist()
        if len(classes) == 1:
            raise ValueError(
                f"y holds only one class with any weight, {classes[0]!r}; at least two are needed"
            )
        pairs = [classes] if len(classes) == 2 else [(f"not {label}", label) for label in classes]
        targets = np.where(labels[:, None] == self.classes_[-len(pairs) :], 1.0, -1.0)
        descriptions = [{"target": getattr(y, "name", None), "classes": pair} for pair in pairs]
        self._fit_networks(rows, targets, descriptions, lam=self.lam, loss="logistic", sample_weight=weights)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of the second class; with more classes, of each against the rest."""
        scores = self._outputs(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self._log_odds(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """One column per class. One-against-the-rest probabilities are divided by their sum."""
        return softmax(log_expit(self._log_odds(X)), axis=1)

    def _log_odds(self, X: ArrayLike) -> Floats:
        scores = self._outputs(X)
        return np.hstack((-scores, scores)) if scores.shape[1] == 1 else scores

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
