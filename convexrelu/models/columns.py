"""From a DataFrame's columns to features. The estimators and the command line share this encoder."""

import contextlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.validation import MAX_CELLS, MAX_FEATURES, Floats, as_floats, as_matrix
from .levels import as_level, match_levels

MAX_LEVELS = 20  # a text column with more may be names, and not levels


@dataclass(frozen=True)
class Column:
    """An input column. One with `levels` is one-hot encoded, one feature for each level."""

    name: str
    levels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        self.__dict__["name"] = str(self.name)
        if self.levels is not None:
            self.__dict__["levels"] = tuple(map(str, self.levels))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (self.name,) if self.levels is None else tuple(f"{self.name}={level}" for level in self.levels)

    def encode(self, cells: Any) -> Floats:
        """This column's features, one row for each cell."""
        if self.levels is None:
            if np.asarray(cells).dtype == object:
                with contextlib.suppress(TypeError, ValueError):  # as_matrix names the cell
                    cells = np.asarray(cells).astype(float)
            return as_matrix(cells, f"column {self.name!r}")
        if hasattr(cells, "cat"):  # each category is matched once; a missing cell has the code −1
            positions = np.append(match_levels(cells.cat.categories, self.levels), -1)[cells.cat.codes]
        else:
            positions = match_levels(cells, self.levels)
        for row in np.flatnonzero(positions < 0):
            word = str(list(cells)[row])
            advice = "; fill a missing cell, or keep a level such as 'NA' by pandas' keep_default_na=False"
            raise ValueError(
                f"column {self.name!r} has the unseen level {word!r} in row {row}; the model knows "
                f"{', '.join(map(repr, self.levels))}{advice * (word in ('nan', '<NA>', 'None'))}"
            )
        return (positions[:, None] == np.arange(len(self.levels))).astype(float)


def columns_of(frame: Any) -> tuple[Column, ...]:
    """The columns of a DataFrame. Numbers and booleans are one feature each; text and categories have levels.

    A categorical column keeps its unused categories, so that every part of one frame is encoded alike.
    """
    columns = tuple(Column(name, _levels(str(name), cells)) for name, cells in frame.items())
    width = sum(len(column.feature_names) for column in columns)
    if width > MAX_FEATURES or width * len(frame) > MAX_CELLS:
        raise ValueError(
            f"the columns give {width:,} features, past the limit of {MAX_FEATURES:,} features and "
            f"{MAX_CELLS:,} cells; choose fewer"
        )
    return columns


def encode(columns: Iterable[Column], frame: Any) -> Floats:
    """The features of a DataFrame, whose `columns` are found by name."""
    labels: dict[str, list[Any]] = {}
    for label in frame.columns:
        labels.setdefault(str(label), []).append(label)
    blocks = []
    for column in columns:
        if len(found := labels.get(column.name, [])) != 1:
            raise ValueError(f"X has {len(found) or 'no'} columns named {column.name!r}; it needs one")
        blocks.append(column.encode(frame[found[0]]))
    return np.hstack(blocks)


def targets_by_name(y: Any, names: tuple[str, ...]) -> Floats:
    """The targets as numbers; in the order of `names`, if y is a DataFrame that has them all."""
    named = len(set(names)) == len(names) > 1 and set(names) <= set(map(str, getattr(y, "columns", ())))
    return encode(map(Column, names), y) if named else as_floats(y, "y")


def _levels(name: str, cells: Any) -> tuple[str, ...] | None:
    if cells.dtype.name == "category":
        return tuple(dict.fromkeys(map(str, cells.cat.categories)))
    if cells.dtype.kind != "O":
        return None
    counts = cells.value_counts()
    words = [cell for cell in counts.index if not _is_number(cell)]
    if not words:
        return None
    if 2 * counts[words].sum() <= counts.sum():
        doubt = f"is mostly numbers, but holds {words[0]!r}; correct it"
    elif len(counts) > max(MAX_LEVELS, len(cells) / 2):
        doubt = f"has {len(counts):,} different texts in {len(cells):,} rows, as names do; drop it"
    else:
        return tuple(sorted({as_level(str(cell)) for cell in counts.index}))
    raise ValueError(f"column {name!r} {doubt}, or make its values levels by astype('category')")


def _is_number(cell: Any) -> bool:
    try:
        return math.isfinite(float(cell))
    except TypeError, ValueError:
        return False
