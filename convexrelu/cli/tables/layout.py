"""Where the table is in a grid: which row names its columns, and what they are called."""

import re

import numpy as np
import pandas as pd

from ...models.levels import tidy
from .grid import HEAD, Grid
from .numbers import MISSING, NUMBER

_COMMENT = re.compile(r"#(\s|$)|sep=")
_ROW_LABELS = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|row\.?names")
_REALIGN = "quote cells that hold the separator, or give --separator, --header or --ignore-lines"


def find_header(head: np.ndarray, lines: np.ndarray) -> tuple[int, bool]:
    """Which of the non-blank rows `head` starts the table, and whether it is a header."""
    filled, number = head != "", np.array([[bool(NUMBER.fullmatch(cell)) for cell in row] for row in head])
    word, comment = ~number, np.array([bool(_COMMENT.match(cell)) for cell in head[:, 0]])
    word[~number] = ~np.isin(head[~number], MISSING)
    low = slice(len(head) // 2, None)  # clear of any title, so it shows what a row of data looks like
    used = filled[low].any(axis=0)
    numeric = number[low].any(axis=0) & (number[low].sum(axis=0) >= word[low].sum(axis=0))
    sizes = filled[:, used].sum(axis=1)
    wide = (sizes >= min(2, used.sum())) | (~filled[:, 0] & (sizes > 0))
    if not numeric.any():
        first = int(np.argmax(wide & ~comment))
        return first, not (head[first + 1 :] == head[first])[:, filled[first]].any()

    has_number, has_word = number[:, numeric].any(axis=1), word[:, numeric].any(axis=1)
    above = ~np.logical_or.accumulate(has_number & ~has_word & ~comment & (2 * sizes > used.sum()))
    names = above & wide & has_word & ~has_number & ((filled == used).all(axis=1) | ~comment)
    if names.any():
        first = int(np.flatnonzero(names)[-1])
        rivals = names & ~comment & (sizes >= sizes[first]) & (filled.sum(axis=1) <= used.sum())
        if (line := lines[first]) - 1 in lines[rivals]:
            raise ValueError(
                f"lines {line - 1} and {line} could each be the header; give --header {line}, or "
                f"--ignore-lines {line} if that line holds units or notes"
            )
        return first, True

    first = int(np.argmax((has_number | (wide & ~has_word)) & ~comment))
    top, line = head[first], lines[first]
    run = top[number[first] & numeric].tolist()
    start = int(run[0]) if run and re.fullmatch(r"0|(19|20)\d\d", run[0]) else None  # pandas' names, or years
    counts_up = start is not None and run == [str(start + k) for k in range(len(run))]
    if counts_up and used[0] and not top[0]:  # over a column of row labels
        return first, True
    texts = (pd.Series(cells).value_counts(sort=False) for cells in head[first:, used & ~numeric].T)
    tops_levels = any(counts.iloc[0] == 1 < counts.iloc[1:].min() for counts in texts)
    if word[first, numeric].any() or tops_levels or (counts_up and len(run) > 1):
        shown = ", ".join(map(repr, top[:6]))
        raise ValueError(f"line {line} ({shown}) could be names or data; give --header {line} or --no-header")
    return first, False


def name_columns(grid: Grid, header: int | None, body: np.ndarray) -> tuple[dict[int, str], list[int]]:
    """The name of each column that holds data, by position; and the columns that label the rows."""
    filled = (grid.cells != "")[body]
    used, counts = filled.any(axis=0), filled.sum(axis=1)
    usual, length = np.bincount(counts).argmax(), 0 if header is None else grid.lengths[header]
    uneven = ([header] if header is not None and length > usual else []) + body[counts != usual][:1].tolist()
    if grid.separator == " " and uneven:  # spaces cannot mark an empty cell, so no value has a sure place
        raise ValueError(
            f"{'the header on ' * int(uneven[0] == header)}line {grid.lines[uneven[0]]} has "
            f"{grid.lengths[uneven[0]]} cells between spaces, and most rows have {usual}; quote text with "
            "spaces and write NA for a missing cell, or give --separator or --ignore-lines"
        )
    if header is None:
        for row in body[filled[:, grid.lengths[body[:HEAD]].max() :].any(axis=1)]:
            raise ValueError(f"line {grid.lines[row]} has more cells than those above it; {_REALIGN}")
        return {k: f"column {k + 1}" for k in np.flatnonzero(used).tolist()}, []
    names = [re.sub(r"^'(.*)'$", r"\1", tidy(name)) for name in grid.cells[header]]
    names[0] = re.sub(r"^#( |$)", "", names[0])
    if used[length:].any():
        # R's write.table gives no cell in the header to its row names: distinct words, or rising counts.
        first = pd.Series(grid.cells[body, 0])
        rising = first.str.isdecimal().all() and first.astype(float).is_monotonic_increasing
        labelled = first.is_unique and (rising or not any(map(NUMBER.fullmatch, first)))
        if used[length + 1 :].any() or not filled[:, length].all() or not labelled:
            raise ValueError(
                f"line {grid.lines[body[filled[:, length:].any(axis=1).argmax()]]} has more cells than the "
                f"{length} names on line {grid.lines[header]}; {_REALIGN}"
            )
        names = ["", *names[:-1]]
    columns = [k for k, name in enumerate(names) if name or used[k]]
    labels = [k for k in columns if _ROW_LABELS.fullmatch(names[k]) or (k == columns[0] and not names[k])]
    return {k: names[k] or f"column {k + 1}" for k in columns if k not in labels}, labels
