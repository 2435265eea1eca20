"""A table as arrays: which column plays which part, in a new fit or for a fitted model."""

import re
from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.validation import MAX_CELLS, MAX_FEATURES, Floats
from ...models.model import Column, Label, Model
from ..console import quoted
from .columns import levels_of, read_as, read_feature, read_levels, usable_rows
from .grid import read_grid
from .table import Table

_TOTAL = re.compile(r"(grand |sub)?totals?:?|(sum|average|mean):?", re.IGNORECASE)
_IDENTIFIER = re.compile(  # "price index" and "acid" are measurements, so only the word id may end any name
    r"(?i:(row|obs|case|record|sample|serial|s[lr]?)[\W_]*(id|n[or]\.?|number|index)"
    r"|id|n[or]\.?|index|idx|row|obs|#|.*[\W_]id|id[\W_].*)|.*[a-z](Id|ID)"
)

Columns = list[pd.Series]


class Dataset(NamedTuple):
    """A table's `kept` rows, in the user's units. For the two `classes`, y is −1 and 1."""

    X: Floats
    columns: tuple[Column, ...]
    kept: np.ndarray
    lines: list[int]  # where the kept rows are in the file
    notes: tuple[str, ...]
    y: Floats = np.empty(0)
    target: str | None = None
    classes: tuple[Label, ...] | None = None
    weights: str | None = None
    sample_weight: Floats | None = None

    @property
    def observed(self) -> np.ndarray:
        """y as the table had it."""
        return self.y if self.classes is None else np.array(self.classes, dtype=object)[(self.y > 0) * 1]


def read_dataset(options: Namespace, model: Model | None, *, classify: bool, with_target: bool) -> Dataset:
    """The table as `model` reads it, with or without the target; or else as the data of a new fit."""
    grid = read_grid(options)
    try:
        table = Table(grid, options)
        inputs, targets = _for_model(table, model, with_target) if model else _for_fit(table, classify)
        return _assemble(table, inputs, targets, is_new=model is None)
    except ValueError as error:  # the table may be on another sheet
        raise ValueError("; ".join((str(error), *grid.notes))) from error


def _for_fit(table: Table, classify: bool) -> tuple[Columns, Columns]:
    chosen, weights, excluded, forced = map(table.chosen, ("features", "weights", "exclude", "categorical"))
    free = [k for k in table.names if k not in weights + excluded]
    target = table.chosen("target") or free[-1:]
    if twice := set(target) & set(chosen + weights):
        raise ValueError(f"{table.quote(twice)} cannot be both the target and a feature or the weights")
    features = [k for k in chosen or free if k not in target + excluded]
    if not features:
        advice = "; if its columns were not told apart, give --separator" * bool(table.grid.separator)
        raise ValueError(
            f"a fit needs a feature and a target, but it has only [{table.quote(target)}]{advice}"
        )
    for k in features + target:
        table.find(table.names[k])  # a model finds its columns by name, so each must have its own
    inputs = [
        read_levels(table, k, literally=True) if k in forced else read_feature(table, k) for k in features
    ]
    outcome = _read_target(table, target[0], classify, target[0] in forced)
    if not (classify or table.options.target) and _why_no_feature(table, outcome):
        raise ValueError(f"the last column, {table.quote(target)}, identifies the rows; give --target")
    _refuse_totals(table, [*inputs, outcome])
    if chosen:
        return inputs, [outcome]
    if not (table.has_header or forced or features[0] or levels_of(inputs[0])) and len(inputs) > 1:
        offsets = inputs[0] - inputs[0].index
        if len(offsets) > 2 and set(offsets) in ({0}, {1}):
            raise ValueError("column 1 has no name and counts the rows; give --exclude 1, or --features")
    reasons = {
        k: why for k, values in zip(features, inputs, strict=True) if (why := _why_no_feature(table, values))
    }
    if len(reasons) < len(inputs):
        table.notes += [
            f"left out column {table.names[k]!r}, which {why} (see --features)" for k, why in reasons.items()
        ]
        inputs = [values for values in inputs if values.name not in reasons]
    return inputs, [outcome]


def _why_no_feature(table: Table, values: pd.Series) -> str | None:
    if levels := levels_of(values):
        return "has the same text in every row" if len(levels) == 1 and not values.hasnans else None
    named = _IDENTIFIER.fullmatch(table.names[values.name])
    return "identifies the rows" if named and values.dropna().is_unique and not (values % 1).any() else None


def _read_target(table: Table, column: int, classify: bool, literally: bool) -> pd.Series:
    numbers = table.numbers(column)
    if not classify and numbers.count():
        return numbers
    labels = read_levels(table, column, literally)
    if not classify and (levels := levels_of(labels)):
        advice = (
            "--loss logistic fits two classes, and " * (len(levels) == 2) + "--target names another column"
        )
        raise ValueError(
            f"the target {table.names[column]!r} is not numbers but {quoted(levels, 3)}; {advice}"
        )
    classes = [int(k) if k.is_integer() else k for k in np.unique(numbers.dropna()).tolist()]
    return read_as(table, column, classes) if numbers.count() == labels.count() else labels


def _refuse_totals(table: Table, columns: Columns) -> None:
    """A last row that sums up the others would be fitted as one wild sample."""
    labelled = any(
        _TOTAL.fullmatch(cells[-1]) and cells[-1] not in cells[:-1] for cells in table.cells.values()
    )
    numbers = [values.to_numpy() for values in columns if levels_of(values) is None]
    adds_up = [abs(np.nansum(each[:-1]) / each[-1] - 1) <= 1e-4 for each in numbers if abs(each[-1]) > 1]
    if not table.options.keep_totals and (
        labelled or (len(table.lines) > 4 and adds_up[1:] and all(adds_up))
    ):
        line = table.lines[-1]
        raise ValueError(
            f"line {line} looks like a row of totals; give --ignore-lines {line}, or --keep-totals"
        )


def _for_model(table: Table, model: Model, with_target: bool) -> tuple[Columns, Columns]:
    """Columns are found by name, or by order when the model or the table has no names."""
    wanted = model.columns or [Column(f"column {k + 1}") for k in range(model.network.n_features)]
    chosen, target, weights = map(table.chosen, ("features", "target", "weights"))
    features = chosen or [k for column in model.columns or () for k in table.find(column.name)]
    nameless = not table.has_header or all(re.fullmatch(r"column \d+", column.name) for column in wanted)
    if not chosen and len(features) < len(wanted) and nameless:
        features = [k for k in table.names if k not in target + weights]
        # One column too many is taken for the target, unless it could as well be an identifier.
        spare = (
            not model.columns
            and len(features) > len(wanted)
            and not any(map(_IDENTIFIER.fullmatch, table.names.values()))
        )
        features = features[:-1] if not target and (with_target or spare) else features
        table.notes.append(f"matched the model's columns by order: {table.quote(features)}")
    if len(features) != len(wanted):
        absent = [column.name for column in model.columns or () if not chosen and not table.find(column.name)]
        need = quoted(absent) if absent else f"{len(wanted)} features"
        raise ValueError(
            f"the model needs {need}, but the columns are {table.quote(chosen or table.names)}; --features "
            "names the ones to use, in the model's order"
        )
    if with_target and not target:
        target = table.find(model.target) if model.target and table.has_header else list(table.names)[-1:]
        if not target or target[0] in features + weights:
            raise ValueError(
                f"it has no column for the target {model.target or 'y'!r}; name it with --target"
            )
    inputs = [read_as(table, k, column.levels) for k, column in zip(features, wanted, strict=True)]
    return inputs, [read_as(table, k, model.classes) for k in target]


def _assemble(table: Table, inputs: Columns, targets: Columns, is_new: bool) -> Dataset:
    weights, forced = [table.numbers(k) for k in table.chosen("weights")], table.chosen("categorical")
    kept = usable_rows(
        table, inputs + targets + weights, {v.name for v in inputs if is_new and v.name not in forced}
    )
    table.note_lines("left out", table.lines[~kept], "--drop-incomplete")

    def restrict(values: pd.Series) -> pd.Series:
        values = values if kept.all() else values[kept]
        return values.cat.remove_unused_categories() if is_new and levels_of(values) else values

    inputs = list(map(restrict, inputs))
    columns = tuple(Column(table.names[values.name], levels_of(values)) for values in inputs)
    width = sum(len(column.feature_names) for column in columns)
    if width > MAX_FEATURES or width * kept.sum() > MAX_CELLS:
        raise ValueError(
            f"its columns give {width:,} features, past the limit of {MAX_FEATURES:,} features and "
            f"{MAX_CELLS:,} cells; choose fewer with --features"
        )
    X = np.column_stack(
        [pd.get_dummies(values, dtype=float) if levels_of(values) else values for values in inputs]
    )
    rows = np.isin(np.union1d(table.lines, table.gaps), table.lines[kept])
    data = Dataset(X, columns, rows, table.lines[kept].tolist(), tuple(table.notes))
    for values in map(restrict, targets):
        name, classes = table.names[values.name], levels_of(values)
        if classes and len(classes) != 2:
            raise ValueError(
                f"a classifier needs two classes, but {name!r} has {len(classes):,}: {quoted(classes, 6)}"
            )
        data = data._replace(
            y=np.array(2.0 * values.cat.codes - 1 if classes else values), target=name, classes=classes
        )
    for values in map(restrict, weights):
        if values.min() < 0:
            raise ValueError(
                f"{table.place(values.idxmin(), values.name)}: the weight {values.min():g} is negative"
            )
        data = data._replace(weights=table.names[values.name], sample_weight=values.to_numpy())
    return data
