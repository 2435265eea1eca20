"""A model as a table of terms that a reader can follow: each neuron is a hinge in the user's units."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.validation import Floats, as_count
from ..models.model import Column, Model
from ..models.scaling import Scaling


def summary(model: Model, X: Any = None, *, digits: int = 4) -> pd.DataFrame:
    """The terms of a model, largest first; the constant, "1", comes last.

    The sum of coefficient × term is `model.predict`, before any truncation. `term` is text, such as
    ``max(0, age - 43.2)``, to at least `digits` digits; ``[sex=F]`` is 1 for that level, or else 0.
    With several outputs, each has a column of coefficients. `columns` names the columns that the term uses.
    `size` is the term's standard deviation over the rows `X`, coefficient included; without them, it is the
    term's steepest slope in the scaled problem.
    """
    if X is None:
        return list_terms(model, None, None, digits)
    rows = model.features(X)
    return list_terms(model, rows if model.scaling is None else model.scaling.transform(rows), None, digits)


def list_terms(model: Model, rows: Floats | None, weights: Floats | None, digits: int) -> pd.DataFrame:
    """`summary`, for rows that are already scaled."""
    as_count(digits, "digits")
    scaled, c = model.network, model.network.n_outputs
    scaling = model.scaling or Scaling.identity(scaled.n_features)
    network = scaling.fold(scaled)
    features = [
        (column.name, name if column.levels is None else f"[{name}]")
        for column in columns_of(model)
        for name in column.feature_names
    ]
    terms, constant = [], np.reshape(network.intercept, c)

    def add(text: str, used: Sequence[int], coefficients: Floats, size: float) -> None:
        terms.append((text, *coefficients, size, ", ".join(dict.fromkeys(features[k][0] for k in used))))

    def spread(values: Floats) -> float:
        return math.sqrt(np.cov(values, aweights=weights, ddof=0))

    for j, output in enumerate(network.output.reshape(-1, c)):
        w = np.where(network.hidden[j], scaled.hidden[j], 0.0)
        used = np.argsort(-np.abs(w), kind="stable")[: np.count_nonzero(w)].tolist()
        if not used:
            constant = constant + output * max(network.bias[j], 0)
            continue
        # Far from the origin, as years are, the parts of a hinge cancel: that takes more digits.
        distance = np.abs(network.hidden[j]) @ np.abs(scaling.center) / math.hypot(*w)
        unit = abs(network.hidden[j, used[0]])
        parts = [(network.hidden[j, k] / unit, features[k][1]) for k in used]
        text = _written([*parts, (network.bias[j] / unit, "")], digits + int(math.log10(1 + distance)))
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
    names = ["coefficient"] if c == 1 else [f"coefficient {name}" for name in output_names(model)]
    return pd.DataFrame(terms, columns=["term", *names, "size", "columns"])


def columns_of(model: Model) -> tuple[Column, ...]:
    """The model's columns, called x1, x2, ... if they had no names."""
    d = model.network.n_features
    return model.columns or tuple(Column(f"x{k + 1}" if d > 1 else "x") for k in range(d))


def output_names(model: Model) -> list[str]:
    """A name for each of several outputs: its class or its target."""
    named = model.classes if model.settings.classifies else model.target
    return list(map(str, named if isinstance(named, tuple) else range(model.network.n_outputs)))


def _written(parts: list[tuple[float, str]], digits: int) -> str:
    """A sum of multiples of names, with what is added before what is taken away."""
    text = ""
    for value, name in sorted(parts, key=lambda part: part[0] < 0):
        number = f"{abs(value):.{digits}g}"
        number = f"{float(number):.17g}" if "e+" in number and abs(value) < 1e9 else number
        if value:
            text += " - " if value < 0 else " + "
            text += number if not name else name if number == "1" else f"{number} * {name}"
    return text[3:] if text.startswith(" + ") else f"-{text[3:]}"
