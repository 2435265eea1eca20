"""Match samples with near neighbours of the opposite sign. Any matching is sound (see `box_load`)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..compiled.rows import row_lengths

_FARTHEST = 0.25  # between whitened unit rows
_NEIGHBOURS = 6
_PLACES = 2


class Pairs(NamedTuple):
    """Each pair is listed under both its samples. Unused places name the sample itself, with no share."""

    partner: NDArray[np.uint32]  # by sample and place
    shares: Floats  # by sample and place: its own, then its partner's. A sample's own sum to at most 1.

    @classmethod
    def unmatched(cls, n: int, places: int) -> "Pairs":
        return cls(np.arange(n, dtype=np.uint32)[:, None].repeat(places, axis=1), np.zeros((n, places, 2)))


def match(samples: Floats, rho: Floats) -> Pairs:
    """Greedily, nearest directions first, move as much length as both samples have left into a pair."""
    from scipy.spatial import KDTree

    pairs, lengths = Pairs.unmatched(len(rho), _PLACES), row_lengths(samples)
    positive, negative = (np.flatnonzero((sign * rho > 0) & (lengths > 0)) for sign in (1, -1))
    if not len(positive) or not len(negative):
        return pairs
    distance, nearest = KDTree(samples[negative] / lengths[negative, None]).query(
        samples[positive] / lengths[positive, None], _NEIGHBOURS, distance_upper_bound=_FARTHEST
    )
    order = np.argsort(distance, axis=None, kind="stable")[: np.count_nonzero(distance < np.inf)]
    left, used = lengths.tolist(), [0] * len(rho)
    for i, j in zip(positive[order // _NEIGHBOURS].tolist(), negative[nearest.flat[order]].tolist(), strict=True):
        if (moved := min(left[i], left[j])) > 0 and max(used[i], used[j]) < _PLACES:
            for own, other in ((i, j), (j, i)):
                pairs.partner[own, used[own]] = other
                pairs.shares[own, used[own]] = moved / lengths[own], moved / lengths[other]
                left[own], used[own] = left[own] - moved, used[own] + 1
    return pairs
