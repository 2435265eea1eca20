"""The rows z_i in the two layouts that kernels read."""

from typing import NamedTuple

import numpy as np

from ..core.validation import Floats
from .lanes import padded


def row_lengths(Z: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", Z, Z))


def principal_axes(Z: Floats, complete: bool = False) -> tuple[Floats, Floats]:
    """The singular values, and the right singular vectors as rows; if `complete`, a whole basis of them."""
    n, p = Z.shape
    square = np.linalg.qr(Z, mode="r") if n > max(p, 200) else Z
    _, spread, V = np.linalg.svd(square, full_matrices=complete and n < p)
    return np.concatenate((spread, np.zeros(len(V) - len(spread)))), V


class Rows(NamedTuple):
    by_row: Floats  # n × p, padded
    by_column: Floats  # p × n, padded
    lengths: Floats  # ‖z_i‖, padded
    extent: Floats  # each column's largest magnitude

    @classmethod
    def of(cls, Z: Floats) -> Rows:
        by_column = padded(Z.T)
        return cls(padded(Z), by_column, padded(row_lengths(Z)), np.abs(by_column).max(axis=1))

    @property
    def Z(self) -> Floats:
        return self.by_row[:, : len(self.by_column)]
