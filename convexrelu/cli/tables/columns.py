"""From a column's text to numbers or levels, and one message for all that cannot be used."""

import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...models.columns import MAX_LEVELS
from ...models.levels import as_level, loosely, match_levels
from ..console import listed, quoted
from .numbers import MISSING, NUMBER
from .table import Table

# Amounts, percentages, dates and times are ordered values, which one-hot encoding would misrepresent.
_QUANTITY = re.compile(
    rf"-?[$€£¥<>(] ?{NUMBER.pattern}\)?|{NUMBER.pattern} ?[%$€£¥°]|\d+[-/.:]\d+[-/.:]\d.*|\d+:\d\d"
)


class Values(NamedTuple):
    """A column as it was read: numbers, or positions in `levels`. NaN marks a cell that cannot be used."""

    column: int
    numbers: np.ndarray
    levels: tuple[Any, ...] | None = None

    @property
    def holes(self) -> np.ndarray:
        return np.isnan(self.numbers)


def _or_nan(positions: np.ndarray) -> np.ndarray:
    return np.where(positions < 0, np.nan, positions)


def read_as(table: Table, column: int, levels: Sequence[Any] | None) -> Values:
    """As a model's `levels`, or as numbers. An estimator takes a column of booleans as 0 and 1."""
    if levels is not None:
        cells = table.numbers(column) if {*map(type, levels)} <= {int, float} else table.cells[column]
        return Values(column, _or_nan(match_levels(cells.tolist(), levels)), tuple(levels))
    if np.isnan(numbers := table.numbers(column)).all():
        numbers = _or_nan(match_levels(table.cells[column], (False, True)))
    return Values(column, numbers)


def read_levels(table: Table, column: int, literally: bool) -> Values:
    """As the labels that it holds. Taken `literally`, NA and its like are labels too."""
    texts = set(table.cells[column]).difference([""] if literally else MISSING)
    labels = pd.Series(table.cells[column], dtype=object).map({text: as_level(text) for text in texts})
    positions, levels = pd.factorize(labels, sort=True)
    return Values(column, _or_nan(positions), tuple(levels))


def read_feature(table: Table, column: int) -> Values:
    """As numbers when at least half of the values are, and otherwise as levels."""
    values = Values(column, table.numbers(column))
    words = sum(cell not in MISSING for cell in table.cells[column][values.holes])
    return values if np.count_nonzero(~values.holes) >= words else read_levels(table, column, literally=False)


def usable_rows(table: Table, columns: list[Values], guessed: set[int]) -> np.ndarray:
    """The rows in which every cell was read. `guessed` are the features that could be read another way."""
    kept = ~np.any([values.holes for values in columns], axis=0)
    faults: list[str] = []
    options: dict[str, list[str]] = {"--categorical": [], "--exclude": []}
    lost = np.zeros(len(kept), dtype=bool)
    for values in columns:
        name, holes = table.names[values.column], values.holes
        doubt = values.column in guessed and _doubt(table, values)
        if not doubt and (not holes.any() or (table.options.drop_incomplete and kept.any())):
            continue
        faults.append(doubt or _fault(table, values))
        is_level = not doubt and _may_be_level(table, values)
        if values.column in guessed and (doubt or is_level or holes.mean() > 0.5):
            name = str(values.column + 1) if "," in name else name
            options["--categorical" if is_level else "--exclude"].append(name)
        else:
            lost |= holes
    if not faults:
        return kept
    ways = [f"{option} {shlex.quote(','.join(names))}" for option, names in options.items() if names]
    if lost.all():
        ways.append("other --features")
    elif lost.any():
        ways.append(f"--drop-incomplete, to lose {lost.sum():,} of {len(lost):,} rows")
    raise ValueError(f"{listed(faults, 40, '; ')}. Correct the table, or give {' '.join(ways)}")


def _may_be_level(table: Table, values: Values) -> bool:
    """Whether the unusable cells are a whole group: NA among labels, or 3+ among a few counts."""
    cells = table.cells[values.column]
    unusable = cells[values.holes]
    absent = MISSING if values.levels is None else [""]
    return (
        len(unusable) > max(1, len(cells) / 20)
        and len(set(cells)) <= min(MAX_LEVELS, len(cells) / 2)
        and set(unusable).isdisjoint(absent)
    )


def _doubt(table: Table, values: Values) -> str | None:
    levels, n_rows = values.levels or (), len(table.lines)
    spellings = {loosely(level): level for level in levels}
    if 2 * sum(bool(_QUANTITY.fullmatch(level)) for level in levels) > len(levels):
        doubt = "holds dates, times or amounts, which must be written as plain numbers"
    elif len(levels) > min(MAX_LEVELS, max(2, 0.75 * n_rows)):
        doubt = f"has {len(levels):,} different texts in {n_rows:,} rows, as names do"
    elif twin := next((level for level in levels if spellings[loosely(level)] != level), None):
        doubt = f"has both {twin!r} and {spellings[loosely(twin)]!r}, which may be one level"
    else:
        return None
    row = int(np.argmax(np.isnan(table.numbers(values.column)) & ~values.holes))
    level = levels[int(values.numbers[row])]
    return f"{table.place(row, values.column)} ({level[:60]!r}) {doubt} (--categorical keeps it as it is)"


def _fault(table: Table, values: Values) -> str:
    rows = np.flatnonzero(values.holes)
    cell = table.cells[values.column][rows[0]][:60]
    if cell in MISSING:
        what = "the value is missing" + f" ({cell!r})" * bool(cell)
    elif values.levels:
        what = f"the model has not seen the level {cell!r}, only {quoted(values.levels)}"
    elif NUMBER.fullmatch(cell) and "e" not in cell.lower():
        what = f"{cell!r} has another decimal mark than expected (--decimal names it)"
    else:
        what = f"{cell!r} is not a finite number"
    others = f", one of {len(rows):,} such cells" if len(rows) > 1 else ""
    return f"{table.place(rows[0], values.column)}: {what}{others}"
