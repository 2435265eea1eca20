"""Exact linear algebra on the subspaces ("flats") where some of the hyperplanes z_i·w = 0 meet.

Every float is an integer times a power of two, so the rows become integers and no sign is ever in doubt.
Restricting to one more hyperplane is a step of Bareiss's elimination: each entry stays a minor of the
original rows, and so grows only linearly in length. Entries are int64 while they are small, and Python
integers after that.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats

type Integers = NDArray[Any]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]

_SMALL = 2**31  # a difference of two products of smaller numbers fits in an int64


class Flats(NamedTuple):
    """A batch of flats of one dimension."""

    rows: Integers  # (flats, n, dimension): each z_i on a basis of the flat; zero if z_i·w = 0 all over it
    live: Mask  # (flats, n): which of those rows are not zero
    prefix: Indices  # only the hyperplanes before this one divide the flat into regions
    divisor: Integers  # the pivot that made the flat, which divides the next step exactly

    @classmethod
    def whole_space(cls, rows: Integers) -> Flats:
        return cls(rows[None], (rows != 0).any(axis=1)[None], np.array([len(rows)]), np.ones(1, rows.dtype))

    def select(self, which: Indices | Mask) -> Flats:
        return Flats(self.rows[which], self.live[which], self.prefix[which], self.divisor[which])

    def dividing(self) -> Mask:
        """The hyperplanes that divide each flat."""
        return self.live & (np.arange(self.live.shape[1]) < self.prefix[:, None])

    def restrict(self, index: Indices) -> Flats:
        """Each flat's meeting with its hyperplane `index`, divided by the hyperplanes before that one."""
        rows, each = self.rows, np.arange(len(index))
        if rows.dtype != object and np.abs(rows).max() >= _SMALL:
            rows = rows.astype(object)
        column = (rows[each, index] != 0).argmax(axis=1)
        others = np.arange(rows.shape[2] - 1)
        rest = np.take_along_axis(rows, (others + (others >= column[:, None]))[:, None], axis=2)
        pivot = rows[each, index, column]
        minors = rest * pivot[:, None, None] - rows[each, :, column, None] * rest[each, index, None]
        minors //= self.divisor[:, None, None]
        return Flats(minors, (minors != 0).any(axis=2), index, pivot)


def leading_positive(rows: Integers) -> Mask:
    """Whether each row's first non-zero entry is positive: its sign at the point (1, ε, ε², ...)."""
    first = (rows != 0).argmax(axis=-1)
    return np.take_along_axis(rows, first[..., None], axis=-1)[..., 0] > 0


def integer_rows(X: Floats, bias: bool) -> Integers:
    """Small integer rows with the same patterns as X, in as many columns as their rank."""
    columns = [_integer_column(column, shift=bias) for column in X.T]
    rows = _narrow(np.column_stack([np.ones(len(X), object)] * bias + columns))
    basis = _independent_columns(rows)
    return np.eye(len(rows), dtype=np.int64) if len(basis) == len(rows) else _narrow(rows[:, basis])


def _integer_column(column: Floats, shift: bool) -> Integers:
    """A positive multiple of the column, moved to start at 0 if a bias can absorb the `shift`."""
    fractions, exponents = np.frexp(column)
    values = np.ldexp(fractions, 53).astype(np.int64).astype(object) << (exponents - exponents.min())
    if shift:
        values -= values.min()
    return values // (abs(np.gcd.reduce(values)) or 1)


def _narrow(rows: Integers) -> Integers:
    return rows.astype(np.int64) if np.abs(rows).max(initial=0) < _SMALL else rows


def _independent_columns(rows: Integers) -> list[int]:
    flat, remaining, chosen = Flats.whole_space(rows), list(range(rows.shape[1])), []
    while flat.live.any():
        index = flat.live.argmax(axis=1)
        chosen.append(remaining.pop((flat.rows[0, index[0]] != 0).argmax()))
        flat = flat.restrict(index)
    return chosen
