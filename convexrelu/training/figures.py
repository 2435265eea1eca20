"""The plots of a `Comparison`."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.validation import check_choice
from ..estimators.plots import _axes

if TYPE_CHECKING:
    from .comparison import Comparison

_STYLES: dict[Any, dict[str, Any]] = {
    "sgd": {"color": "C0", "label": "SGD"},
    "adam": {"color": "C1", "label": "Adam"},
    "lbfgs": {"color": "C2", "label": "L-BFGS"},
    "convex": {"color": "black", "label": "convex"},
}


def plot_time(comparison: "Comparison", ax: Axes | None) -> Axes:
    ax, curves = _axes(ax), comparison.curves
    ours = curves["optimizer"] == "convex"
    width = curves.loc[~ours, "width"].max()
    shown = curves[(ours | (curves["width"] == width)) & (curves["seconds"] > 0)]
    for (name, _), curve in shown.groupby(["optimizer", "seed"], sort=False):
        ax.plot(curve["seconds"], _visible(comparison, curve["excess"]), linewidth=1.2, **_STYLES[name])
    # Early steps can overshoot by many decades, which would flatten everything else.
    top = curves.loc[curves["step"] == 0, "excess"].max()
    ax.set(xscale="log", xlabel="seconds", title="" if ours.all() else f"Training at width {width}")
    _finish_excess(comparison, ax)
    if comparison.optimum.tol < top < np.inf:
        ax.set_ylim(comparison.optimum.tol / 2, 10 * top)
    return ax


def plot_width(comparison: "Comparison", ax: Axes | None) -> Axes:
    ax, runs = _axes(ax), comparison.runs
    rivals = runs[runs["optimizer"] != "convex"]
    for name, group in rivals.groupby("optimizer", sort=False):
        medians = group.groupby("width")["excess"].median()
        ax.plot(medians.index, _visible(comparison, medians), **_STYLES[name])
        ax.plot(group["width"], _visible(comparison, group["excess"]), "o", alpha=0.5, **_STYLES[name])
    if width := comparison.optimum.network.width:
        ax.axvline(width, color="black", linestyle=":", label="width of the convex fit")
    diverged = f" ({count} diverged)" if (count := rivals["diverged"].sum()) else ""
    ax.set(xscale="log", xlabel="width", title=f"Where training ends{diverged}")
    widths = sorted(set(rivals["width"]))
    ax.set_xticks(widths, map(str, widths))
    ax.set_xticks([], minor=True)
    _finish_excess(comparison, ax)
    return ax


def plot_functions(comparison: "Comparison", ax: Axes | None, feature: int) -> Axes:
    problem, runs = comparison.optimum.problem, comparison.runs
    d = problem.X.shape[1]
    check_choice(feature, "feature", range(d))
    ax, x = _axes(ax), problem.X[:, feature]
    line = np.tile(problem.weights @ problem.X, (1000, 1))
    line[:, feature] = np.linspace(x.min(), x.max(), len(line))
    logistic = problem.settings.loss == "logistic"
    if d == 1 and not logistic:
        ax.scatter(x, problem.y, s=12, color="0.7", linewidths=0, label="data")
    for name, group in runs[~runs["diverged"]].groupby("optimizer", sort=False):
        best = group.loc[group["objective"].idxmin()]
        values = comparison.networks[best["optimizer"], best["width"], best["seed"]].predict(line)
        ax.plot(line[:, feature], values, linestyle="--" if name == "convex" else "-", **_STYLES[name])
    ax.set_xlabel("x" if d == 1 else f"x{feature + 1}, with the other features at their means")
    ax.set(ylabel="log odds" if logistic else "prediction", title="The best network of each")
    _legend(ax)
    return ax


def plot_all(comparison: "Comparison") -> Figure:
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
    plot_time(comparison, left)
    plot_width(comparison, middle)
    plot_functions(comparison, right, 0)
    return figure


def _visible(comparison: "Comparison", excess: Any) -> Any:
    """A log axis has no zero, and below the tolerance there is nothing to tell apart."""
    return np.maximum(excess, comparison.optimum.tol)


def _finish_excess(comparison: "Comparison", ax: Axes) -> None:
    optimum = comparison.optimum
    over = "the optimum" if optimum.certified else f"the best found (gap {optimum.gap:.1e})"
    ax.set_ylabel(f"relative excess over {over}")
    ax.update_datalim([(1, 1)], updatex=False)  # every run may have diverged, and the axis needs a value
    ax.set_yscale("log")
    _legend(ax)


def _legend(ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if once := dict(zip(labels, handles, strict=True)):
        ax.legend(once.values(), once.keys())
