"""A table as arrays: which column plays which part, in a new fit or for a fitted model."""

import re
from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.losses import LOSSES, Loss
from ...core.validation import MAX_CELLS, Floats
from ...models.columns import MAX_LEVELS, Column
from ...models.model import Label, Model, ModelSet
from ..console import TableError, quoted
from .columns import Values, read_as, read_feature, read_levels, usable_rows
from .grid import read_grid
from .table import Table

_TOTAL = re.compile(r"(grand |sub)?totals?:?|(sum|average|mean):?", re.IGNORECASE)
_IDENTIFIER = re.compile(  # "price index" and "acid" are measurements, so only the word id may end any name
    r"(?i:(row|obs|case|record|sample|serial|s[lr]?)[\W_]*(id|n[or]\.?|number|index)"
    r"|id|n[or]\.?|index|idx|row|obs|#|.*[\W_]id|id[\W_].*)|.*[a-z](Id|ID)"
)

Columns = list[Values]


class Dataset(NamedTuple):
    """A table's `kept` rows, in the user's units. A classifier's y is as its loss takes it."""

    name: str
    X: Floats
    columns: tuple[Column, ...]
    kept: np.ndarray
    lines: list[int]  # where the kept rows are in the file
    notes: tuple[str, ...]
    y: Floats = np.empty(0)
    target: str | tuple[str, ...] | None = None
    classes: tuple[Label, ...] | None = None
    weights: str | None = None
    sample_weight: Floats | None = None
    groups: np.ndarray | None = None
    copied: tuple[tuple[str, np.ndarray], ...] = ()  # the text of the columns to keep, in every row

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names]

    @property
    def observed(self) -> np.ndarray:
        """y as the table had it."""
        return self.y if self.classes is None else np.array(self.classes, object)[self.y.clip(0).astype(int)]


def read_dataset(
    options: Namespace, model: Model | ModelSet | None = None, *, with_target: bool = True
) -> Dataset:
    """The table as `model` reads it, with or without the target; or else as the data of a new fit."""
    name, grid = "standard input" if options.table == "-" else options.table, None
    loss = LOSSES[model.models[0].settings.loss if model else options.loss or "squared"]
    try:
        table = Table(grid := read_grid(options), options)
        inputs, targets = _for_model(table, model, with_target) if model else _for_fit(table, loss.classifies)
        data = _assemble(name, table, inputs, targets, loss, is_new=model is None)
    except ValueError as error:  # the table may be on another sheet
        raise TableError("; ".join((f"{name}: {error}", *(grid.notes if grid else ())))) from error
    if model and with_target and data.sample_weight is None:
        return data._replace(sample_weight=model.models[0].sample_weight)
    return data


def _for_fit(table: Table, classify: bool) -> tuple[Columns, Columns]:
    chosen, weights, excluded, forced = map(table.chosen, ("features", "weights", "exclude", "categorical"))
    free = [k for k in table.names if k not in weights + excluded + table.chosen("groups")]
    target = table.chosen("target") or free[-1:]
    if twice := set(target) & set(chosen + weights):
        raise ValueError(f"{table.quote(twice)} cannot be both the target and a feature or the weights")
    if classify and target[1:]:
        raise ValueError(f"--loss {table.options.loss} takes one --target, not {table.quote(target)}")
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
    outcomes = [_read_target(table, k, classify, k in forced) for k in target]
    if not (classify or table.options.target) and _why_no_feature(table, outcomes[0]):
        raise ValueError(f"the last column, {table.quote(target)}, identifies the rows; give --target")
    _refuse_totals(table, inputs + outcomes)
    return inputs if chosen else _informative(table, inputs), outcomes


def _informative(table: Table, inputs: Columns) -> Columns:
    """The features that nobody named, but for those that say nothing of a row."""
    first = inputs[0]
    if len(inputs) > 1 and not (
        table.has_header or table.chosen("categorical") or first.column or first.levels
    ):
        offsets = first.numbers - np.arange(len(table.lines))
        if len(offsets) > 2 and set(offsets) in ({0}, {1}):
            raise ValueError("column 1 has no name and counts the rows; give --exclude 1, or --features")
    reasons = {values.column: why for values in inputs if (why := _why_no_feature(table, values))}
    if len(reasons) == len(inputs):
        return inputs
    for k, why in reasons.items():
        table.notes.append(f"left out column {table.names[k]!r}, which {why} (see --features)")
    return [values for values in inputs if values.column not in reasons]


def _why_no_feature(table: Table, values: Values) -> str | None:
    if values.levels:
        return (
            "has the same text in every row" if len(values.levels) == 1 and not values.holes.any() else None
        )
    if not _IDENTIFIER.fullmatch(table.names[values.column]):
        return None
    numbers = pd.Series(values.numbers).dropna()
    return "identifies the rows" if numbers.is_unique and not (numbers % 1).any() else None


def _read_target(table: Table, column: int, classify: bool, literally: bool) -> Values:
    values = Values(column, table.numbers(column))
    if not (classify or values.holes.all()):
        return values
    labels = read_levels(table, column, literally)
    if not classify and (levels := labels.levels):
        raise ValueError(
            f"the target {table.names[column]!r} is not numbers but {quoted(levels, 3)}; --loss "
            f"{'softmax' if levels[2:] else 'logistic'} fits classes, and --target names another column"
        )
    classes = [int(k) if k.is_integer() else k for k in np.unique(values.numbers[~values.holes]).tolist()]
    return read_as(table, column, classes) if values.holes.sum() == labels.holes.sum() else labels


def _refuse_totals(table: Table, columns: Columns) -> None:
    """A last row that sums up the others would be fitted as one wild sample."""
    labelled = any(
        _TOTAL.fullmatch(cells[-1]) and cells[-1] not in cells[:-1] for cells in table.cells.values()
    )
    numbers = [values.numbers for values in columns if values.levels is None]
    adds_up = [abs(np.nansum(each[:-1]) / each[-1] - 1) <= 1e-4 for each in numbers if abs(each[-1]) > 1]
    is_sum = len(table.lines) > 4 and len(adds_up) > 1 and all(adds_up)
    if (labelled or is_sum) and not table.options.keep_totals:
        line = table.lines[-1]
        raise ValueError(
            f"line {line} looks like a row of totals; give --ignore-lines {line}, or --keep-totals"
        )


def _for_model(table: Table, model: Model | ModelSet, with_target: bool) -> tuple[Columns, Columns]:
    """Columns are found by name, or by order when the model or the table has no names."""
    first = model.models[0]
    count = 1 if first.settings.classifies else len(model.models) * first.network.n_outputs  # of targets
    wanted = model.columns or [Column(f"column {k + 1}") for k in range(first.network.n_features)]
    chosen, target, weights, excluded = map(table.chosen, ("features", "target", "weights", "exclude"))
    features = chosen or [k for column in model.columns or () for k in table.find(column.name)]
    nameless = not table.has_header or all(re.fullmatch(r"column \d+", column.name) for column in wanted)
    if not chosen and len(features) < len(wanted) and nameless:
        features = [k for k in table.names if k not in target + weights + excluded]
        if len(features) > len(wanted):
            features = sorted(set(features) - set(table.chosen("keep")))
        # One column too many is taken for the target, unless it could as well be an identifier.
        spare = (
            not model.columns
            and len(features) > len(wanted)
            and not any(map(_IDENTIFIER.fullmatch, table.names.values()))
        )
        features = features[:-count] if not target and (with_target or spare) else features
        table.notes.append(f"matched the model's columns by order: {table.quote(features)}")
    if len(features) != len(wanted):
        absent = [column.name for column in model.columns or () if not chosen and not table.find(column.name)]
        need = quoted(absent) if absent else f"{len(wanted)} features"
        raise ValueError(
            f"the model needs {need}, but the columns are {table.quote(chosen or table.names)}; --features "
            "names the ones to use, in the model's order"
        )
    if with_target and not target:
        target = [k for name in model.targets for k in table.find(name)]
        target = (
            target
            if model.targets and table.has_header
            else [k for k in table.names if k not in excluded][-count:]
        )
        if len(target) != count or set(target) & set(features + weights):
            raise ValueError(
                f"it has no column for the target {quoted(model.targets or ['y'])}; name it with --target"
            )
    if with_target and len(target) != count:
        raise ValueError(f"the model has {count} target(s), but --target names {table.quote(target)}")
    inputs = [read_as(table, k, column.levels) for k, column in zip(features, wanted, strict=True)]
    return inputs, [read_as(table, k, model.classes) for k in target]


def _assemble(
    name: str, table: Table, inputs: Columns, targets: Columns, loss: Loss, is_new: bool
) -> Dataset:
    weights = [Values(k, table.numbers(k)) for k in table.chosen("weights")]
    guessed = {values.column for values in inputs if is_new}.difference(table.chosen("categorical"))
    kept = usable_rows(table, inputs + targets + weights, guessed)
    table.note_lines("left out", table.lines[~kept], "--drop-incomplete")

    def restrict(values: Values) -> Values:
        if not (is_new and values.levels):
            return values._replace(numbers=values.numbers[kept])
        positions, used = pd.factorize(values.numbers[kept], sort=True)  # only the levels that are left
        return Values(values.column, positions, tuple(values.levels[int(k)] for k in used))

    inputs, targets = list(map(restrict, inputs)), list(map(restrict, targets))
    columns = tuple(Column(table.names[values.column], values.levels) for values in inputs)
    lines = np.union1d(table.lines, table.gaps)
    data = Dataset(
        name=name,
        X=_features(columns, inputs),
        columns=columns,
        kept=np.isin(lines, table.lines[kept]),
        lines=table.lines[kept].tolist(),
        notes=tuple(table.notes),
        copied=tuple(
            (table.names[k], pd.Series(table.cells[k], table.lines).reindex(lines, fill_value="").to_numpy())
            for k in table.chosen("keep")
        ),
    )
    if targets:
        names, classes = tuple(table.names[values.column] for values in targets), targets[0].levels
        if classes and is_new:
            _check_classes(names[0], classes, loss, len(data.X))
        y = np.column_stack([values.numbers for values in targets]).astype(float)
        y = 2 * y - 1 if len(classes or ()) == 2 and not loss.couples_outputs else y
        y, target = (y, names) if len(names) > 1 else (y[:, 0], names[0])
        data = data._replace(y=y, target=target, classes=classes)
    for k in table.chosen("groups"):  # a model file knows nothing of groups, so they must not drop a row
        groups = read_levels(table, k, literally=True)
        for row in np.flatnonzero(groups.holes & kept):
            raise ValueError(f"{table.place(row, k)}: the row has no group")
        data = data._replace(groups=groups.numbers[kept].astype(int))
    for k, numbers, _ in weights:
        for row in np.flatnonzero((numbers < 0) & kept):
            raise ValueError(f"{table.place(row, k)}: the weight {numbers[row]:g} is negative")
        data = data._replace(weights=table.names[k], sample_weight=numbers[kept])
    return data


def _features(columns: tuple[Column, ...], inputs: Columns) -> Floats:
    width = sum(len(column.feature_names) for column in columns)
    if width * len(inputs[0].numbers) > MAX_CELLS:
        raise ValueError(
            f"the columns give {width:,} features, past {MAX_CELLS:,} cells in all; choose fewer"
        )
    blocks = [
        column.encode(column.levels)[values.numbers.astype(int)] if column.levels else values.numbers
        for column, values in zip(columns, inputs, strict=True)
    ]
    return np.column_stack(blocks)


def _check_classes(name: str, classes: tuple[Label, ...], loss: Loss, n_rows: int) -> None:
    found = f"{name!r} has {len(classes):,}: {quoted(classes, 6)}"
    if len(classes) > max(MAX_LEVELS, n_rows / 2):
        raise ValueError(f"a classifier needs a few classes, but {found}; for numbers, leave --loss out")
    if len(classes) < 2 or (len(classes) > 2 and not loss.couples_outputs):
        advice = "; --loss softmax fits more" * (len(classes) > 2)
        raise ValueError(f"a classifier needs two classes, but {found}{advice}")
