"""A model's rows, columns and outputs, as summaries and plots see them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from ..core.validation import Floats
from ..models.columns import Column
from ..models.model import Model, ModelSet


class Output(NamedTuple):
    """One target or class: output `k` of the network in `model`."""

    name: str
    model: Model
    k: int


def checked_rows(model: Model, X: Any) -> Floats:
    """X's features, in the user's units."""
    rows = model.features(X)
    if not len(model.units.transform(rows)):  # which refuses the wrong number of features
        raise ValueError("X has no rows")
    return rows


def named_columns(model: Model) -> tuple[Column, ...]:
    """The model's columns, called x1, x2, ... if they had no names."""
    d = model.network.n_features
    return model.columns or tuple(Column(f"x{k + 1}" if d > 1 else "x") for k in range(d))


def feature_slices(columns: Sequence[Column]) -> list[slice]:
    """Where each column's features are."""
    ends = accumulate((len(column.feature_names) for column in columns), initial=0)
    return [slice(*pair) for pair in pairwise(ends)]


def outputs_of(model: Model | ModelSet) -> list[Output]:
    """The single output of a two-class network bears the name of the second class."""
    places = [(each, k) for each in model.models for k in range(each.network.n_outputs)]
    c = len(places)
    if model.models[0].settings.classifies:
        names = (model.classes or (range(c) if c > 1 else ["positive"]))[-c:]
    else:
        names = model.targets or [f"y{k + 1}" if c > 1 else "y" for k in range(c)]
    return [Output(str(name), *place) for name, place in zip(names, places, strict=True)]


def choose_output(model: Model | ModelSet, name: Any) -> Output:
    outputs = outputs_of(model)
    found = [each for each in outputs if name is None or each.name == str(name)]
    if len(found) != 1:
        known = ", ".join(repr(each.name) for each in outputs)
        raise ValueError(f"output must name one of the model's outputs, {known}, not {name!r}")
    return found[0]
