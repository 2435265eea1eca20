"""From a file to a rectangle of text cells. The only place that opens a table."""

import csv
import io
import re
import sys
import warnings
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.validation import MAX_CELLS, MAX_ROWS
from .cells import NUMBER, Cells

HEAD = 200
"""How many rows decide the separator and the header."""

_SEPARATORS = "\t;|, "  # a tie goes to the first, as the later ones also occur inside cells
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Format:
    """What the user says about a file; None leaves it to be worked out. `header` 0 means there is none."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: int | None = None
    ignore_lines: tuple[range, ...] = ()


class Grid(NamedTuple):
    """Stripped cells, with "" where a row is short."""

    cells: Cells
    lines: NDArray[np.intp]  # where each row starts in the file, from 1
    separator: str | None  # None for a workbook
    lengths: dict[int, int]  # by line, how many cells the first rows had before padding
    notes: tuple[str, ...] = ()


def read_grid(source: str, form: Format) -> Grid:
    """Read a path, or standard input for "-"."""
    data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    if Path(source).suffix.lower() in _WORKBOOKS:
        return _read_workbook(data, form)
    return _read_text(_decode(data, form.encoding), form.separator)


def _decode(data: bytes, encoding: str) -> str:
    advice = "save it as CSV in UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeError:
        raise ValueError(f"it is not {encoding} text; {advice}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"line {line} holds a NUL byte; remove it, or if there are many, {advice}")
    return text


def _read_text(text: str, separator: str | None) -> Grid:
    if not text.strip(_SEPARATORS + "\n"):
        raise ValueError("it is empty")
    separator = separator or _choose_separator(text)
    if separator == " ":  # a comment sign is not a cell of its own
        text = re.sub(r"(?m)^#[ \t]+", "#\u00a0", text)
    lengths = {line: len(row) for line, row in _head(text, separator).items()}
    width, n_lines = max(lengths.values(), default=1), text.count("\n")
    if n_lines > MAX_ROWS + HEAD or (n_lines - HEAD) * width > MAX_CELLS:
        raise ValueError(f"it is past the limit of {MAX_ROWS:,} rows and {MAX_CELLS:,} cells; use part of it")
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(
            f"its rows do not line up ({cause}); check the quotes, or give --separator"
        ) from None
    cells = frame.to_numpy()
    lines = np.arange(1, len(cells) + 1)
    if len(cells) < n_lines + (not text.endswith("\n")):
        lines += _extra_lines(cells, separator)
    return Grid(np.frompyfunc(str.strip, 1, 1)(cells), lines, separator, lengths)


def _head(text: str, separator: str) -> dict[int, list[str]]:
    """The first rows that are not blank, by the line on which each ends."""
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return dict(islice(((reader.line_num, row) for row in reader if "".join(row).strip()), HEAD))
    except csv.Error:  # a cell without end: under this separator, a quote is never closed
        return {}


def _choose_separator(text: str) -> str:
    """Of the separators that split most rows, the one that leaves the largest share of numbers."""

    def merit(separator: str) -> float:
        rows = list(_head(text, separator).values())
        rows = rows[len(rows) // 2 :]  # clear of any title
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            return -1
        cells = [cell.strip() for row in rows for cell in row if cell.strip()]
        share = sum(bool(NUMBER.fullmatch(cell)) for cell in cells) / len(cells)
        return share if share or separator != " " else -1  # spaces between words alone split nothing

    first, *others = text.strip().split("\n", HEAD)[:HEAD]
    if others and "," not in first and all(NUMBER.fullmatch(line) and " " not in line for line in others):
        return "\t"  # one name over one column, whose commas are decimal marks
    return max(_SEPARATORS, key=merit)


def _extra_lines(cells: Cells, separator: str) -> NDArray[np.intp]:
    """How many line breaks lie inside quoted cells above each row."""
    breaks = np.vectorize(str.count, otypes=[np.intp])(cells, "\n")
    above = np.cumsum(breaks.sum(axis=1)) - breaks.sum(axis=1)
    for row, column in np.argwhere(breaks):
        if cells[row, column].count(separator) == breaks[row, column] * (cells.shape[1] - 1) > 0:
            raise ValueError(
                f"a quote on line {row + 1 + above[row]} swallows the next rows; close or remove it"
            )
    return above


def _read_workbook(data: bytes, form: Format) -> Grid:
    try:
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(io.BytesIO(data)) as book:
            names = list(map(str, book.sheet_names))
            sheet = form.sheet or names[0]
            frame = book.parse(sheet, header=None, dtype=object, na_filter=False) if sheet in names else None
    except Exception as error:  # each engine has its own errors for a damaged file
        raise ValueError(f"it cannot be read as a workbook ({error}); save it as .xlsx or CSV") from None
    if frame is None:
        raise ValueError(f"it has no sheet {sheet!r}; --sheet takes {', '.join(map(repr, names))}")

    def as_text(value: object) -> str:
        return (
            str(value).replace(".", form.decimal or ".") if isinstance(value, float) else str(value).strip()
        )

    notes = (f"read sheet {sheet!r}, one of {len(names)} (--sheet chooses)",) if len(names) > 1 else ()
    return Grid(np.frompyfunc(as_text, 1, 1)(frame.to_numpy()), np.arange(1, len(frame) + 1), None, {}, notes)
