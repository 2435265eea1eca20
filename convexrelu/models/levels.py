"""Which level of a categorical column a cell holds, however a program has spelled it."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def as_level(text: str) -> str:
    whole = re.fullmatch(r"(-?\d+)[.,]0", text)  # programs disagree on whether the code 1 is written 1.0
    return whole[1] if whole else tidy(text)


def loosely(level: str) -> str:
    """The same for levels that differ only in letter case, character width or a closing stop."""
    return unicodedata.normalize("NFKC", level).casefold().rstrip(".,;") or level


def match_levels(cells: Iterable[Any], levels: Sequence[Any]) -> NDArray[np.intp]:
    """Each cell's position in `levels`; −1 where it is none of them, or could be several.

    Text matches as written, or else `loosely`, in any spacing. A number matches by its value, since
    pandas has turned "01" and "1.50" into numbers, as it has "TRUE" into True.
    """
    written = {str(level): k for k, level in enumerate(levels)}
    alike: dict[Any, list[int]] = {}
    for text, k in written.items():
        alike.setdefault(loosely(as_level(text)), []).append(k)
        with contextlib.suppress(ValueError):
            alike.setdefault(int(text) if text.isdecimal() else float(text), []).append(k)

    @lru_cache(maxsize=None, typed=True)
    def position(cell: Any) -> int:
        if cell is None or (isinstance(cell, Real) and not isinstance(cell, bool)):
            found = alike.get(cell, [])
        else:
            text = str(cell) if str(cell) in written else as_level(str(cell))
            found = [written[text]] if text in written else alike.get(loosely(text), [])
        return found[0] if len(found) == 1 else -1

    return np.fromiter(map(position, cells), np.intp)
