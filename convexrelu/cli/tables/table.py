"""A grid's named columns, without titles, blank rows or row labels. A column is known by its position."""

from argparse import Namespace
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ...models.levels import tidy
from ..console import named_lines, quoted
from .grid import HEAD, Grid
from .layout import find_header, name_columns
from .numbers import TWO_READINGS, decimal_mark, to_numbers


class Table:
    """`cells` holds the rows on `lines`, and `gaps` are the lines of rows that hold nothing."""

    def __init__(self, grid: Grid, options: Namespace) -> None:
        blank, ignored = (grid.cells == "").all(axis=1), np.zeros(len(grid.lines), dtype=bool)
        for span in options.ignore_lines or ():
            ignored |= (grid.lines >= span.start) & (grid.lines < span.stop)
        rows = np.flatnonzero(~blank & ~ignored & ~np.isin(grid.cells[:, :1], ("```", "```csv")).any(axis=1))
        line = grid.header or options.header  # 0 for no header, and None for not known
        if len(rows) and line and line not in grid.lines[rows]:
            raise ValueError(f"--header {line} names a line that is blank, ignored or past the end")
        first, self.has_header = int(np.searchsorted(grid.lines[rows], line or 0)), bool(line)
        if line is None and len(rows):
            first, self.has_header = find_header(grid.cells[rows[:HEAD]], grid.lines[rows[:HEAD]])
        if not len(body := rows[first + self.has_header :]):
            raise ValueError("it has no rows of data")
        self.names, labels = name_columns(grid, rows[first] if self.has_header else None, body)
        self.grid, self.options, self.lines, self._body = grid, options, grid.lines[body], body
        self.cells = {k: grid.cells[body, k] for k in self.names}
        self._by_name: dict[str, list[int]] = {}
        for k, name in self.names.items():
            self._by_name.setdefault(name.casefold(), []).append(k)
        if options.missing:
            self._blank_out(np.array(options.missing, dtype=object))

        # An empty line is a row only in a file of one column, and the end of a text file is often padding.
        single, blanks = len(self.names) + len(labels) == 1, np.flatnonzero(blank & ~ignored)
        inner = blanks[(blanks >= rows[first] * self.has_header) & (blanks < body[-1])]
        last = [k for k in blanks[blanks > body[-1]] if grid.header or (single and grid.lengths[k] == 1)]
        self.gaps = grid.lines[[k for k in inner if single or grid.lengths[k] > 1] + last]
        self.notes = list(grid.notes)
        for why, at in (("above the table", rows[:first]), ("blank", inner), ("--ignore-lines", ignored)):
            self.note_lines("skipped", grid.lines[at], why)
        self.notes += [f"left out column {k + 1}, which labels the rows" for k in labels]
        self.notes += [] if self.has_header else ["no header: columns are named by number"]

    def _blank_out(self, codes: np.ndarray) -> None:
        """Empty the cells that hold one of the codes, as it is written or as a number."""
        values = [to_numbers(code, decimal_mark(code) or ".")[0] for code in codes[:, None]]
        for k, cells in self.cells.items():
            cells[np.isin(cells, codes) | np.isin(self.numbers(k, self._mark(k) or "."), values)] = ""

    def note_lines(self, verb: str, lines: np.ndarray, why: str) -> None:
        if len(lines):
            self.notes.append(f"{verb} {named_lines(lines.tolist())} ({why})")

    def place(self, row: int | np.integer, column: int) -> str:
        return f"line {self.lines[row]}, column {self.names[column]!r}"

    def quote(self, columns: Iterable[int]) -> str:
        return quoted([self.names[k] for k in columns], 40)

    def find(self, name: str) -> list[int]:
        """The column of that name, if there is one; failing that, of that name in another letter case."""
        alike = self._by_name.get(tidy(name).casefold(), [])
        if len(found := [k for k in alike if self.names[k] == tidy(name)] or alike) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
        return found

    def chosen(self, option: str) -> list[int]:
        """The columns that an option names or numbers. A name with a comma must be a list of its own."""
        given, found = getattr(self.options, option, None) or [], []
        lists = (
            [[given]] if isinstance(given, str) else [[t] if self.find(t) else t.split(",") for t in given]
        )
        for name in (name.strip() for names in lists for name in names):
            if not (columns := self.find(name) or [k for k in self.names if str(k + 1) == name]):
                raise ValueError(
                    f"--{option}: there is no column {name!r}; the columns are {self.quote(self.names)}"
                )
            found += columns
        return list(dict.fromkeys(found))

    def numbers(self, column: int, mark: str | None = None) -> np.ndarray:
        """The column's values; NaN where a cell holds no finite number."""
        values, cells = self.grid.stored[self._body, column], self.cells[column]
        values[np.isnan(values)] = to_numbers(self._text(column), mark or self._settle_mark(column))
        return np.where(np.isfinite(values) & (cells != ""), values, np.nan)

    def _text(self, column: int) -> np.ndarray:
        return self.cells[column][np.isnan(self.grid.stored[self._body, column])]

    def _mark(self, column: int) -> str | None:
        return self.options.decimal or decimal_mark(self._text(column))

    @cached_property
    def _marks(self) -> set[str]:
        return set(filter(None, map(self._mark, self.names)))

    def _settle_mark(self, column: int) -> str:
        """The decimal mark that the column shows, or else the one that the others do."""
        if mark := self._mark(column):
            return mark
        text = "".join(cells := self._text(column))
        if not (cell := ("," in text or "." in text) and next(filter(TWO_READINGS.fullmatch, cells), None)):
            return "."
        if len(self._marks) == 1 or not (self._marks or "," in text or self.grid.separator == ";"):
            return max(self._marks, default=".")
        raise ValueError(
            f"{self.place(self.cells[column].tolist().index(cell), column)}: the mark in {cell!r} could set "
            "off decimals or thousands; name the decimal mark with --decimal . or --decimal ,"
        )
