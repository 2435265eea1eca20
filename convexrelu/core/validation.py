"""Turn what users pass into clean, read-only float64, or say exactly what is wrong with it."""

import math
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]

MAX_ROWS = 2_000_000
MAX_FEATURES = 20_000
MAX_CELLS = 50_000_000
MAX_MAGNITUDE = 1e60  # products of four such numbers, summed over every cell, stay finite


def _place(index: tuple[int, ...]) -> str:
    return ", ".join(f"{axis} {k}" for axis, k in zip(("row", "column"), index, strict=False)) or "its value"


def as_floats(values: ArrayLike, name: str, *, keep: bool = True) -> Floats:
    """`values` as finite, read-only, C-ordered float64 that the caller's later writes cannot change.

    A result that is only read and then dropped needs no such protection: without `keep` it may be a view.
    """
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    array = _as_array(values, name)
    if array.size > MAX_CELLS:  # before any copy is made
        shape = " x ".join(f"{length:,}" for length in array.shape)
        raise ValueError(
            f"{name} is {shape}, past the limit of {MAX_CELLS:,} cells; use fewer rows or columns"
        )
    if array.dtype.kind == "c" and array.imag.any():
        index = tuple(np.argwhere(array.imag)[0])
        raise ValueError(f"{name} must hold real numbers, but {_place(index)} is {array[index]}")
    if array.dtype.kind not in "biuf":
        cells = array if array.dtype.kind in "mM" else np.asarray(values, dtype=object)
        kinds = set(map(type, cells.flat))
        if wrong := {
            kind for kind in kinds if kind is np.timedelta64 or not issubclass(kind, Real | np.bool_)
        }:
            index = next(index for index, cell in np.ndenumerate(cells) if type(cell) in wrong)
            raise ValueError(f"{name} must hold real numbers, but {_place(index)} is {cells[index]!r}")
    if np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    clean = np.array(array, np.float64, order="C", copy=True if keep and not _is_frozen(array) else None)
    if not _all_within(clean, sys.float_info.max):
        index = tuple(np.argwhere(~np.isfinite(clean))[0])
        found = "NaN" if np.isnan(clean[index]) else "infinity"
        raise ValueError(f"{name} must be finite, but {_place(index)} is {found}")
    clean = clean if keep else clean.view()
    clean.flags.writeable = False
    return clean


def _as_array(values: Any, name: str) -> np.ndarray:
    kinds = getattr(values, "dtypes", None) if hasattr(values, "columns") else None
    if kinds is not None and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return values.to_numpy(np.float64)  # with booleans among numbers, pandas would make Python objects
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: its rows differ in length") from error


def _is_frozen(array: np.ndarray) -> bool:
    """Whether the array that owns the memory is read-only, as those that `as_floats` made are."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    return owner.flags.owndata and not owner.flags.writeable and not array.flags.writeable


def _all_within(values: Floats, limit: float) -> bool:
    """False if any value is NaN. It makes no temporary array, and one pass usually settles it."""
    if math.sqrt(np.vdot(values, values)) <= limit / 2:
        return True
    return bool(max(values.max(), -values.min()) <= limit)


def as_matrix(X: ArrayLike, name: str = "X", *, keep: bool = True) -> Floats:
    """One row per sample; a flat array is one feature."""
    matrix = as_floats(X, name, keep=keep)
    if matrix.ndim not in (1, 2):
        raise ValueError(f"{name} must have 1 or 2 dimensions, not {matrix.ndim}")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def as_vector(values: ArrayLike, name: str, length: int, per: str = "row of X") -> Floats:
    """`length` values, flat or in one column."""
    vector = as_floats(values, name)
    if vector.shape not in ((length,), (length, 1)):
        raise ValueError(f"{name} must have one value per {per} ({length}), but its shape is {vector.shape}")
    return vector.reshape(length)


def as_training_rows(X: ArrayLike, *, keep: bool = True) -> Floats:
    """A matrix that is neither empty nor past the stated limits."""
    matrix = as_matrix(X, keep=keep)
    n, d = matrix.shape
    if n == 0 or d == 0:
        raise ValueError(f"X has no {'rows' if n == 0 else 'columns'}")
    if n > MAX_ROWS or d > MAX_FEATURES:
        raise ValueError(
            f"X is {n:,} x {d:,}, past the limit of {MAX_ROWS:,} rows and {MAX_FEATURES:,} features; "
            "fit a sample of the rows or fewer features"
        )
    return within_range(matrix, "X")


def column_names(X: Any) -> tuple[str, ...] | None:
    """A DataFrame's column names, if they are text and tell its columns apart."""
    names = tuple(getattr(X, "columns", ()))
    named = all(isinstance(name, str) for name in names) and 0 < len(set(names)) == len(names)
    return names if named else None


def within_range(values: Floats, name: str) -> Floats:
    if not _all_within(values, MAX_MAGNITUDE):
        index = tuple(np.argwhere(np.abs(values) > MAX_MAGNITUDE)[0])
        raise ValueError(
            f"{name} has {values[index]:g} at {_place(index)}, past the limit {MAX_MAGNITUDE:g}; rescale it"
        )
    return values


def as_weights(sample_weight: ArrayLike, length: int) -> Floats:
    weights = within_range(as_vector(sample_weight, "sample_weight", length), "sample_weight")
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, but row {weights.argmin()} is {weights.min():g}"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one weight must be positive")
    return weights


def as_positive(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return float(value)


def as_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def check_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    if getattr(value, "ndim", 0) or value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
