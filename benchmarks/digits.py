"""Test accuracy on ten-class digits, with every fifth row held out, on one thread.

    python -m benchmarks.digits convexrelu
    PYTHON benchmarks/digits.py scnn-gated scnn-relu cronos

PYTHON is an environment with scikit-learn, pyscnn, jax, optax, and jaxcld (installed with --no-deps).
Each method chooses among its settings on a fifth of the training rows, off the clock. The time is that of
one more fit, to all the training rows.
"""

import itertools
import os
import sys
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
if hasattr(os, "sched_setaffinity"):  # jax has no other dependable limit
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np
from sklearn.datasets import load_digits


def with_ones(X):
    return np.c_[X, np.ones(len(X))]


def convexrelu(X, y, lam):
    import convexrelu as cr

    return cr.fit(X, y, lam, loss="softmax", prove=False, time_limit=1.5, n_jobs=1).network.predict


def scnn(X, y, lam, patterns, gated):
    from scnn import activations, metrics, models, optimize, regularizers, solvers

    gates = activations.sample_gate_vectors(0, X.shape[1] + 1, patterns)
    model = (models.ConvexGatedReLU if gated else models.ConvexReLU)(gates, c=10)
    solver = solvers.RFISTA(model, 1000) if gated else solvers.AL(model, 200, 10)
    data, penalty = (with_ones(X), np.eye(10)[y]), regularizers.NeuronGL1(lam)
    fitted, _ = optimize.optimize_model(
        model, solver, metrics.Metrics(), *data, regularizer=penalty, unitize_data=False
    )
    return lambda rows: fitted(with_ones(rows))


def cronos(X, y, beta, rho, patterns):
    import jax
    from jaxcld.models.cvx_relu_mlp import CVX_ReLU_MLP
    from jaxcld.optimizers.admm import admm

    model = CVX_ReLU_MLP(jax.numpy.array(with_ones(X)), y, 10, patterns, beta, rho, jax.random.key(0))
    model.init_model()
    steps = {"admm_iters": 10, "pcg_iters": 30, "check_opt": False}
    admm(model, {"rank": 20, "beta": beta, "gamma_ratio": 1, **steps})
    model.theta2.block_until_ready()
    return lambda rows: np.array(model.stacked_predict(with_ones(rows), model.theta1, model.theta2))


METHODS = {
    "convexrelu": (convexrelu, {"lam": (1e-3, 3e-4, 1e-4)}),
    "scnn-gated": (scnn, {"lam": (1e-3, 1e-4, 1e-5), "patterns": (20, 100), "gated": (True,)}),
    "scnn-relu": (scnn, {"lam": (1e-3, 1e-4, 1e-5), "patterns": (20,), "gated": (False,)}),
    "cronos": (cronos, {"beta": (1e-3, 0.1), "rho": (0.01, 0.1, 1), "patterns": (20,)}),
}


def score(train, X, y, settings):
    """The accuracy on every fifth row, and the seconds that fitting the others took."""
    held, began = np.arange(len(y)) % 5 == 0, time.perf_counter()
    predict = train(X[~held], y[~held], **settings)
    seconds = time.perf_counter() - began
    return np.mean(predict(X[held]).argmax(axis=1) == y[held]), seconds


if __name__ == "__main__":
    X, y = load_digits(return_X_y=True)
    X, training = X / 16, np.arange(len(y)) % 5 > 0
    for name in sys.argv[1:]:
        train, grid = METHODS[name]
        choices = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        best = max(choices, key=lambda settings: score(train, X[training], y[training], settings)[0])
        accuracy, seconds = score(train, X, y, best)
        print(f"| {name} | {best} | {accuracy:.1%} | {seconds:.1f} |", flush=True)
