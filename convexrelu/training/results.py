"""What `compare` returns: its tables and its plots."""

from dataclasses import dataclass
from typing import Any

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

CONVEX = "convex"  # our own entry in the `optimizer` column

type Key = tuple[str, int, int]  # optimizer, width, seed

_STYLES: dict[Any, dict[str, Any]] = {
    "sgd": {"color": "C0", "label": "SGD"},
    "adam": {"color": "C1", "label": "Adam"},
    "lbfgs": {"color": "C2", "label": "L-BFGS"},
    CONVEX: {"color": "black", "label": "convex"},
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Every run of `compare`, and the optimum that they are measured against.

    Attributes
    ----------
    runs
        A row per run, and a last one, with optimizer "convex", for `optimum`. The true objective/F* − 1 lies
        between `excess` and `excess_high`, which agree to the tolerance when `optimum` is certified.
        `balanced_excess` is what is left after balancing the layers. A diverged run's objective is infinite.
    curves
        A row per measurement during each run: `step`, `seconds`, `objective` and `excess`.
    networks
        The final network of each (optimizer, width, seed) that did not diverge.
    """

    optimum: Fit
    runs: pd.DataFrame
    curves: pd.DataFrame
    networks: dict[Key, Network]

    def __repr__(self) -> str:
        return f"Comparison with {self.optimum!r}\n{self.summary().to_string(index=False)}"

    def summary(self) -> pd.DataFrame:
        """A row per optimizer and width: medians over the seeds, the least excess, and how many diverged."""
        shown = ["excess", "excess_high", "balanced_excess", "seconds", "test_error"]
        if self.optimum.certified:
            shown.remove("excess_high")
        medians = {name: (name, "median") for name in shown if name in self.runs}
        groups = self.runs.groupby(["optimizer", "width"], sort=False, as_index=False)
        return groups.agg(best_excess=("excess", "min"), **medians, diverged=("diverged", "sum"))

    def plot_time(self, ax: Axes | None = None) -> Axes:
        """Excess against time on log axes: the runs at the largest width, and our own curve."""
        ax, curves = axes_or_new(ax), self.curves
        ours = curves["optimizer"] == CONVEX
        width = curves.loc[~ours, "width"].max()
        shown = curves[(ours | (curves["width"] == width)) & (curves["seconds"] > 0)]
        for (name, _), curve in shown.groupby(["optimizer", "seed"], sort=False):
            ax.plot(curve["seconds"], self._visible(curve["excess"]), linewidth=1.2, **_STYLES[name])
        # Early steps can overshoot by many decades, which would flatten everything else.
        top = curves.loc[curves["step"] == 0, "excess"].max()
        ax.set(xscale="log", xlabel="seconds", title="" if ours.all() else f"Training at width {width}")
        self._finish_excess(ax)
        if self.optimum.tol < top < np.inf:
            ax.set_ylim(self.optimum.tol / 2, 10 * top)
        return ax

    def plot_width(self, ax: Axes | None = None) -> Axes:
        """Final excess against width: every seed, and a line through the medians."""
        ax, runs = axes_or_new(ax), self.runs
        rivals = runs[runs["optimizer"] != CONVEX]
        for name, group in rivals.groupby("optimizer", sort=False):
            medians = group.groupby("width")["excess"].median()
            ax.plot(medians.index, self._visible(medians), **_STYLES[name])
            ax.plot(group["width"], self._visible(group["excess"]), "o", alpha=0.5, **_STYLES[name])
        if width := self.optimum.network.width:
            ax.axvline(width, color="black", linestyle=":", label="width of the convex fit")
        diverged = f" ({count} diverged)" if (count := rivals["diverged"].sum()) else ""
        ax.set(xscale="log", xlabel="width", title=f"Where training ends{diverged}")
        widths = sorted(set(rivals["width"]))
        ax.set_xticks(widths, map(str, widths))
        ax.set_xticks([], minor=True)
        self._finish_excess(ax)
        return ax

    def plot_functions(self, ax: Axes | None = None, *, feature: int = 0, output: int = 0) -> Axes:
        """One output of each optimizer's best network, along `feature` with the others at their means."""
        problem, runs = self.optimum.problem, self.runs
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
            values = self.networks[best["optimizer"], best["width"], best["seed"]].predict(line)
            if problem.n_outputs > 1:  # logits mean nothing one by one, so a class shows its probability
                values = (softmax(values, axis=1) if classifies else values)[:, output]
            ax.plot(line[:, feature], values, linestyle="--" if name == CONVEX else "-", **_STYLES[name])
        ax.set_xlabel("x" if d == 1 else f"x{feature + 1}, with the other features at their means")
        label = "log odds" if problem.loss.probabilistic else "score" if classifies else "prediction"
        if problem.n_outputs > 1:
            label = f"probability of class {output}" if classifies else f"prediction of output {output}"
        ax.set(ylabel=label, title="The best network of each")
        _legend(ax)
        return ax

    def plot(self) -> Figure:
        """The three plots side by side."""
        figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
        self.plot_time(left)
        self.plot_width(middle)
        self.plot_functions(right)
        return figure

    def _visible(self, excess: Any) -> Any:
        """A log axis has no zero, and below the tolerance there is nothing to tell apart."""
        return np.maximum(excess, self.optimum.tol)

    def _finish_excess(self, ax: Axes) -> None:
        optimum = self.optimum
        over = "the optimum" if optimum.certified else f"the best found (gap {optimum.gap:.1e})"
        ax.set_ylabel(f"relative excess over {over}")
        ax.update_datalim([(1, 1)], updatex=False)  # every run may have diverged, and the axis needs a value
        ax.set_yscale("log")
        _legend(ax)


def _legend(ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    if once := dict(zip(labels, handles, strict=True)):
        ax.legend(once.values(), once.keys())
