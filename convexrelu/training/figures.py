"""The plots of a `Comparison`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import softmax

from ..core.network import Network
from ..core.validation import check_choice
from ..estimators.plots import axes_or_new
from ..fitting.result import Fit

_STYLES: dict[Any, dict[str, Any]] = {
    "sgd": {"color": "C0", "label": "SGD"},
    "adam": {"color": "C1", "label": "Adam"},
    "lbfgs": {"color": "C2", "label": "L-BFGS"},
    "convex": {"color": "black", "label": "convex"},
}


class Results(NamedTuple):
    """What is drawn: the attributes of a `Comparison`."""

    optimum: Fit
    runs: pd.DataFrame
    curves: pd.DataFrame
    networks: Mapping[Any, Network]


def plot_time(results: Results, ax: Axes | None) -> Axes:
    ax, curves = axes_or_new(ax), results.curves
    ours = curves["optimizer"] == "convex"
    width = curves.loc[~ours, "width"].max()
    shown = curves[(ours | (curves["width"] == width)) & (curves["seconds"] > 0)]
    for (name, _), curve in shown.groupby(["optimizer", "seed"], sort=False):
        ax.plot(curve["seconds"], _visible(results, curve["excess"]), linewidth=1.2, **_STYLES[name])
    # Early steps can overshoot by many decades, which would flatten everything else.
    top = curves.loc[curves["step"] == 0, "excess"].max()
    ax.set(xscale="log", xlabel="seconds", title="" if ours.all() else f"Training at width {width}")
    _finish_excess(results, ax)
    if results.optimum.tol < top < np.inf:
        ax.set_ylim(results.optimum.tol / 2, 10 * top)
    return ax


def plot_width(results: Results, ax: Axes | None) -> Axes:
    ax, runs = axes_or_new(ax), results.runs
    rivals = runs[runs["optimizer"] != "convex"]
    for name, group in rivals.groupby("optimizer", sort=False):
        medians = group.groupby("width")["excess"].median()
        ax.plot(medians.index, _visible(results, medians), **_STYLES[name])
        ax.plot(group["width"], _visible(results, group["excess"]), "o", alpha=0.5, **_STYLES[name])
    if width := results.optimum.network.width:
        ax.axvline(width, color="black", linestyle=":", label="width of the convex fit")
    diverged = f" ({count} diverged)" if (count := rivals["diverged"].sum()) else ""
    ax.set(xscale="log", xlabel="width", title=f"Where training ends{diverged}")
    widths = sorted(set(rivals["width"]))
    ax.set_xticks(widths, map(str, widths))
    ax.set_xticks([], minor=True)
    _finish_excess(results, ax)
    return ax


def plot_functions(results: Results, ax: Axes | None, feature: int, output: int) -> Axes:
    problem, runs = results.optimum.problem, results.runs
    d = problem.X.shape[1]
    check_choice(feature, "feature", range(d))
    check_choice(output, "output", range(problem.n_outputs))
    ax, x = axes_or_new(ax), problem.X[:, feature]
    line = np.tile(problem.weights @ problem.X, (1000, 1))
    line[:, feature] = np.linspace(x.min(), x.max(), len(line))
    classifies = problem.settings.classifies
    if d == 1 and not classifies:
        ax.scatter(x, problem.Y[:, output], s=12, color="0.7", linewidths=0, label="data")
    for name, group in runs[~runs["diverged"]].groupby("optimizer", sort=False):
        best = group.loc[group["objective"].idxmin()]
        values = results.networks[best["optimizer"], best["width"], best["seed"]].predict(line)
        if problem.n_outputs > 1:  # logits mean nothing one by one, so a class shows its probability
            values = (softmax(values, axis=1) if classifies else values)[:, output]
        ax.plot(line[:, feature], values, linestyle="--" if name == "convex" else "-", **_STYLES[name])
    ax.set_xlabel("x" if d == 1 else f"x{feature + 1}, with the other features at their means")
    label = "log odds" if problem.loss.probabilistic else "score" if classifies else "prediction"
    if problem.n_outputs > 1:
        label = f"probability of class {output}" if classifies else f"prediction of output {output}"
    ax.set(ylabel=label, title="The best network of each")
    _legend(ax)
    return ax


def plot_all(results: Results) -> Figure:
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
    plot_time(results, left)
    plot_width(results, middle)
    plot_functions(results, right, 0, 0)
    return figure


def _visible(results: Results, excess: Any) -> Any:
    """A log axis has no zero, and below the tolerance there is nothing to tell apart."""
    return np.maximum(excess, results.optimum.tol)


def _finish_excess(results: Results, ax: Axes) -> None:
    optimum = results.optimum
    over = "the optimum" if optimum.certified else f"the best found (gap {optimum.gap:.1e})"
    ax.set_ylabel(f"relative excess over {over}")
    ax.update_datalim([(1, 1)], updatex=False)  # every run may have diverged, and the axis needs a value
    ax.set_yscale("log")
    _legend(ax)


def _legend(ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if once := dict(zip(labels, handles, strict=True)):
        ax.legend(once.values(), once.keys())
