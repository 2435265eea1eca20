"""From a column's text to a Series of numbers or levels, and one message for all that cannot be used."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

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


def levels_of(values: pd.Series) -> tuple[Any, ...] | None:
    return tuple(values.cat.categories.tolist()) if values.dtype.name == "category" else None


def read_as(table: Table, column: int, levels: Sequence[Any] | None) -> pd.Series:
    """As a model's `levels`, or as numbers. An estimator takes a column of booleans as 0 and 1."""
    if levels is None:
        numbers = table.numbers(column)
        if numbers.count():
            return numbers
        return pd.Series(match_levels(table.cells[column], (False, True)), name=column).replace(-1, np.nan)
    cells = table.numbers(column) if {*map(type, levels)} <= {int, float} else table.cells[column]
    return pd.Series(
        pd.Categorical.from_codes(match_levels(cells, levels), pd.Index(levels, object)), name=column
    )


def read_levels(table: Table, column: int, literally: bool) -> pd.Series:
    """As the labels that it holds. Taken `literally`, NA and its like are labels too."""
    labels = {
        text: as_level(text) for text in set(table.cells[column]).difference([""] if literally else MISSING)
    }
    return pd.Series(table.cells[column], dtype=object, name=column).map(labels).astype("category")


def read_feature(table: Table, column: int) -> pd.Series:
    """As numbers when at least half of the values are, and otherwise as levels."""
    numbers = table.numbers(column)
    unread = table.cells[column][np.isnan(numbers.to_numpy())]
    words = sum(cell not in MISSING for cell in unread)
    return numbers if len(numbers) - len(unread) >= words else read_levels(table, column, literally=False)


def usable_rows(table: Table, columns: list[pd.Series], guessed: set[int]) -> np.ndarray:
    """The rows in which every cell was read. `guessed` are the features that could be read another way."""
    kept = ~np.any([pd.isna(values.array) for values in columns], axis=0)
    faults: list[str] = []
    options: dict[str, list[str]] = {"--categorical": [], "--exclude": []}
    lost = np.zeros(len(kept), dtype=bool)
    for values in columns:
        name, holes = table.names[values.name], pd.isna(values.array)
        doubt = values.name in guessed and _doubt(table, values)
        if not doubt and (not holes.any() or (table.options.drop_incomplete and kept.any())):
            continue
        faults.append(doubt or _fault(table, values))
        is_level = not doubt and _may_be_level(table, values)
        if values.name in guessed and (doubt or is_level or holes.mean() > 0.5):
            options["--categorical" if is_level else "--exclude"].append(
                str(values.name + 1) if "," in name else name
            )
        else:
            lost |= holes
    if not faults:
        return kept
    ways = [f"{option} {shlex.quote(','.join(names))}" for option, names in options.items() if names]
    if lost.any():
        ways.append(
            "other --features"
            if lost.all()
            else f"--drop-incomplete, to lose {lost.sum():,} of {len(lost):,} rows"
        )
    raise ValueError(f"{listed(faults, 40, '; ')}. Correct the table, or give {' '.join(ways)}")


def _may_be_level(table: Table, values: pd.Series) -> bool:
    """Whether the unusable cells are a whole group: NA among labels, or 3+ among a few counts."""
    cells = table.cells[values.name]
    unusable = cells[values.isna()]
    absent = MISSING if levels_of(values) is None else [""]
    return (
        len(unusable) > max(1, len(cells) / 20)
        and len(set(cells)) <= min(MAX_LEVELS, len(cells) / 2)
        and set(unusable).isdisjoint(absent)
    )


def _doubt(table: Table, values: pd.Series) -> str | None:
    levels = levels_of(values) or ()
    spellings = {loosely(level): level for level in levels}
    if 2 * sum(bool(_QUANTITY.fullmatch(level)) for level in levels) > len(levels):
        doubt = "holds dates, times or amounts, which must be written as plain numbers"
    elif len(levels) > min(MAX_LEVELS, max(2, 0.75 * len(values))):
        doubt = f"has {len(levels):,} different texts in {len(values):,} rows, as names do"
    elif twin := next((level for level in levels if spellings[loosely(level)] != level), None):
        doubt = f"has both {twin!r} and {spellings[loosely(twin)]!r}, which may be one level"
    else:
        return None
    row = (table.numbers(values.name).isna() & values.notna()).argmax()
    return f"{table.place(row, values.name)} ({values[row][:60]!r}) {doubt} (--categorical keeps it as it is)"


def _fault(table: Table, values: pd.Series) -> str:
    rows = np.flatnonzero(values.isna())
    cell = table.cells[values.name][rows[0]][:60]
    if cell in MISSING:
        what = "the value is missing" + f" ({cell!r})" * bool(cell)
    elif levels := levels_of(values):
        what = f"the model has not seen the level {cell!r}, only {quoted(levels)}"
    elif NUMBER.fullmatch(cell) and "e" not in cell.lower():
        what = f"{cell!r} has another decimal mark than expected (--decimal names it)"
    else:
        what = f"{cell!r} is not a finite number"
    return f"{table.place(rows[0], values.name)}: {what}" + f", one of {len(rows):,} such cells" * (
        len(rows) > 1
    )
