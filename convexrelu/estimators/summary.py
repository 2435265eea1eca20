"""A model as a table of terms that a reader can follow: each neuron is a hinge in the user's units."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.validation import Floats, as_count
from ..models.model import Model, ModelSet, as_model
from .naming import checked_rows, named_columns, outputs_of


def summary(fitted: Any, X: Any = None, *, digits: int = 4) -> pd.DataFrame:
    """The terms of a `Model`, `Fit` or fitted estimator, largest first; the constant, "1", comes last.

    The sum of coefficient × term is the model's `predict`, before any truncation. `term` is text, such as
    ``max(0, age - 43.2)``, to at least `digits` digits; ``[sex=F]`` is 1 for that level, or else 0.
    `columns` names the columns that it uses. `size` is its standard deviation over the rows `X`, coefficient
    included; without them, it is its slope on the scaled rows.

    Outputs that share a hidden layer have a column of coefficients each. Separate networks follow one
    another, and are named in a first column, `output`.
    """
    model = as_model(fitted)
    rows = None if X is None else checked_rows(model.models[0], X)
    scaled = [rows if rows is None else each.units.transform(rows) for each in model.models]
    return list_terms(model, scaled, None, digits)


def list_terms(
    model: Model | ModelSet, rows: Sequence[Floats | None], weights: Floats | None, digits: int
) -> pd.DataFrame:
    """`summary`, given each network's scaled rows."""
    as_count(digits, "digits")
    tables = [_terms(*pair, weights, digits) for pair in zip(model.models, rows, strict=True)]
    if len(tables) == 1:
        return tables[0]
    names = [output.name for output in outputs_of(model)]
    return pd.concat(tables, keys=names, names=["output"]).reset_index(0).reset_index(drop=True)


def _terms(model: Model, rows: Floats | None, weights: Floats | None, digits: int) -> pd.DataFrame:
    scaled, scaling, c = model.network, model.units, model.network.n_outputs
    network = scaling.fold(scaled)
    features = [
        (column.name, name if column.levels is None else f"[{name}]")
        for column in named_columns(model)
        for name in column.feature_names
    ]
    is_level = [column != name for column, name in features]
    terms: list[tuple[Any, ...]] = []
    constant = np.reshape(network.intercept, c)

    def add(text: str, used: Sequence[int], coefficients: Floats, size: float) -> None:
        terms.append((text, *coefficients, size, ", ".join(dict.fromkeys(features[k][0] for k in used))))

    def spread(values: Floats) -> float:
        return math.sqrt(np.cov(values, aweights=weights, ddof=0))

    for j, output in enumerate(network.output.reshape(-1, c)):
        w = np.where(network.hidden[j], scaled.hidden[j], 0.0)
        w[np.abs(w) < 1e-13 * np.abs(w).max()] = 0  # only rounding
        # The first gets the weight ±1, so that the coefficient is per unit of it: numbers go before levels.
        used = sorted(np.flatnonzero(w).tolist(), key=lambda k: (is_level[k], -abs(w[k])))
        if not used:
            constant = constant + output * max(network.bias[j], 0)
            continue
        # Far from the origin, as years are, the parts of a hinge cancel: that takes more digits.
        distance = np.abs(network.hidden[j]) @ np.abs(scaling.center) / math.hypot(*w)
        unit = abs(network.hidden[j, used[0]])
        parts = [(network.hidden[j, k] / unit, features[k][1]) for k in used]
        is_rounding = abs(network.bias[j]) <= 1e-13 * distance * math.hypot(*w)
        offset = 0.0 if is_rounding else network.bias[j]
        text = _written([*parts, (offset / unit, "")], digits + int(math.log10(1 + distance)))
        size = (
            math.hypot(*w)
            if rows is None
            else spread(np.maximum(rows[:, used] @ w[used] + scaled.bias[j], 0))
        )
        add(f"max(0, {text})", used, output * unit, size * math.hypot(*output))
    for k, slopes in enumerate(network.linear.reshape(-1, c)):
        if slopes.any():
            size = 1.0 if rows is None else spread(rows[:, k])
            add(features[k][1], [k], slopes, size * math.hypot(*slopes) / abs(scaling.factor[k]))
    terms.sort(key=lambda term: -term[-2])
    add("1", [], constant, 0.0)
    names = ["coefficient"] if c == 1 else [f"coefficient {each.name}" for each in outputs_of(model)]
    return pd.DataFrame(terms, columns=["term", *names, "size", "columns"])


def _written(parts: list[tuple[float, str]], digits: int) -> str:
    """A sum of multiples of names, in their order, except that it begins with a positive one if it can."""
    first, text = next((part for part in parts if part[0] > 0), None), ""
    for value, name in sorted(parts, key=lambda part: part is not first):
        number = f"{abs(value):.{digits}g}"
        number = f"{float(number):.0f}" if "e+" in number and abs(value) < 1e15 else number
        if value:
            text += " - " if value < 0 else " + "
            text += number if not name else name if number == "1" else f"{number} * {name}"
    return text[3:] if text.startswith(" + ") else f"-{text[3:]}"
