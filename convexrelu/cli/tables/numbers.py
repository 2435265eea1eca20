"""Numbers as people write them."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

_DASHES = ("-", "--", "–", "—")
MISSING = ("", "?", ".", *_DASHES, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_SPACERS = " \u00a0\u202f'’"
_OTHER = {".": ",", ",": "."}
_WHOLE = {mark: rf"\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+" for mark, other in _OTHER.items()}
_WITH = {m: rf"[-+−]?(?:(?:{whole})(?:[{m}]\d*)?|[{m}]\d+)(?:[eE][-+]?\d+)?" for m, whole in _WHOLE.items()}
NUMBER = re.compile(f"(?:{_WITH['.']}|{_WITH[',']})")
TWO_READINGS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # a little over one, or over a thousand


def decimal_mark(cells: np.ndarray) -> str | None:
    """The mark that most of the numbers which can be read only one way have as their decimal one."""
    text = "\n".join(cells)
    only = {m: re.compile(f"(?m)^(?!{_WITH[other]}$){_WITH[m]}$") for m, other in _OTHER.items() if m in text}
    shown = [mark for mark in only if only[mark].search(text)]
    return max(shown, key=lambda mark: len(shown) > 1 and len(only[mark].findall(text)), default=None)


def to_numbers(cells: np.ndarray, mark: str) -> np.ndarray:
    """Each cell's nearest float64, which pandas' own parser does not always give; NaN for other text."""
    if mark == "." and "_" not in "".join(cells):  # Python reads 2020_01 as a number
        with suppress(ValueError):
            return cells.astype(float)
    codes, distinct = pd.factorize(cells)
    plain, number = str.maketrans(mark + "−", ".-", _OTHER[mark] + _SPACERS), re.compile(_WITH[mark])
    values = [float(text.translate(plain)) if number.fullmatch(text) else np.nan for text in distinct]
    return np.array(values)[codes]
