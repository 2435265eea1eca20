"""Least-squares regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..core.validation import Floats, as_floats, as_positive
from .base import DEFAULT_LAM, ConvexReLUBase, CrossValidated


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(RegressorMixin, ConvexReLUBase):
    truncation: float | None = None

    def predict(self, X: ArrayLike) -> Floats:
        """Predictions in the units of y, and with its number of dimensions."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat_target else outputs

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, **keywords: Any) -> Self:
        rows, targets = self._validate_training(X, y, multi_output=True, y_numeric=True)
        if self.truncation is not None:
            as_positive(self.truncation, "truncation")
        self._flat_target = targets.ndim == 1
        columns = as_floats(targets, "y").reshape(len(rows), -1)
        names = getattr(y, "columns", getattr(y, "name", None))
        if self.shared or columns.shape[1] == 1:
            parts, names = [columns], [names]
        else:
            parts, names = list(columns.T), [None] * columns.shape[1] if names is None else names
        descriptions = [{"target": name, "truncation": self.truncation} for name in names]
        self._fit_networks(rows, parts, descriptions, sample_weight=sample_weight, **keywords)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False)
class ConvexReLURegressor(_Regressor):
    """The one-hidden-layer ReLU network, of any width, that minimises

        mean (f(x_i) − y_i)² + (lam / 2) Σ_j (a_j² + ‖w_j‖²)

    with rows scaled into the unit ball and y standardised. Each column of a 2-D y gets its own network.
    A DataFrame's text and categorical columns get one feature for each level.

    Parameters
    ----------
    lam
        The weight decay of the scaled problem; or a list, with one for each network.
    max_norm
        In place of `lam`: minimise the mean squared error subject to a path norm of at most this.
    truncation
        A level B in the units of y. Predictions are clipped to [−B, B].
    shared
        Fit several targets by one network, whose outputs share its hidden layer.
    scale
        False solves the problem on the data as given.
    column_scales
        A factor for each standardised feature; or a list, with such factors for each network.
    max_inputs, bias, intercept, skip, free_biases, random_state and the other options
        As for `convexrelu.fit`, for each network, except that they share one `time_limit`.
        `random_state` is its `seed`.

    Attributes
    ----------
    result_, scaling_
        The `Fit`, with its bound and certificate, and the `Scaling` of its data; lists for several networks.
    feature_importances_
        Each column's share of the fit's variation.
    """

    lam: Any = DEFAULT_LAM
    _: KW_ONLY
    max_norm: float | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        replaced = self.max_norm is not None and np.array_equal(self.lam, DEFAULT_LAM)
        lam = None if replaced else self.lam
        return self._fit(X, y, sample_weight, lam=lam, max_norm=self.max_norm)


@dataclass(eq=False, repr=False, kw_only=True)
class ConvexReLURegressorCV(CrossValidated, _Regressor):
    """`ConvexReLURegressor` with `lam`, and scales for the columns, chosen by cross-validation.

    Only the final fit is proven, and its certificate is for the scaling chosen.

    Parameters
    ----------
    lams, cv, learn_scales, one_standard_error
        As for `convexrelu.cross_validate`. The other parameters are those of `ConvexReLURegressor`.

    Attributes
    ----------
    lam_, column_scales_
        What was chosen. As `lam` and `column_scales`, they repeat the fit. Lists for several networks.
    selection_
        The `Selection` with the held-out errors; likewise.
    result_, scaling_, feature_importances_
        As for `ConvexReLURegressor`.
    """
