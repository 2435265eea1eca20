"""Held-out error on real tables, beside three standard regressors.

    python -m benchmarks.accuracy [TABLE ...] [--folds K]

Every model tunes itself on the training rows of the same outer folds. The table gives the root-mean-square
error over all held-out rows, in the target's units, with the least in bold.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from convexrelu import ConvexReLURegressorCV

from . import tables

DEFAULT_TABLES = (
    "mcycle",
    "topo",
    "ethanol",
    "stackloss",
    "airquality",
    "swiss",
    "mtcars",
    "autompg",
    "diabetes",
)


def tuned(model, **grid):
    folds = KFold(5, shuffle=True, random_state=0)
    return GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=folds)


def standardised(model):
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), model), transformer=StandardScaler())


def contestants(n_features):
    network = MLPRegressor(hidden_layer_sizes=(50,), solver="lbfgs", max_iter=500, random_state=0)
    # One length scale per feature, set by marginal likelihood: the counterpart of learned column scales.
    kernel = ConstantKernel() * Matern(np.ones(n_features), nu=2.5) + WhiteKernel(0.1)
    boosting = GradientBoostingRegressor(learning_rate=0.05, subsample=0.7, random_state=0)
    return {
        "convexrelu": ConvexReLURegressorCV(prove=False),
        "MLPRegressor": standardised(tuned(network, alpha=[0.01, 0.1, 1, 3, 10])),
        "Gaussian process": standardised(
            GaussianProcessRegressor(kernel, n_restarts_optimizer=1, random_state=0)
        ),
        "Gradient boosting": tuned(boosting, max_depth=[2, 4], n_estimators=[70, 250]),
    }


def squared_errors(model, X, y, train, test):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return (model.fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2


def held_out_error(model, X, y, n_folds):
    splits = KFold(n_folds, shuffle=True, random_state=0).split(X)
    errors = Parallel(n_jobs=-1)(delayed(squared_errors)(model, X, y, *split) for split in splits)
    return np.sqrt(np.concatenate(errors).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=DEFAULT_TABLES, help=", ".join(tables.NARROW))
    parser.add_argument("--folds", type=int, default=4)
    arguments = parser.parse_args()
    names = list(contestants(1))
    print(f"| Table | Rows × features | {' | '.join(names)} |\n|---|{'--:|' * (len(names) + 1)}")
    ratios = []
    for table in arguments.tables:
        X, y = tables.load(table)
        errors = [held_out_error(model, X, y, arguments.folds) for model in contestants(X.shape[1]).values()]
        ratios.append(np.divide(errors, min(errors)))
        cells = [f"**{error:.4g}**" if error == min(errors) else f"{error:.4g}" for error in errors]
        print(f"| {table} | {len(X)} × {X.shape[1]} | {' | '.join(cells)} |", flush=True)
    means = [f"{mean:.3f}" for mean in np.exp(np.log(ratios).mean(axis=0))]
    print(f"| Ratio to the best, geometric mean | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
