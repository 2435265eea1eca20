"""Match samples with near neighbours of the opposite sign. Any matching is sound (see `box_load`)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats
from ..kernels.rows import row_lengths

_FARTHEST = 0.45  # between whitened unit rows
_NEIGHBOURS = 6


class Pairs(NamedTuple):
    """By sample. One without a partner names itself, and has no shares."""

    partner: NDArray[np.uint32]
    own: Floats  # the share of the sample that goes into the pair
    theirs: Floats  # the share of its partner
    apart: Floats  # the pair's squared length over the sample's

    @classmethod
    def unmatched(cls, n: int) -> "Pairs":
        return cls(np.arange(n, dtype=np.uint32), np.zeros(n), np.zeros(n), np.zeros(n))


def match(samples: Floats, rho: Floats) -> Pairs:
    """Greedily, nearest directions first. A pair takes the shorter sample whole, and as much of the other."""
    from scipy.spatial import KDTree

    pairs, lengths = Pairs.unmatched(len(rho)), row_lengths(samples)
    positive, negative = (np.flatnonzero((sign * rho > 0) & (lengths > 0)) for sign in (1, -1))
    if not len(positive) or not len(negative):
        return pairs
    distance, nearest = KDTree(samples[negative] / lengths[negative, None]).query(
        samples[positive] / lengths[positive, None], _NEIGHBOURS, distance_upper_bound=_FARTHEST
    )
    order = np.argsort(distance, axis=None, kind="stable")[: np.count_nonzero(distance < np.inf)]
    ends = positive[order // _NEIGHBOURS], negative[nearest.flat[order]]
    for i, j, apart in zip(*ends, distance.flat[order], strict=True):
        if pairs.partner[i] == i and pairs.partner[j] == j:
            shares = min(lengths[i], lengths[j]) / lengths[[i, j]]
            pairs.partner[[i, j]], pairs.own[[i, j]], pairs.theirs[[j, i]] = (j, i), shares, shares
            pairs.apart[[i, j]] = (apart * shares) ** 2
    return pairs
