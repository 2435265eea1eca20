"""Prove a certificate again, trusting nothing in it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from ..core.problem import Problem
from ..core.validation import Floats
from ..kernels.budget import SECOND, Budget
from .bound import lower_bound
from .certificate import Certificate
from .design import Design
from .polar import Polar
from .rounding import gamma
from .sweep import Sweep

_WORK_MARGIN = 4  # another machine rounds differently, and so grows a somewhat different tree


class Replay(NamedTuple):
    outcome: Literal["proven", "refuted", "unfinished"]
    lower_bound: float
    reason: str


def _best_score(design: Design, dual: Floats, neurons: Floats) -> float:
    """A value that the polar of `dual` certainly reaches."""
    best = 0.0
    for neuron in neurons:
        slope, bias = neuron[:-2], neuron[-2] * design.bias
        if design.free_biases:
            length = math.hypot(*slope)
            bias = float(np.clip(bias, -design.radius * length, design.radius * length))
        else:
            length = math.hypot(*slope, bias)
        score = abs(dual @ np.maximum(design.X @ slope + bias, 0))
        error = gamma(sum(design.X.shape) + 8) * (
            np.abs(dual) @ (np.abs(design.X) @ np.abs(slope) + abs(bias))
        )
        best = max(best, float(score - error) / length if length else 0.0)
    return best


def replay(problem: Problem, certificate: Certificate, n_jobs: int | None = None) -> Replay:
    """Prove `certificate.polar_bound` for `problem`, within a small multiple of the recorded work."""
    design, dual, claim = Design(problem), certificate.dual, certificate.polar_bound
    if dual.shape != design.rows.weight.shape:
        return Replay("refuted", 0.0, f"the dual vector does not fit the {len(design.X)} distinct rows")
    if not 0 <= claim < math.inf or not np.abs(dual).max() < 1e200:
        return Replay("refuted", 0.0, "the certificate's numbers are out of range")
    proven = Replay("proven", lower_bound(problem, design, dual, claim), "")
    polar = Polar(design, dual, certificate.coarseness)
    if polar.direct <= claim:
        return proven
    if polar.direct_name == "line":
        neurons = polar.line_peak()
    elif certificate.search in polar.usable():
        budget = Budget(_WORK_MARGIN * certificate.work + SECOND // 10, n_jobs=n_jobs)
        sweep = Sweep(polar.search(certificate.search, claim), polar.threshold(claim), budget)
        sweep.advance(budget.work)
        if sweep.done:
            return proven
        neurons = polar.restore(sweep.violators)
    else:
        neurons = np.empty((0, 0))
    score = _best_score(design, dual, neurons)
    if score > claim:
        return Replay(
            "refuted", 0.0, f"a neuron scores {score:.9g}, above the claimed polar bound {claim:.9g}"
        )
    return Replay("unfinished", 0.0, f"the polar bound {claim:.9g} was not proven within the recorded work")
