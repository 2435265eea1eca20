"""From scikit-learn's MLPs to plain arrays. What is not one hidden ReLU layer is refused."""

from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils.validation import check_is_fitted

from .weights import Weights


def from_sklearn(estimator: Any) -> Weights:
    """See `Network.from_sklearn`."""
    if not isinstance(estimator, MLPRegressor | MLPClassifier):
        advice = "; pass its last step, and X as that step sees it" if hasattr(estimator, "steps") else ""
        raise TypeError(f"expected an MLPRegressor or MLPClassifier, not {type(estimator).__name__}{advice}")
    check_is_fitted(estimator)
    if estimator.activation != "relu":
        raise ValueError(f"the MLP has activation={estimator.activation!r}; only 'relu' is supported")
    if estimator.loss not in ("squared_error", "log_loss"):
        raise ValueError(
            f"the MLP has loss={estimator.loss!r}; only squared error and log loss are supported"
        )
    if len(estimator.coefs_) != 2:
        raise ValueError(f"the MLP has {len(estimator.coefs_) - 1} hidden layers; only one is supported")
    (hidden, output), (bias, intercept) = estimator.coefs_, estimator.intercepts_
    return Weights(hidden.T, bias, output, intercept, np.zeros((len(hidden), len(intercept))))
