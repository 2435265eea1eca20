"""The rows' second moments, which say how large a neuron's input is, and precondition its weights."""

import numpy as np

from .lbfgs import Singles

_AXES = 96
_MOST_ROWS = 2000


class Spectrum:
    """The leading eigenvectors of ZᵀZ/n as rows, their eigenvalues, and a ceiling for the rest."""

    def __init__(self, Z: Singles, rng: np.random.Generator) -> None:
        Z, basis = Z[:: 1 + len(Z) // _MOST_ROWS], np.eye(min(Z.shape[1], 2 * _AXES))
        if truncated := Z.shape[1] > 2 * _AXES:
            basis = np.linalg.qr(Z.T @ (Z @ (Z.T @ rng.standard_normal((len(Z), _AXES), np.float32))))[0]
            Z = Z @ basis
        values, vectors = np.linalg.eigh(Z.T.astype(float) @ Z / len(Z))
        self.axes = (basis @ vectors).T.astype(np.float32, order="C")
        self.values = np.maximum(values, 0).astype(np.float32)
        self.rest = float(self.values[0]) * truncated

    def inputs(self, W: Singles) -> Singles:
        """Rows whose inner products are about those of the neurons' inputs."""
        along = W @ self.axes.T
        across = (W - along @ self.axes) * (self.rest**0.5 / 2) if self.rest else W[:, :0]
        return np.hstack((along * np.sqrt(self.values), across))
