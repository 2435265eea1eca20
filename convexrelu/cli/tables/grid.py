"""From a file to a rectangle of cells. The only place that opens a table."""

import csv
import gzip
import io
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.validation import MAX_CELLS, MAX_ROWS
from .numbers import NUMBER

HEAD = 200  # how many rows decide the separator and the header
_SEPARATORS = "\t;|, "  # a tie goes to the first, as the later ones also occur inside cells
_READERS = {".parquet": pd.read_parquet, ".feather": pd.read_feather, ".dta": pd.read_stata}
_ENGINES = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odfpy"}
SUFFIXES = (".csv", ".tsv", ".dat", ".gz", *_READERS, *_ENGINES)


class Grid(NamedTuple):
    cells: np.ndarray  # stripped text, with "" where a row is short
    stored: np.ndarray  # the cells that the file stores as numbers; NaN where it has text
    lines: np.ndarray  # where each row starts in the file, from 1
    lengths: np.ndarray  # how many cells each row had before padding
    separator: str = ""
    header: int | None = None  # for a format that has names
    notes: tuple[str, ...] = ()


def read_grid(options: Namespace) -> Grid:
    path = Path(options.table.lower())
    data = sys.stdin.buffer.read() if options.table == "-" else Path(options.table).read_bytes()
    if path.suffix == ".gz":
        with _reading(".gz"):
            data, path = gzip.decompress(data), Path(path.stem)
    if options.sheet and path.suffix not in _ENGINES:
        raise ValueError("it is not a workbook, so it has no sheets; leave --sheet out")
    if path.suffix in _READERS:
        with _reading(path.suffix):
            frame = _READERS[path.suffix](io.BytesIO(data))
            frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        _check_size(*frame.shape)
        values = frame.astype(object).where(frame.notna(), "")
        return _from_values(np.vstack(([*map(str, frame.columns)], values)))._replace(header=1)
    if path.suffix not in _ENGINES:
        return _from_text(_decode(data, options.encoding), options.separator)
    with _reading(path.suffix), pd.ExcelFile(io.BytesIO(data)) as book:
        sheet, sheets = options.sheet or book.sheet_names[0], book.sheet_names
        frame = book.parse(sheet, header=None, dtype=object, na_filter=False) if sheet in sheets else None
    choice = f"--sheet takes {', '.join(map(repr, sheets))}"
    if frame is None:
        raise ValueError(f"it has no sheet {sheet!r}; {choice}")
    notes = (f"read sheet {sheet!r} ({choice})",) if len(sheets) > 1 else ()
    return _from_values(frame.to_numpy())._replace(notes=notes)


@contextmanager
def _reading(suffix: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImportError as error:
        raise ValueError(f"for a {suffix} file, pip install -U {_ENGINES.get(suffix, 'pyarrow')}") from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"it cannot be read as a {suffix} file ({' '.join(str(error).split())})") from None


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise ValueError(f"it is past the limit of {MAX_ROWS:,} rows and {MAX_CELLS:,} cells; use part of it")


def _from_values(values: np.ndarray) -> Grid:
    stored = np.frompyfunc(lambda value: value if type(value) in (int, float) else np.nan, 1, 1)(values)
    cells = np.frompyfunc(lambda value: str(value).strip(), 1, 1)(values)
    return Grid(
        cells, stored.astype(float), np.arange(1, len(cells) + 1), np.full(len(cells), cells.shape[1])
    )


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


def _from_text(text: str, separator: str | None) -> Grid:
    if not text.strip(_SEPARATORS + "\n").strip():
        raise ValueError("it is empty")
    lines = re.sub(r"(?m)^# +", "#\u00a0", text).removesuffix("\n").split("\n")  # a comment sign is no cell
    separator = separator or _choose_separator(list(islice(filter(str.strip, lines), HEAD)))
    reader = _split([*lines, ""], separator)  # the extra line is a row of its own unless a quote is open
    texts, counts, starts = [], [], [1]
    for row in reader:
        _check_size(len(lines) - HEAD, len(row))
        texts += row
        counts.append(len(row))
        starts.append(reader.line_num + 1)
    if counts.pop():
        raise ValueError(f"a quote on line {starts[-2]} is never closed; check the quotes, or --separator")
    lengths, width = np.array(counts), max(1, *counts)
    cells = np.full((len(lengths), width), "", dtype=object)
    cells[np.arange(width) < lengths[:, None]] = np.array(texts, dtype=object)
    for k in np.flatnonzero(np.diff(starts) > 1):  # a quoted cell holds line breaks
        if any(cell.count(separator) == cell.count("\n") * (width - 1) > 0 for cell in cells[k]):
            raise ValueError(f"a quote on line {starts[k]} swallows the next rows; close or remove it")
    np.frompyfunc(str.strip, 1, 1)(cells, out=cells)
    return Grid(cells, np.broadcast_to(np.nan, cells.shape), np.array(starts[:-2]), lengths, separator)


def _split(lines: Iterable[str], separator: str) -> Any:
    """A reader of rows at their own lengths and lines, which pandas does not tell."""
    csv.field_size_limit(2**31 - 1)  # a cell may hold a whole document
    spaced = (line.replace("\t", " ") for line in lines) if separator == " " else lines
    return csv.reader((line.strip(" ") + "\n" for line in spaced), delimiter=separator, skipinitialspace=True)


def _choose_separator(head: list[str]) -> str:
    """Of the separators that split most rows, the one that leaves the largest share of numbers."""

    def merit(separator: str) -> float:
        rows = [row[:HEAD] for row in _split(head, separator) if "".join(row[:HEAD]).strip()]
        rows = rows[len(rows) // 2 :]  # clear of any title
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            return -1
        cells = [cell.strip() for row in rows for cell in row if cell.strip()]
        share = np.mean([bool(NUMBER.fullmatch(cell)) for cell in cells])
        return float(share) if share or separator != " " else -1  # spaces between words alone split nothing

    name, *rest = head
    if rest and "," not in name and all(NUMBER.fullmatch(line) and " " not in line for line in rest):
        return "\t"  # one name over one column, whose commas are decimal marks
    return max(_SEPARATORS, key=merit)
