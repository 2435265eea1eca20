"""Prove a certificate's polar bound again, and write down the choices for the checker."""

import math
from collections.abc import Iterator

import numpy as np

from ..checker.bound import largest_activation
from ..checker.polar import along, cone_bounds, direct_bound, forming_error, join_planes, subsets
from ..checker.presolve import Rows
from ..checker.rounding import Record, gamma, lengths
from ..core.problem import Problem
from ..core.validation import Floats
from ..kernels.budget import SECOND, Budget
from .certificate import Certificate
from .choice import make_search, suitable
from .presolve import presolve
from .subsets import rows_of
from .sweep import Sweep

_WORK_MARGIN = 4  # another machine rounds differently, and so grows a somewhat different tree


class RefutedError(Exception):
    """A claim is false, or does not follow from its certificate."""


class UnfinishedError(Exception):
    """The search neither proved the bound nor refuted it."""


def _require(condition: bool, failure: str) -> None:
    if not condition:
        raise RefutedError(failure)


def work_allowed(certificate: Certificate) -> float:
    return _WORK_MARGIN * certificate.work + 2 * SECOND


def _refute(rows: Rows, neurons: Floats, polar: float) -> None:
    """Fail if one of these neurons (w, b) certainly scores above `polar`."""
    for slope, bias in zip(neurons[:, :-1], neurons[:, -1] * rows.constant / (rows.bias or 1), strict=True):
        length = float(lengths(slope[None])[0])
        if rows.radius is None:
            length = math.hypot(length, bias / (rows.constant or 1)) * (1 + gamma(8))
        else:
            bias = float(np.clip(bias, -rows.radius * length * 0.999999, rows.radius * length * 0.999999))
        error = gamma(sum(rows.X.shape) + 8) * (
            np.abs(rows.rho) @ (np.abs(rows.X) @ np.abs(slope) + abs(bias))
        )
        score = (abs(rows.rho @ np.maximum(rows.X @ slope + bias, 0)) - error) / length - rows.charge
        _require(
            not score * rows.unit > polar,
            f"a neuron scores {score * rows.unit:.9g}, above the claimed bound {polar:.9g}",
        )


def _prove_rows(
    rows: Rows, polar: float, certificate: Certificate, budget: Budget, logs: bool
) -> Iterator[Record]:
    if (direct := direct_bound(rows)) <= polar:
        yield {"search": "direct"}
        return
    if rows.X.shape[1] == 1:  # that bound is tight but for rounding
        _require(
            direct <= polar * (1 + 1e-9) + 1e-11 * rows.unit,
            f"a neuron scores about {direct:.9g}, above the claimed bound {polar:.9g}",
        )
        raise UnfinishedError("rounding keeps the polar bound from being proven")
    presolved = presolve(rows, certificate.coarseness)
    threshold = presolved.threshold(polar)
    header = {"into": presolved.into, "basis": presolved.basis, "threshold": threshold}
    if not len(presolved.rows.rho) and threshold > 1e-100:
        yield {"search": "boxes", **header}
        return
    names = sorted(suitable(presolved, math.inf), key=lambda name: name != certificate.search)
    if names and threshold > 1e-100 and budget.left() > 0:
        search = make_search(names[0], presolved, threshold)
        for _ in search.prepare(threshold, budget, math.inf):
            pass
        yield {"search": search.name, **header, **search.header}
        sweep = Sweep(search, threshold, logs)
        while not sweep.over and budget.left() > 0:
            records = sweep.wave(budget.left(), budget)
            yield from () if sweep.failed else records
        if sweep.done:
            return
        _refute(rows, presolved.restore(sweep.violators)[:, :-1], polar)
    raise UnfinishedError("the polar bound was not proven within the work allowed")


def replay(
    problem: Problem, certificate: Certificate, budget: Budget, logs: bool = False
) -> Iterator[Record]:
    """The records that prove the certificate's polar bound; without `logs`, only their headers.

    Raises `RefutedError` or `UnfinishedError`.
    """
    U, d = certificate.dual.reshape(len(certificate.dual), -1), problem.X.shape[1]

    def one_output(rho: Floats, polar: float) -> Iterator[Record]:
        for subset in subsets(d, problem.settings):
            if budget.out_of_time():
                raise UnfinishedError("the time ran out")
            yield from _prove_rows(rows_of(problem, rho, subset), polar, certificate, budget, logs)

    if not U.any():
        return
    if U.shape[1] == 1:
        yield from one_output(U[:, 0], certificate.polar_bound)
        return
    axes, fan, c = certificate.axes, certificate.fan, U.shape[1]
    if axes is None or fan is None or axes.shape != (c, c) or fan.shape[1:] != (4,):
        raise RefutedError("the certificate lacks the directions of its outputs")
    error = forming_error(U, largest_activation(problem.instance, problem.free_terms))
    fans = [fan[fan[:, 0] == plane, 1:] for plane in range((c + 1) // 2)]
    _require(all(len(each) for each in fans), "the certificate lacks a plane of its outputs")
    joined = join_planes(axes, [float(cone_bounds(each[:, :2], each[:, 2] + error).max()) for each in fans])
    _require(joined <= certificate.polar_bound, f"the directions' bounds give the polar bound {joined!r}")
    yield {"axes": axes, **{f"fan{plane}": each[:, :2] for plane, each in enumerate(fans)}}
    for plane, each in enumerate(fans):
        for edge in each:
            yield from one_output(along(U, axes, plane, edge[:2]), float(edge[2]))
