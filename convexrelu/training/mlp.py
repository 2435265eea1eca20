"""The problem that a fitted scikit-learn MLP was trained on.

On a batch of total weight s, scikit-learn follows the gradient of  k·L + (alpha / 2s) Σ (squares of both
weight matrices), with k = 1 for classification, and k = c/2 for regression on c targets. No bias is
penalised. That is k times our objective with `free_biases` and λ = alpha / (k·s).

With several targets, the `loss_` that it reports has k = ½ and so does not match its own gradient. The
gradient decides where training can stop.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.validation import Floats, as_training_rows, as_weights

_AUTO_BATCH_SIZE = 200


class ImportedMLP(NamedTuple):
    """`Problem(X, y, lam, **settings)` is what the estimator minimised.

    `settings` leaves out the sample weights, which the caller already holds. `approximate` is true for Adam
    and SGD, whose penalty depends on how the rows fell into batches.
    """

    network: Network
    lam: float
    settings: dict[str, Any]
    y: ArrayLike
    approximate: bool


def read_mlp(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> ImportedMLP:
    """The network and the problem of an MLP that was fitted to `X`, `y` and `sample_weight`."""
    network = Network.from_sklearn(estimator)
    in_batches = estimator.solver != "lbfgs"
    if in_batches and estimator.early_stopping:
        raise ValueError(
            "the MLP has early_stopping=True, so it set rows aside and did not aim to minimise its objective"
        )
    if estimator.alpha == 0:
        raise ValueError("the MLP has alpha=0; without weight decay there is no penalised optimum to find")
    _check_columns(estimator, X)
    n = len(as_training_rows(X, keep=False))
    if in_batches:
        _check_epochs(estimator, n)
    mean_weight = 1.0 if sample_weight is None else as_weights(sample_weight, n).mean()
    decay = float(estimator.alpha * np.mean(1 / _batch_sizes(estimator, n)) / mean_weight)
    settings = {"loss": "squared", "intercept": "free", "free_biases": True}
    if not hasattr(estimator, "classes_"):
        return ImportedMLP(network, 2 * decay / network.n_outputs, settings, y, in_batches)
    if network.n_outputs > 1 and estimator.out_activation_ != "softmax":
        raise ValueError("the MLP is multi-label; only one label a row is supported")
    settings["loss"] = "softmax" if network.n_outputs > 1 else "logistic"
    return ImportedMLP(network, decay, settings, _class_numbers(y, estimator.classes_), in_batches)


def _check_columns(estimator: Any, X: Any) -> None:
    if hasattr(estimator, "feature_names_in_") and hasattr(X, "columns"):
        given, fitted = list(X.columns), list(estimator.feature_names_in_)
        if given != fitted:
            raise ValueError(f"X has the columns {given}, but the MLP was fitted to {fitted}")


def _check_epochs(estimator: Any, n: int) -> None:
    """Each call of `partial_fit` can see other rows, and weights the penalty by how many it was given."""
    epochs = len(estimator.loss_curve_)  # over all calls, as is `t_`; `n_iter_` counts only the last call's
    if estimator.t_ != epochs * n or (epochs != estimator.n_iter_ and not estimator.warm_start):
        raise ValueError(
            f"the MLP was trained by partial_fit, or on other rows than these {n:,}, so its settings do not "
            "say what it minimised; certify Network.from_sklearn(mlp) with a lam and free_biases=True"
        )


def _batch_sizes(estimator: Any, n: int) -> Floats:
    """The sizes of one epoch's batches."""
    if estimator.solver == "lbfgs":
        return np.array([float(n)])
    size = _AUTO_BATCH_SIZE if estimator.batch_size == "auto" else estimator.batch_size
    return np.diff(np.arange(0.0, n, size), append=n)


def _class_numbers(y: ArrayLike, classes: Any) -> ArrayLike:
    labels = np.asarray(y, dtype=object)
    for index, label in np.ndenumerate(labels):
        if label not in classes:
            raise ValueError(
                f"y has {label!r} in row {index[0]}, but the MLP's classes are {classes.tolist()}"
            )
    return (labels[..., None] == classes).argmax(axis=-1)
