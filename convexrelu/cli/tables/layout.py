"""The table inside a grid: its names and rows, without titles, blank rows or row numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from .cells import TWO_READINGS, Cells, decimal_mark, tidy, to_numbers
from .grid import HEAD, Format, Grid, read_grid
from .header import find_header

_ROW_LABELS = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|row\.?names")


@dataclass(frozen=True)
class Table:
    """Named columns of text. `notes` tell the user whatever was left out."""

    names: tuple[str, ...]
    positions: tuple[int, ...]  # each column's number in the file, from 1
    cells: Cells
    lines: NDArray[np.intp]
    has_header: bool
    separator: str | None
    decimal: str | None
    notes: tuple[str, ...]

    def find(self, name: str) -> int | None:
        """The column of that name; failing that, of that name in another letter case."""
        name = tidy(name)
        alike = self._by_folded_name.get(name.casefold(), [])
        found = [column for column in alike if self.names[column] == name] or alike
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
        return found[0] if found else None

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            index.setdefault(name.casefold(), []).append(column)
        return index

    def place(self, row: int, column: int) -> str:
        return f"line {self.lines[row]}, column {self.names[column]!r}"

    def numbers(self, column: int) -> Floats:
        """The column's values; NaN where a cell holds no finite number."""
        return to_numbers(self.cells[:, column], self.decimal_of(column))

    def decimal_of(self, column: int) -> str:
        return self.decimal or decimal_mark(self.cells[:, column]) or self._undecided_mark(column)

    def _undecided_mark(self, column: int) -> str:
        """For a column that does not show its decimal mark: the one that the other columns show."""
        cells = self.cells[:, column]
        text = "".join(cells)
        if "," not in text and "." not in text:
            return "."
        doubtful = next((row for row, cell in enumerate(cells) if TWO_READINGS.fullmatch(cell)), None)
        if doubtful is None:
            return "."
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if not self._marks and "," not in text and self.separator != ";":
            return "."
        raise ValueError(
            f"{self.place(doubtful, column)}: the mark in {cells[doubtful]!r} could set off decimals or "
            "thousands; name the decimal mark with --decimal . or --decimal ,"
        )

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for cells in self.cells.T if (mark := decimal_mark(cells))}


def read_table(source: str, form: Format) -> Table:
    grid = read_grid(source, form)
    blank = (grid.cells == "").all(axis=1)
    ignored = np.zeros(len(blank), dtype=bool)
    for span in form.ignore_lines:
        ignored |= (grid.lines >= span.start) & (grid.lines < span.stop)
    rows = np.flatnonzero(~blank & ~ignored)
    if len(rows) and grid.cells[rows[-1], 0] == "```":
        rows = rows[:-1]
    if not len(rows):
        raise ValueError("it has no rows of data")
    header, start = _header_and_start(grid, rows, form.header)
    body = rows[start:]
    if not len(body):
        raise ValueError("it has a header but no rows of data")

    names, columns, column_notes = _name_columns(grid, None if header is None else rows[header], body)
    skipped = {
        "above the table": rows[: start if header is None else header],
        "blank": body[0] + np.flatnonzero(blank[body[0] : body[-1]]),
        "--ignore-lines": np.flatnonzero(ignored),
    }
    notes = [f"skipped {name_lines(grid.lines[at])} ({why})" for why, at in skipped.items() if len(at)]
    return Table(
        names,
        tuple(k + 1 for k in columns),
        grid.cells[body[:, None], columns],
        grid.lines[body],
        header is not None,
        grid.separator,
        form.decimal or (None if grid.separator else "."),
        (*grid.notes, *notes, *column_notes),
    )


def name_lines(lines: Sequence[int] | NDArray[np.intp]) -> str:
    shown = ", ".join(map(str, lines[:8]))
    return f"line{'s' * (len(lines) > 1)} {shown}" + (
        f" and {len(lines) - 8:,} more" if len(lines) > 8 else ""
    )


def _header_and_start(grid: Grid, rows: NDArray[np.intp], line: int | None) -> tuple[int | None, int]:
    if line is None:
        return find_header(grid.cells[rows[:HEAD]], grid.lines[rows[:HEAD]])
    if line == 0:
        return None, 0
    found = np.flatnonzero(grid.lines[rows] == line)
    if not len(found):
        raise ValueError(f"--header {line} names a line that is blank, ignored or past the end")
    return int(found[0]), int(found[0]) + 1


def _name_columns(
    grid: Grid, header: int | None, body: NDArray[np.intp]
) -> tuple[tuple[str, ...], list[int], list[str]]:
    """The names and positions of the columns that hold data, and notes on the others."""
    filled = (grid.cells != "")[body]
    if grid.separator == " ":
        _check_even(filled.sum(axis=1), grid.lines[body])
    used = filled.any(axis=0)
    if header is None:
        columns = np.flatnonzero(used).tolist()
        return tuple(f"column {k + 1}" for k in columns), columns, ["no header: columns are named by number"]

    names = [re.sub(r"^'(.*)'$", r"\1", tidy(name)) for name in grid.cells[header]]
    names[0] = re.sub(r"^#( |$)", "", names[0])
    length = grid.lengths.get(grid.lines[header], len(names))
    if used[length:].any():
        if (
            used[length + 1 :].any()
            or not filled[:, length].all()
            or not _are_row_labels(grid.cells[body, 0])
        ):
            line = grid.lines[body[filled[:, length:].any(axis=1).argmax()]]
            raise ValueError(
                f"line {line} has more cells than the {length} names on line {grid.lines[header]}; "
                "quote cells that hold the separator, or give --separator, --header or --ignore-lines"
            )
        names = ["", *names[:-1]]  # R's write.table gives its row names no cell in the header

    columns = [k for k, name in enumerate(names) if name or used[k]]
    labels = [k for k in columns if _ROW_LABELS.fullmatch(names[k]) or (k == columns[0] and not names[k])]
    columns = [k for k in columns if k not in labels]
    if not columns:
        raise ValueError("it has row labels but no other column")
    notes = [f"left out column {k + 1}, which labels the rows" for k in labels]
    return tuple(names[k] or f"column {k + 1}" for k in columns), columns, notes


def _are_row_labels(cells: Cells) -> bool:
    """Distinct names, or whole numbers that count up from a first row, maybe with gaps."""
    values = to_numbers(cells, ".")
    if np.isnan(values).all():
        return len(set(cells)) == len(cells)
    return "".join(cells).isdigit() and bool((np.diff(values) > 0).all())


def _check_even(counts: NDArray[np.intp], lines: NDArray[np.intp]) -> None:
    """Spaces cannot mark an empty cell, so in an uneven row nobody knows which value is which."""
    usual = np.bincount(counts).argmax()
    for row in np.flatnonzero(counts != usual)[:1]:
        raise ValueError(
            f"line {lines[row]} has {counts[row]} cells between spaces, and most have {usual}; write NA "
            f"for a missing cell and quote text with spaces, or give --separator or --ignore-lines"
        )
