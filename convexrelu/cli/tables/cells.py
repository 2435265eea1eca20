"""What one cell says: a number, a label, or nothing."""

import contextlib
import re
import unicodedata

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...core.validation import Floats

Cells = NDArray[np.object_]

MISSING = frozenset(
    ("", "?", "-", "--", "–", "—", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
)
_SPACERS = " \u00a0\u202f'’"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_EITHER = f"(?:{_NUMBER['.']}|{_NUMBER[',']})"
_ONLY_WITH = {
    mark: re.compile(f"^(?!{_NUMBER[other]}$){_NUMBER[mark]}$", re.MULTILINE) for mark, other in (".,", ",.")
}
_TO_PYTHON = {mark: str.maketrans(mark + "−", ".-", other + _SPACERS) for mark, other in (".,", ",.")}

NUMBER = re.compile(_EITHER)
TWO_READINGS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
"""1,234 and 1.234: a little over one, or over a thousand."""
QUANTITY = re.compile(rf"-?[$€£¥<>(] ?{_EITHER}\)?|{_EITHER} ?[%$€£¥°]|\d+[-/.:]\d+[-/.:]\d.*|\d+:\d\d")
"""Amounts, percentages, dates and times: ordered values, which one-hot encoding would misrepresent."""


def decimal_mark(cells: Cells) -> str | None:
    """The mark that a column's numbers show to be their decimal one, if any does."""
    text = "\n".join(cells)
    shown = [mark for mark, pattern in _ONLY_WITH.items() if mark in text and pattern.search(text)]
    if len(shown) > 1:
        return max(shown, key=lambda mark: len(_ONLY_WITH[mark].findall(text)))
    return shown[0] if shown else None


def to_numbers(cells: Cells, decimal: str) -> Floats:
    """Each cell's nearest float64; NaN where it holds no finite number."""
    # Python's own conversion is exact and quick, but it reads 2020_01 as a number.
    if decimal == "." and "_" not in "".join(cells):
        with contextlib.suppress(ValueError):
            return _finite(cells.astype(np.float64))
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct, dtype=object)
    texts = texts.where(texts.str.fullmatch(_NUMBER[decimal]), "nan").str.translate(_TO_PYTHON[decimal])
    return _finite(texts.to_numpy(dtype=object).astype(np.float64))[codes]


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def is_missing(cells: Cells) -> NDArray[np.bool_]:
    return pd.Series(cells, dtype=object).isin(MISSING).to_numpy()


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def to_labels(cells: Cells) -> Cells:
    codes, distinct = pd.factorize(cells)
    return np.array([_label(text) for text in distinct], dtype=object)[codes]


def _label(text: str) -> str:
    whole = re.fullmatch(r"(-?\d+)[.,]0", text)  # programs disagree on whether the code 1 is written 1.0
    return whole[1] if whole else tidy(text)
