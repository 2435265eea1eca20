"""What each column, and each pair of columns, does to a prediction.

A column's curve is its partial dependence: the mean prediction when every row is given one value of it.
If no neuron uses more than two columns, what the curves leave is one surface for each pair, with mean zero
along both of its axes. The model is then its mean plus its curves and surfaces (a functional ANOVA, for
independent columns). The neurons alone would not give this: a surface can hide a curve.
"""

import math
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.network import Network
from ..core.validation import Floats, as_count
from ..models.columns import Column
from ..models.model import as_model
from .naming import checked_rows, choose_output, feature_slices, named_columns
from .plots import in_user_units, label_axes, score_name

_GRID = 128
_SAMPLE = 300  # rows that partial dependence averages over, and that a panel shows
_NEGLIGIBLE = 1e-6  # of the largest effect
_ACROSS = 3
_FEW = 6  # a column with no more whole numbers has a tick at each


class _Grid(NamedTuple):
    """The values at which one column is drawn."""

    column: Column
    features: slice
    ticks: Floats  # on the axis: the values themselves, or the numbers of the levels
    values: Floats  # the column's features at each tick
    of_row: np.ndarray  # each row's nearest tick
    shares: Floats  # of the rows, at each tick

    @classmethod
    def over(cls, column: Column, features: slice, rows: Floats) -> _Grid:
        if column.levels:
            ticks, x = (
                np.arange(len(column.levels), dtype=float),
                rows[:, features].argmax(axis=1).astype(float),
            )
        elif len(ticks := np.unique(x := rows[:, features.start])) > _GRID:
            steps = np.linspace(0, 1, _GRID // 2)
            ticks = np.union1d(np.quantile(x, steps), np.linspace(ticks[0], ticks[-1], len(steps)))
        of_row = np.searchsorted((ticks[1:] + ticks[:-1]) / 2, x)
        values = np.eye(len(ticks)) if column.levels else ticks[:, None]
        shares = np.bincount(of_row, minlength=len(ticks)) / len(x)
        return cls(column, features, ticks, values, of_row, shares)

    def inputs(self, network: Network, neurons: np.ndarray) -> Floats:
        """What the column adds to these neurons' inputs, at each tick."""
        return self.values @ network.hidden[neurons, self.features].T


def plot_effects(fitted: Any, X: Any, *, output: Any = None, max_panels: int = 12) -> Figure:
    """Draw the largest effects of a `Fit`, `Model` or fitted estimator over the rows X.

    With `max_inputs` of 1 or 2, these are the curves and surfaces whose sum is the model. Otherwise they are
    each column's partial dependence. Among several targets or classes, `output` names the one to draw.
    """
    chosen = choose_output(as_model(fitted), output)
    rows, columns = checked_rows(chosen.model, X), named_columns(chosen.model)
    grids = [_Grid.over(*pair, rows) for pair in zip(columns, feature_slices(columns), strict=True)]
    sample = np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]
    is_sparse = (chosen.model.settings.max_inputs or math.inf) <= 2
    effects = _effects(in_user_units(chosen), grids, rows[sample], is_sparse)
    sizes = {used: effects[used][tuple(grids[j].of_row for j in used)].std() for used in effects}
    least = _NEGLIGIBLE * max(sizes.values())
    ranked = sorted((used for used in sizes if sizes[used] >= least), key=lambda used: -sizes[used])
    shown = ranked[: as_count(max_panels, "max_panels")]

    across, down = min(len(shown), _ACROSS), math.ceil(len(shown) / _ACROSS)
    figure = plt.figure(figsize=(0.6 + 3.6 * max(across, 1.5), 0.6 + 2.8 * down), layout="constrained")
    curves: list[Axes] = []
    for place, used in enumerate(shown, 1):
        ax = figure.add_subplot(down, across, place, sharey=curves[0] if curves and len(used) == 1 else None)
        if len(used) == 1:
            curves.append(ax)
            _draw_curve(ax, grids[used[0]], effects[used], sample)
        else:
            _draw_surface(ax, grids[used[0]], grids[used[1]], effects[used], sample)
        ax.set_title(f"standard deviation {sizes[used]:.3g}", fontsize="medium")
    kind = "Effects on" if is_sparse else "Partial dependence of"
    note = f"\nthe largest {len(shown)} of {len(ranked)}" * (shown != ranked)
    figure.suptitle(f"{kind} {score_name(chosen)}{note}", parse_math=False)
    return figure


def _effects(
    network: Network, grids: list[_Grid], sample: Floats, is_sparse: bool
) -> dict[tuple[int, ...], Floats]:
    """Each column's curve on its grid, and for a sparse network, the surface of each pair that it uses."""
    uses = np.column_stack([network.hidden[:, grid.features].any(axis=1) for grid in grids])
    in_pair = is_sparse & (uses.sum(axis=1) == 2)
    effects: dict[tuple[int, ...], Floats] = {}
    for j, grid in enumerate(grids):
        own, others = uses[:, j] & ~in_pair, sample.copy()
        others[:, grid.features] = 0
        rest = others @ network.hidden[own].T + network.bias[own]
        effects[j,] = _table(grid.inputs(network, own), rest, network.output[own]).mean(axis=1)
        effects[j,] += grid.values @ network.linear[grid.features]
    for j, k in sorted({tuple(np.flatnonzero(used).tolist()) for used in uses[in_pair]}):
        own, first, second = uses[:, j] & uses[:, k], grids[j], grids[k]
        rest = second.inputs(network, own) + network.bias[own]
        table = _table(first.inputs(network, own), rest, network.output[own])
        along_first, along_second = table @ second.shares, first.shares @ table
        effects[j,] += along_first
        effects[k,] += along_second
        effects[j, k] = table - along_first[:, None] - along_second + first.shares @ along_first
    for j, grid in enumerate(grids):
        effects[j,] -= grid.shares @ effects[j,]
    return effects


def _table(first: Floats, second: Floats, output: Floats) -> Floats:
    """The neurons' sum, for every pairing of a row of `first` with a row of `second` as their inputs."""
    return np.array([np.maximum(inputs + second, 0) @ output for inputs in first])


def _draw_curve(ax: Axes, grid: _Grid, heights: Floats, sample: np.ndarray) -> None:
    ax.axhline(0, color="0.8", linewidth=1, zorder=0)
    if grid.column.levels:
        ax.bar(grid.ticks, heights)
    else:
        ax.plot(grid.ticks, heights)
        rug = grid.ticks[grid.of_row[sample]]
        ax.vlines(rug, 0, 0.04, color="0.3", alpha=0.2, linewidth=1, transform=ax.get_xaxis_transform())
    _name_axes(ax, grid, None)


def _draw_surface(ax: Axes, across: _Grid, up: _Grid, heights: Floats, sample: np.ndarray) -> None:
    limit = np.abs(heights[across.of_row, up.of_row]).max()  # where there are no rows, it may be far larger
    image = ax.pcolormesh(across.ticks, up.ticks, heights.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(image, ax=ax)
    ax.scatter(across.ticks[across.of_row[sample]], up.ticks[up.of_row[sample]], 2, "0.2", linewidths=0)
    _name_axes(ax, across, up)


def _name_axes(ax: Axes, across: _Grid, up: _Grid | None) -> None:
    label_axes(ax, across.column.name, up.column.name if up else "effect")
    for axis, grid in ((ax.xaxis, across), (ax.yaxis, up)):
        if grid and (grid.column.levels or (len(grid.ticks) <= _FEW and not (grid.ticks % 1).any())):
            labels = grid.column.levels or [f"{x:.0f}" for x in grid.ticks]
            axis.set_ticks(grid.ticks, labels, parse_math=False)
    if len("".join(across.column.levels or ())) > 24:
        plt.setp(ax.get_xticklabels(), rotation=45, ha="right")
