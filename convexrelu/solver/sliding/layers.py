"""The elementwise half of a forward and a backward pass. Matrix products are left to BLAS.

A kink is rounded by the parabola (t + e)²/4e over |t| ≤ e. Arrays have a column for each neuron.
"""

from typing import Any

import numpy as np

from ...kernels.jit import kernel, step
from ...kernels.lanes import SINGLES, load, multiply_add, store, total, zeros_for
from .lbfgs import Singles


@step
def _activate(t: Any, widths: Singles, j: int) -> tuple[Any, Any]:
    """The output and the slope. `widths` holds e, and 1/2e."""
    slope = np.minimum(np.maximum(multiply_add(t, load(widths, (1, j)), 0.5), 0.0), 1.0)
    return slope * multiply_add(load(widths, (0, j)), 1.0 - slope, t), slope


@kernel
def forward(inputs: Singles, widths: Singles, weights: Singles, active: Singles, fitted: Singles) -> None:
    """fitted += the neurons' outputs times `weights`, which has a row for each output."""
    for i in range(len(inputs)):
        for j in range(0, inputs.shape[1], SINGLES):
            store(active, j, _activate(load(inputs, (i, j)), widths, j)[0])
        for output in range(len(weights)):
            sums = zeros_for(inputs)
            for j in range(0, inputs.shape[1], SINGLES):
                sums = multiply_add(load(active, j), load(weights, (output, j)), sums)
            fitted[i, output] += total(sums)


@kernel
def backward(inputs: Singles, widths: Singles, weights: Singles, pulls: Singles, gradient: Singles) -> None:
    """From the loss's gradient in the fitted values: add that in `weights`, and put theirs in `inputs`."""
    for i in range(len(inputs)):
        for j in range(0, inputs.shape[1], SINGLES):
            (active, slope), pull = _activate(load(inputs, (i, j)), widths, j), zeros_for(inputs)
            for output in range(len(weights)):
                pull = multiply_add(pulls[i, output], load(weights, (output, j)), pull)
                store(
                    gradient, (output, j), multiply_add(pulls[i, output], active, load(gradient, (output, j)))
                )
            store(inputs, (i, j), pull * slope)
