"""The regions into which hyperplanes through the origin divide space, by deletion and restriction.

Add the hyperplanes one at a time. Hyperplane i splits one old region for each region into which the
earlier hyperplanes divide hyperplane i itself, and that is the same problem in one dimension fewer. A
point of such a region, nudged to either side, lies in the two halves. So the recursion visits about one
flat for each region, however degenerate the rows are, and it ends in the plane, where the regions lie
between consecutive slopes.

A point is kept only as its signs on all the rows, one bit each, and only one of w and −w is kept.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .flats import Flats, Indices, Integers, Mask, leading_positive

type Bits = NDArray[np.uint8]
type Stop = Callable[[], bool]

KEYS_AT_ONCE = 1 << 16
_CELLS_AT_ONCE = 1 << 19
_BENEFIT_OF_DOUBT = 1.2


class TooManyRegions(Exception):
    """There are more regions than the caller has room for."""


class Stopped(Exception):
    """The caller's `stop` said so."""


def check(stop: Stop) -> None:
    if stop():
        raise Stopped


class _Points(NamedTuple):
    flat: Indices  # which flat of its batch each point lies in
    positive: Bits  # the rows that are positive there


class _Cuts(NamedTuple):
    """Hyperplanes of a batch of flats."""

    parent: Indices
    flats: Flats
    above: Bits  # of the rows that vanish on the cut, those that are positive on one side of it
    below: Bits  # and on the other


def region_signs(rows: Integers, most: int, stop: Stop) -> Bits:
    """For each region, the packed bits of rows @ w ≥ 0. Raises `TooManyRegions` past `most` of them."""
    up_to_plane = np.zeros((len(rows), max(2 - rows.shape[1], 0)), rows.dtype)
    space = Flats.whole_space(np.hstack((rows, up_to_plane)))
    half = _region_points(space, most, stop).positive
    if 2 * len(half) > most:
        raise TooManyRegions
    live, zero = _pack(space.live), _pack(~space.live)
    return np.concatenate((half, half ^ live)) | zero if live.any() else zero


def seems_too_many(rows: Integers, most: int, stop: Stop) -> bool:
    """Whether a random sample of the recursion, a level at a time, counts more than `most` regions.

    The flats of all levels are as many as the regions. The estimate leans low, because `region_signs`
    still stops at the limit, whereas a wrong refusal would be final.
    """
    rng = np.random.default_rng(0)
    draws = int(np.clip(_CELLS_AT_ONCE // 4 // rows.size, 24, 1024))
    flats, level, total = Flats.whole_space(rows), 1.0, 1.0
    while total <= _BENEFIT_OF_DOUBT * most and flats.dividing().any():
        check(stop)
        parent, index = np.nonzero(flats.dividing())
        drawn = rng.integers(len(parent), size=draws)
        parents = flats.select(parent[drawn])
        cuts = parents.restrict(index[drawn])
        is_new = (cuts.dividing() == parents._replace(prefix=cuts.prefix).dividing()).all(axis=1)
        level *= len(parent) / len(flats.prefix) * max(is_new.sum() - 3, 0) / (draws - 3)
        total += level
        flats = cuts.select(is_new)
    return total > _BENEFIT_OF_DOUBT * most


def first_of_each(keys: Bits, stop: Stop) -> Indices:
    """Where each distinct row of bytes first appears.

    One sort of millions of rows could not be interrupted, so they are first divided by their leading bytes.
    """
    found, waiting = [], [(np.arange(len(keys)), 0)]
    while waiting:
        check(stop)
        rows, byte = waiting.pop()
        if len(rows) > KEYS_AT_ONCE and byte < keys.shape[1]:
            values = keys[rows, byte]
            parts = np.split(rows[values.argsort(kind="stable")], np.bincount(values).cumsum()[:-1])
            waiting += [(part, byte + 1) for part in reversed(parts) if len(part)]
        else:
            whole = np.ascontiguousarray(keys[rows]).view(f"V{keys.shape[1]}").ravel()
            found.append(rows[np.unique(whole, return_index=True)[1]])
    return np.concatenate(found)


def _pack(mask: Mask) -> Bits:
    return np.packbits(mask, axis=-1)


def _region_points(flats: Flats, most: int, stop: Stop) -> _Points:
    """One point, off every hyperplane, for each opposite pair of regions of each flat."""
    if flats.rows.shape[2] == 2:
        return _points_in_planes(flats, most, stop)
    found = [_Points(np.arange(len(flats.prefix)), _pack(leading_positive(flats.rows)))]
    regions = 0
    for cuts in _batches(_cuts(flats, stop)):
        cut, positive = _region_points(cuts.flats, most, stop)
        found += [_Points(cuts.parent[cut], positive | side[cut]) for side in (cuts.above, cuts.below)]
        regions += 2 * len(cut)
        if regions > most:
            raise TooManyRegions
    return _one_per_region(flats, _Points(*map(np.concatenate, zip(*found, strict=True))), stop)


def _cuts(flats: Flats, stop: Stop) -> Iterator[_Cuts]:
    """Each flat's distinct hyperplanes but the first, which only separates w from −w."""
    waiting, first, positive = flats.dividing(), flats.live.argmax(axis=1), leading_positive(flats.rows)
    waiting[np.arange(len(first)), first] = False
    for index in range(flats.prefix.max()):
        parent = np.flatnonzero(waiting[:, index])
        if len(parent) == 0:
            continue
        check(stop)
        cuts = flats.select(parent).restrict(np.full(len(parent), index))
        parallel = flats.live[parent] & ~cuts.live
        waiting[parent] &= ~parallel
        later = cuts.live[np.arange(len(parent)), first[parent]]
        if later.any():
            parent, parallel = parent[later], parallel[later]
            above, below = parallel & positive[parent], parallel & ~positive[parent]
            yield _Cuts(parent, cuts.select(later), _pack(above), _pack(below))


def _batches(parts: Iterator[_Cuts]) -> Iterator[_Cuts]:
    """The same cuts, joined until they are large enough to vectorise well."""
    held, cells = [], 0
    for part in parts:
        held.append(part)
        cells += part.flats.rows.size
        if cells >= _CELLS_AT_ONCE:
            yield _join(held)
            held, cells = [], 0
    if held:
        yield _join(held)


def _join(parts: list[_Cuts]) -> _Cuts:
    parent, flats, above, below = zip(*parts, strict=True)
    joined = Flats(*map(np.concatenate, zip(*flats, strict=True)))
    return _Cuts(np.concatenate(parent), joined, np.concatenate(above), np.concatenate(below))


def _one_per_region(flats: Flats, points: _Points, stop: Stop) -> _Points:
    flat, positive = points
    first = flats.live.argmax(axis=1)[flat]
    flipped = (positive[np.arange(len(flat)), first // 8] & (128 >> first % 8)) > 0
    positive[flipped] ^= _pack(flats.live)[flat[flipped]]
    labels = flat.astype(np.uint32)[:, None].view(np.uint8)
    kept = first_of_each(np.hstack((labels, positive & _pack(flats.dividing())[flat])), stop)
    return _Points(flat[kept], positive[kept])


def _points_in_planes(flats: Flats, most: int, stop: Stop) -> _Points:
    """Row (a, b) has the sign of a · (b/a − t) at the point (−t, 1); put t just below each slope."""
    ranks, positive, dividing = _slope_ranks(flats.rows), leading_positive(flats.rows), flats.dividing()
    is_threshold = np.zeros(ranks.shape, dtype=bool)
    is_threshold[np.nonzero(dividing)[0], ranks[dividing]] = True
    is_threshold[~dividing.any(axis=1), 0] = True
    flat, threshold = np.nonzero(is_threshold)
    if len(flat) > most:
        raise TooManyRegions
    step, bits = max(1, _CELLS_AT_ONCE // ranks.shape[1]), []
    for start in range(0, len(flat), step):
        check(stop)
        some, t = flat[start : start + step], threshold[start : start + step, None].astype(np.int32)
        bits.append(_pack(flats.live[some] & ((ranks[some] >= t) == positive[some])))
    return _Points(flat, np.concatenate(bits))


def _slope_ranks(rows: Integers) -> NDArray[np.int32]:
    """The exact order of the slopes b/a within each plane: equal slopes share a rank, and b/0 is last."""
    length = int(np.abs(rows).max()).bit_length()
    run, rise = np.where(rows[..., 0] == 0, 1, rows[..., 0]), rows[..., 1]
    # Different slopes differ by more than 4^−length, both absolutely and relative to their size.
    if length <= 25:
        keys = rise.astype(float) / run.astype(float)
    else:
        keys = (rise.astype(object) << 2 * length) // run
    keys[rows[..., 0] == 0] = np.inf
    order = np.argsort(keys, axis=1, kind="stable")
    ordered = np.take_along_axis(keys, order, axis=1)
    ranks = np.zeros(keys.shape, dtype=np.int32)
    np.put_along_axis(ranks, order[:, 1:], np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1), axis=1)
    return ranks
