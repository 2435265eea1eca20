"""Least-squares regression."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..core.validation import Floats, as_floats, as_positive
from .base import DEFAULT_LAM, ConvexReLUBase


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(RegressorMixin, ConvexReLUBase):
    truncation: float | None = None

    def predict(self, X: ArrayLike) -> Floats:
        """Predictions in the units of y, and with its number of dimensions."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat_target else outputs

    def _fit(self, X: ArrayLike, y: ArrayLike, **keywords: Any) -> Self:
        rows, targets = self._validate_training(X, y, multi_output=True, y_numeric=True)
        if self.truncation is not None:
            as_positive(self.truncation, "truncation")
        self._flat_target = targets.ndim == 1
        columns = as_floats(targets, "y").reshape(len(rows), -1)
        names = getattr(y, "columns", [getattr(y, "name", None)] * columns.shape[1])
        descriptions = [{"target": name, "truncation": self.truncation} for name in names]
        self._fit_networks(rows, columns, descriptions, **keywords)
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

    Parameters
    ----------
    lam
        The weight decay of the scaled problem.
    max_norm
        In place of `lam`: minimise the mean squared error subject to a path norm of at most this.
    truncation
        A level B in the units of y. Predictions are clipped to [−B, B].
    scale
        False solves the problem on the data as given.
    intercept, skip, free_biases, method, solver, n_patterns, tol, prove, effort, time_limit, n_jobs, verbose
        As for `convexrelu.fit`, for each network, except that they share one `time_limit`.
        `random_state` is its `seed`.

    Attributes
    ----------
    result_, scaling_
        The `Fit`, with its bound and certificate, and the `Scaling` of its data; lists for several targets.
    feature_importances_
        Each feature's share of the fit's root-mean-square slope, per standard deviation.
    """

    lam: float | None = DEFAULT_LAM
    _: KW_ONLY
    max_norm: float | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        replaced = self.max_norm is not None and self.lam == DEFAULT_LAM
        lam = None if replaced else self.lam
        return self._fit(X, y, sample_weight=sample_weight, lam=lam, max_norm=self.max_norm)


@dataclass(eq=False, repr=False, kw_only=True)
class ConvexReLURegressorCV(_Regressor):
    """`ConvexReLURegressor` with `lam`, and scales for the columns, chosen by cross-validation.

    Only the final fit is proven, and its certificate is for the scaling chosen.

    Parameters
    ----------
    lams, cv, learn_scales
        As for `convexrelu.cross_validate`. The other parameters are those of `ConvexReLURegressor`.

    Attributes
    ----------
    lam_, selection_
        The chosen λ, and the `Selection` with the held-out errors; lists for several targets.
    result_, scaling_, feature_importances_
        As for `ConvexReLURegressor`.
    """

    lams: ArrayLike | None = None
    cv: Any = 5
    learn_scales: bool = True
    one_standard_error: bool = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Rows with the same label in `groups` are held out together."""
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv  # every target needs the splits
        search = {"cv": cv, "groups": groups, "lams": self.lams, "learn_scales": self.learn_scales}
        return self._fit(
            X, y, sample_weight=sample_weight, one_standard_error=self.one_standard_error, **search
        )
