"""A table as arrays, for a new fit or for a fitted model."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import MAX_CELLS, MAX_FEATURES, Floats
from ...fitting.result import Fit
from ...models.model import Column, Label, Model
from ...models.scaling import Scaling
from .cells import to_numbers
from .encoding import Reading, quoted, read_feature, read_known_levels, read_levels, read_numbers, usable_rows
from .layout import Table, name_lines
from .roles import Roles, assign_roles, find_column, model_features, model_target, select_columns

_TOTAL = re.compile(r"(grand |sub)?totals?:?|(sum|average|mean):?", re.IGNORECASE)


class Dataset(NamedTuple):
    """A table's `kept` rows, in the user's units. For the two `classes`, y is −1 and 1."""

    X: Floats
    y: Floats
    columns: tuple[Column, ...]
    kept: NDArray[np.bool_]
    lines: list[int]  # where the kept rows are in the file
    notes: tuple[str, ...]
    target: str | None = None
    classes: tuple[Label, ...] | None = None
    weights: str | None = None
    sample_weight: Floats | None = None

    @property
    def observed(self) -> np.ndarray:
        """y as the table had it."""
        return self.y if self.classes is None else np.array(self.classes, dtype=object)[(self.y > 0) * 1]

    def model_of(self, fit: Fit, scaling: Scaling | None, truncation: float | None) -> Model:
        """A fit to this data, under the table's names."""
        return Model.from_fit(
            fit,
            scaling=scaling,
            columns=self.columns,
            target=self.target,
            classes=self.classes,
            truncation=truncation,
        )


def training_data(table: Table, roles: Roles, *, classify: bool = False) -> Dataset:
    """The data of a new fit; its levels and classes come from the table."""
    target, features, weights = assign_roles(table, roles)
    forced = select_columns(table, roles.categorical, "--categorical")
    inputs = [
        read_levels(table, k, literally=True) if k in forced else read_feature(table, k) for k in features
    ]
    outcome = _read_target(table, target, classify, literally=target in forced)
    weighting = [read_numbers(table, k) for k in weights]
    if not roles.keep_totals:
        _refuse_totals(table, [*inputs, outcome])
    if not table.has_header and not roles.features and not roles.categorical and len(inputs) > 1:
        _refuse_row_numbers(inputs[0])
    kept = usable_rows(table, [*inputs, outcome, *weighting], roles.drop_incomplete)
    inputs, outcome = [reading.restricted(kept) for reading in inputs], outcome.restricted(kept)
    inputs, notes = (inputs, []) if roles.features else _without_lone_levels(table, inputs)
    width = sum(len(reading.levels or [None]) for reading in inputs)
    if width > MAX_FEATURES or width * kept.sum() > MAX_CELLS:
        raise ValueError(
            f"its columns give {width:,} features, past the limit of {MAX_FEATURES:,} features and "
            f"{MAX_CELLS:,} cells; choose fewer with --features"
        )
    y, classes = _two_classes(table, outcome) if classify else (outcome.values, None)
    return Dataset(
        np.hstack([reading.features() for reading in inputs]),
        y,
        tuple(Column(table.names[reading.column], reading.levels) for reading in inputs),
        kept,
        table.lines[kept].tolist(),
        (*_notes(table, kept), *notes),
        table.names[target],
        classes,
        *_weights(table, weighting, kept),
    )


def model_data(table: Table, roles: Roles, model: Model, *, with_target: bool) -> Dataset:
    """The table as `model` reads it. Without the target, y is empty."""
    weights = [] if roles.weights is None else [find_column(table, roles.weights, "--weights")]
    named_target = [] if roles.target is None else [find_column(table, roles.target, "--target")]
    features, notes = model_features(table, roles, model, [*named_target, *weights], with_target)
    levels = [column.levels for column in model.columns] if model.columns else [None] * len(features)
    inputs = [
        read_numbers(table, k) if known is None else read_known_levels(table, k, known)
        for k, known in zip(features, levels, strict=True)
    ]
    weighting, outcomes = [read_numbers(table, k) for k in weights], []
    if with_target:
        target = named_target[0] if named_target else model_target(table, model, [*features, *weights])
        outcomes = [_read_known_target(table, target, model)]
    kept = usable_rows(table, [*inputs, *outcomes, *weighting], roles.drop_incomplete)
    y = outcomes[0].values[kept] if with_target else np.empty(0)
    return Dataset(
        np.hstack([reading.features(kept) for reading in inputs]),
        y if model.classes is None else 2 * y - 1,
        tuple(Column(table.names[reading.column], reading.levels) for reading in inputs),
        kept,
        table.lines[kept].tolist(),
        (*_notes(table, kept), *notes),
        table.names[outcomes[0].column] if with_target else None,
        model.classes,
        *_weights(table, weighting, kept),
    )


def _without_lone_levels(table: Table, inputs: list[Reading]) -> tuple[list[Reading], list[str]]:
    """A column that says the same in every row is a remark, which predictions should not need."""
    lone = [reading.column for reading in inputs if len(reading.levels or ()) == 1]
    if len(lone) == len(inputs):
        return inputs, []
    notes = [f"left out column {table.names[k]!r}, which has the same text in every row" for k in lone]
    return [reading for reading in inputs if reading.column not in lone], notes


def _read_target(table: Table, column: int, classify: bool, *, literally: bool) -> Reading:
    if classify:
        return read_levels(table, column, literally=literally)
    reading = read_numbers(table, column)
    if np.isnan(reading.values).all() and (levels := read_levels(table, column).levels):
        advice = "; --loss logistic fits two classes, and" if len(levels) == 2 else ";"
        raise ValueError(
            f"the target {table.names[column]!r} is not numbers but {quoted(levels, 3)}{advice} --target "
            "names another column"
        )
    return reading


def _read_known_target(table: Table, column: int, model: Model) -> Reading:
    if model.classes is None:
        return read_numbers(table, column)
    if any(isinstance(label, str | bool) for label in model.classes):
        return read_known_levels(table, column, list(map(str, model.classes)))
    values = table.numbers(column)
    codes = np.select([values == label for label in model.classes], [0.0, 1.0], np.nan)
    return Reading(column, codes, tuple(map(str, model.classes)))


def _two_classes(table: Table, outcome: Reading) -> tuple[Floats, tuple[Label, ...]]:
    """Signs and the two labels in order; labels that are numbers stay numbers."""
    labels = np.array(outcome.levels, dtype=object)
    numbers = to_numbers(labels, table.decimal_of(outcome.column))
    classes, codes = np.unique(labels if np.isnan(numbers).any() else numbers, return_inverse=True)
    if len(classes) != 2:
        raise ValueError(
            f"--loss logistic needs two classes, but the target {table.names[outcome.column]!r} has "
            f"{len(classes):,}: {quoted(labels.tolist(), 6)}"
        )
    named = (int(k) if isinstance(k, float) and k.is_integer() else k for k in classes.tolist())
    return 2.0 * codes[outcome.values.astype(int)] - 1, tuple(named)


def _weights(
    table: Table, weighting: list[Reading], kept: NDArray[np.bool_]
) -> tuple[str | None, Floats | None]:
    if not weighting:
        return None, None
    column, values, _ = weighting[0]
    for row in np.flatnonzero(kept & (values < 0)).tolist():
        raise ValueError(f"{table.place(row, column)}: the weight {values[row]:g} is negative")
    return table.names[column], values[kept]


def _refuse_totals(table: Table, readings: list[Reading]) -> None:
    """A last row that sums up the others would be fitted as one wild sample."""
    last = table.cells[-1]
    labelled = any(_TOTAL.fullmatch(cell) and cell not in table.cells[:-1, k] for k, cell in enumerate(last))
    columns = [values for _, values, levels in readings if levels is None and abs(values[-1]) > 1]
    adds_up = [np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0) for values in columns]
    if labelled or (len(table.lines) > 4 and len(adds_up) > 1 and all(adds_up)):
        line = table.lines[-1]
        raise ValueError(
            f"line {line} looks like a row of totals; leave it out with --ignore-lines {line}, or fit it "
            "with --keep-totals"
        )


def _refuse_row_numbers(first: Reading) -> None:
    values = first.values
    if first.column == 0 and len(values) > 2 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        raise ValueError(
            "column 1 has no name and counts the rows; drop it with --exclude 1, or list it in --features"
        )


def _notes(table: Table, kept: NDArray[np.bool_]) -> tuple[str, ...]:
    if kept.all():
        return table.notes
    return (*table.notes, f"left out {name_lines(table.lines[~kept])} (--drop-incomplete)")
