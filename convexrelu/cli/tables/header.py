"""Which of a file's first rows names the columns. What cannot be told is asked, never guessed."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from .cells import MISSING, NUMBER, Cells

_COMMENT = re.compile(r"#(\s|$)|```|sep=")


def find_header(head: Cells, lines: NDArray[np.intp]) -> tuple[int | None, int]:
    """Where the header (None without one) and the first data are, among the non-blank rows `head`."""
    filled = head != ""
    number = np.vectorize(lambda cell: bool(NUMBER.fullmatch(cell)))(head)
    word = ~number & ~np.vectorize(MISSING.__contains__)(head)
    comment = np.array([bool(_COMMENT.match(cell)) for cell in head[:, 0]])

    # The lower half is clear of any title, so it shows what a row of data looks like.
    low = slice(len(head) // 2, None)
    used = filled[low].any(axis=0)
    numeric = number[low].any(axis=0) & (number[low].sum(axis=0) >= word[low].sum(axis=0))
    sizes = filled[:, used].sum(axis=1)
    wide = (sizes >= min(2, used.sum())) | (~filled[:, 0] & (sizes > 0))
    if not numeric.any():
        first = int(np.argmax(wide & ~comment))
        return (
            (None, first)
            if (head[first + 1 :] == head[first])[:, filled[first]].any()
            else (first, first + 1)
        )

    has_number, has_word = number[:, numeric].any(axis=1), word[:, numeric].any(axis=1)
    is_data = has_number & ~has_word & ~comment & (2 * sizes > used.sum())
    above = np.arange(len(head)) < (is_data.argmax() if is_data.any() else len(head))
    fits = (filled == used).all(axis=1)
    candidates = np.flatnonzero(above & wide & has_word & ~has_number & (fits | ~comment))
    if len(candidates):
        row = int(candidates[-1])
        rival = row - 1
        adjacent = rival in candidates and lines[rival] + 1 == lines[row]
        if (
            adjacent
            and sizes[rival] >= sizes[row]
            and filled[rival].sum() <= used.sum()
            and not comment[rival]
        ):
            raise ValueError(
                f"lines {lines[rival]} and {lines[row]} could each be the header; give --header "
                f"{lines[row]}, or --ignore-lines {lines[row]} if that line holds units or notes"
            )
        return row, row + 1

    # No row is all names: there is no header, or one with numbers for names.
    first = int(np.argmax((has_number | (wide & ~has_word)) & ~comment))
    beside_words = has_word[first] or any(map(_tops_levels, head[first:, used & ~numeric].T))
    is_header = _numbers_are_names(head[first:], number[first] & numeric, beside_words, lines[first])
    return (first, first + 1) if is_header else (None, first)


def _tops_levels(column: Cells) -> bool:
    """Whether a text column's first cell is the only one that never comes again."""
    counts = Counter(column)
    return counts.pop(column[0]) == 1 and min(counts.values(), default=0) > 1


def _numbers_are_names(rows: Cells, numbers: NDArray[np.bool_], beside_words: bool, line: int) -> bool:
    """Whether the first row's numbers are names: 0, 1, 2 as pandas writes them, or a run of years."""
    names = list(rows[0, numbers])
    start = int(names[0]) if names and re.fullmatch(r"0|(19|20)\d\d", names[0]) else None
    counts_up = start is not None and names == [str(start + k) for k in range(len(names))]
    if counts_up:
        unlike_data = len(names) > 2 and not any(str(cell).isdigit() for cell in rows[1:, numbers].flat)
        beside_index = rows[0, 0] == "" and len(rows) > 1 and rows[1, 0] != ""
        if unlike_data or beside_index or (beside_words and len(names) > 1):
            return True
    if beside_words or (counts_up and len(names) > 1):
        shown = ", ".join(map(repr, rows[0, :6]))
        raise ValueError(f"line {line} ({shown}) could be names or data; give --header {line} or --no-header")
    return False
