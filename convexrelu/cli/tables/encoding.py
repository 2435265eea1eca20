"""From columns of text to numbers, with a message for each cell that cannot become one."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.validation import Floats
from .cells import MISSING, NUMBER, QUANTITY, Cells, is_missing, tidy, to_labels
from .layout import Table

MAX_LEVELS = 20
"""A text column with more levels is one-hot encoded only on request."""


class Reading(NamedTuple):
    """One column, as numbers or as positions in `levels`; NaN where a cell cannot be used."""

    column: int
    values: Floats
    levels: tuple[str, ...] | None = None

    def restricted(self, kept: NDArray[np.bool_]) -> "Reading":
        """The kept rows, without the levels that only other rows had."""
        if self.levels is None:
            return Reading(self.column, self.values[kept])
        present, codes = np.unique(self.values[kept], return_inverse=True)
        return Reading(self.column, codes.astype(float), tuple(self.levels[int(k)] for k in present))

    def features(self, kept: NDArray[np.bool_] | slice = slice(None)) -> Floats:
        values = self.values[kept, None]
        return values if self.levels is None else (values == np.arange(len(self.levels))).astype(float)


def read_numbers(table: Table, column: int) -> Reading:
    return Reading(column, table.numbers(column))


def read_levels(table: Table, column: int, *, literally: bool = False) -> Reading:
    """A column of labels. Taken `literally`, NA and its like are labels too."""
    cells = table.cells[:, column]
    absent = cells == "" if literally else is_missing(cells)
    codes, levels = pd.factorize(np.where(absent, None, to_labels(cells)), sort=True)  # type: ignore[call-overload]
    return Reading(column, np.where(absent, np.nan, codes), tuple(levels))


def read_known_levels(table: Table, column: int, levels: Sequence[str]) -> Reading:
    """A column of a fitted model's labels, in any letter case that leaves no doubt."""
    known = to_labels(np.array(levels, dtype=object))
    spellings = Counter(level.casefold() for level in known)
    loosely = {level.casefold(): k for k, level in enumerate(known) if spellings[level.casefold()] == 1}
    exactly = {level: k for k, level in enumerate(known)}
    codes, found = pd.factorize(to_labels(table.cells[:, column]))
    positions = [exactly.get(label, loosely.get(label.casefold(), np.nan)) for label in found]
    return Reading(column, np.array(positions, dtype=float)[codes], tuple(levels))


def read_feature(table: Table, column: int) -> Reading:
    """Numbers when at least half of the cells are, and otherwise a few levels."""
    numbers, cells = read_numbers(table, column), table.cells[:, column]
    count = np.isfinite(numbers.values).sum()
    if 2 * count >= len(cells) or 2 * count >= (~is_missing(cells)).sum():
        return numbers
    reading = read_levels(table, column)
    if doubt := _doubt_about_levels(reading.levels or (), cells):
        row = int(np.argmax(np.isnan(numbers.values) & ~np.isnan(reading.values)))
        name = table.names[column]
        raise ValueError(
            f"column {name!r} ({cells[row]!r} on line {table.lines[row]}) {doubt}; leave it out with "
            f"--exclude {name!r}, or take each text as a level with --categorical {name!r}"
        )
    return reading


def _doubt_about_levels(levels: Sequence[str], cells: Cells) -> str | None:
    if 2 * sum(bool(QUANTITY.fullmatch(level)) for level in levels) > len(levels):
        return "holds dates, times or amounts with a sign, which must be written as plain numbers"
    if len(levels) > min(MAX_LEVELS, max(2, 0.75 * len(cells))):
        return (
            f"has {len(levels):,} different texts in {len(cells):,} rows, like names rather than categories"
        )
    spellings: dict[str, str] = {}
    for level in levels:
        if (other := spellings.setdefault(level.casefold(), level)) != level:
            return f"has both {other!r} and {level!r}, which may be one level spelled two ways"
    return None


def usable_rows(table: Table, readings: Sequence[Reading], drop_incomplete: bool) -> NDArray[np.bool_]:
    """The rows in which every cell was read. Any other row is an error unless the user lets it go."""
    unusable = np.column_stack([np.isnan(reading.values) for reading in readings])
    for reading in (readings[k] for k in np.flatnonzero(unusable.all(axis=0)).tolist()):
        raise ValueError(
            f"{_fault(table, 0, reading)}, and no other row of that column is usable; see --features"
        )
    kept = np.count_nonzero(unusable, axis=1) == 0
    if not kept.all() and not drop_incomplete:
        row = int(kept.argmin())
        count = len(kept) - kept.sum()
        rows = "that row" if count == 1 else f"the {count:,} rows like it"
        fault = _fault(table, row, readings[unusable[row].argmax()])
        raise ValueError(f"{fault}; correct it, or go on without {rows} with --drop-incomplete")
    if not kept.any():
        raise ValueError("every row has a cell that is missing or cannot be read")
    return kept


def _fault(table: Table, row: int, reading: Reading) -> str:
    cell, place = table.cells[row, reading.column], table.place(row, reading.column)
    if cell in MISSING:
        return f"{place}: the value is missing ({repr(cell) if cell else 'empty'})"
    if reading.levels is not None:
        return f"{place}: the model has not seen the level {tidy(cell)!r}, only {quoted(reading.levels)}"
    if NUMBER.fullmatch(cell) and "e" not in cell.lower():
        return f"{place}: {cell!r} has another decimal mark than expected (--decimal names it)"
    return f"{place}: {cell[:60]!r} is not a finite number"


def quoted(names: Sequence[object], most: int = 12) -> str:
    return ", ".join(map(repr, names[:most])) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )
