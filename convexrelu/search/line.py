"""The polar value for one feature, from a sort and running sums.

Rows are z_i = (x_i, K) with x ascending. The neurons that face right and are on for i ≥ k form a cone,
on which the score is c·w with c = Σ_{i≥k} ρ_i z_i. Its extreme is ‖c‖ if ±c lies in the cone, and is
otherwise at an edge: a neuron whose knot is a sample. Mirroring x gives the neurons that face left.

Rounding: `mass` = Σ_{i≥k} ρ_i is a compensated sum. `hinge` = Σ_{i>k} ρ_i (x_i − x_k) grows by one gap
at a time, and carries a running bound on its error. A cone counts as holding c unless c is outside it
by more than the error.
"""

import math

import numpy as np

from ..core.validation import Floats
from ..kernels.jit import kernel, step
from .rounding import EPS, SAFE, two_sum


@step
def scan(x: Floats, bias: float, rho: Floats, facing: int, peaks: Floats) -> float:
    """Bound the scores of the neurons that face one way (+1 right, −1 left).

    Rows 2q and 2q + 1 of `peaks` become (w_x, w_b, score) for the q-th knot from the active end, and for
    the best neuron of the cone just beyond it.
    """
    n, top = len(x), 0.0
    mass = high = low = absolute = hinge = mass_error = hinge_error = 0.0
    end = n - 1 if facing > 0 else 0
    here = facing * x[end]
    for q in range(n):
        i = end - facing * q
        gap, here = here - facing * x[i], facing * x[i]
        hinge += gap * mass
        hinge_error += SAFE * EPS * (2 * abs(gap * mass) + abs(hinge)) + SAFE * gap * mass_error
        inverse = 1 / math.sqrt(bias * bias + here * here)
        edge = (abs(hinge) + hinge_error) * bias * inverse
        peaks[2 * q, 0], peaks[2 * q, 1] = facing * bias * inverse, -here * inverse
        peaks[2 * q, 2] = hinge * bias * inverse

        high, lost = two_sum(high, rho[i])
        low, absolute = low + lost, absolute + abs(rho[i])
        mass = high + low
        mass_error = SAFE * EPS * (abs(mass) + SAFE * EPS * n * n * absolute)
        c_x, c_b = hinge + here * mass, bias * mass
        error_x = hinge_error + abs(here) * mass_error + 5 * EPS * (abs(hinge) + abs(here * mass))
        error_b = bias * mass_error + 5 * EPS * abs(c_b)
        # The cone lies between this sample's hyperplane and the next one's, which must be off. Past the
        # last sample every row is on, and the other edge is the first sample's hyperplane.
        other, state = (facing * x[i - facing], -1.0) if q < n - 1 else (facing * x[end], 1.0)
        near, far = here * c_x + bias * c_b, state * (other * c_x + bias * c_b)
        doubt = SAFE * (max(abs(here), abs(other)) * error_x + bias * error_b)
        inside = 0.0
        peaks[2 * q + 1, 0], peaks[2 * q + 1, 1], peaks[2 * q + 1, 2] = (
            peaks[2 * q, 0],
            peaks[2 * q, 1],
            peaks[2 * q, 2],
        )
        if not ((near > doubt and far < -doubt) or (near < -doubt and far > doubt)):
            inside = math.sqrt(c_x * c_x + c_b * c_b) + error_x + error_b
            length = math.copysign(math.sqrt(c_x * c_x + c_b * c_b), near + far)
            if near * far > 0:
                peaks[2 * q + 1, 0], peaks[2 * q + 1, 1] = facing * c_x / length, c_b / length
                peaks[2 * q + 1, 2] = length
        if not math.isfinite(edge + inside):
            return math.inf
        top = max(top, edge, inside)
    return top * (1 + 16 * EPS)


@kernel
def _scan_both_ways(x: Floats, bias: float, rho: Floats, peaks: Floats) -> float:
    return max(scan(x, bias, rho, 1, peaks), scan(x, bias, rho, -1, peaks[2 * len(x) :]))


def scan_line(x: Floats, bias: float, rho: Floats) -> tuple[float, Floats]:
    """An upper bound on the polar value that is tight but for rounding, and the `peaks` of `scan`."""
    peaks = np.empty((4 * len(rho), 3))
    return _scan_both_ways(np.array(x), bias, np.array(rho), peaks), peaks
