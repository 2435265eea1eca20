"""A network as other libraries hold it."""

from typing import NamedTuple

import numpy as np


class Weights(NamedTuple):
    """f(x) = output · relu(hidden @ x + bias) + intercept[0]. A layer without a bias has None."""

    hidden: np.ndarray
    bias: np.ndarray | None
    output: np.ndarray
    intercept: np.ndarray | None
