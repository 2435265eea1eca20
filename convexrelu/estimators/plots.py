"""Pictures of fits, paths and progress. Each draws on `ax`, or a new figure, and returns the axes."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from ..core.losses import LOSSES
from ..core.network import Network
from ..core.validation import Floats, as_vector
from ..fitting.result import Fit
from ..models.levels import match_levels
from ..models.model import Model
from .selection import Selection

_GRID = 200
_LOG_RANGE = 30  # held-out errors that span more than this factor get a log axis
_DOTS: dict[str, Any] = {"s": 16, "alpha": 0.7, "linewidths": 0}


def plot_fit(fitted: Any, X: Any, y: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw a `Fit`, `Model` or fitted estimator over data in the user's units.

    One feature gives the curve with its knots; two give the surface with its creases, and a classifier's
    decision boundary; more give fitted against observed values.
    """
    if hasattr(fitted, "to_model"):
        fitted = fitted.to_model()
    model = Model.from_fit(fitted) if isinstance(fitted, Fit) else fitted
    if not isinstance(model, Model):
        raise TypeError(f"fitted must be a Fit, a Model or a fitted estimator, not {type(fitted).__name__}")
    rows = model.features(X)
    values = _response(model, rows)
    observed = as_vector(_is_second_class(model, y) if model.settings.classifies else y, "y", len(rows))
    d = rows.shape[1]
    names = model.feature_names or (["x"] if d == 1 else [f"x{k + 1}" for k in range(d)])
    ax = axes_or_new(ax)
    if d == 1:
        _draw_curve(ax, model, rows[:, 0], observed)
        _label(ax, names[0], _response_name(model))
    elif d == 2:
        _draw_surface(ax, model, rows, observed)
        _label(ax, *names)
    elif model.settings.classifies:
        _draw_probabilities(ax, model, values, observed)
    else:
        ax.scatter(observed, values, **_DOTS)
        ax.axline((observed[0], observed[0]), slope=1, color="0.3", linewidth=1)
        _label(ax, f"observed {_response_name(model)}", f"fitted {_response_name(model)}")
    proof = "certified optimal" if model.certified else f"gap {model.gap:.1e}"
    ax.set_title(f"{model.network.width} neuron{'s' * (model.network.width != 1)}, {proof}")
    return ax


def plot_path(
    path: Sequence[Fit] | Selection, selection: Selection | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the training loss and width of `fit_path`'s fits, a `Selection`'s held-out error, or both.

    The two losses share an axis, so fit the path to y in the units that were cross-validated.
    """
    if isinstance(path, Selection):
        return plot_path([], path, ax)
    if not path and selection is None:
        raise ValueError("path holds no fits")
    ax = axes_or_new(ax)
    lines = []
    if path:
        lams = [fit.problem.lam for fit in path]
        losses = [fit.problem.data_loss(fit.network) for fit in path]
        lines += ax.plot(lams, losses, ".-", color="C1", label="training")
        twin = ax.twinx()
        lines += twin.plot(lams, [fit.network.width for fit in path], ":", color="0.4", label="width")
        twin.set_ylabel("neurons")
        twin.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if selection is not None:
        lams, errors, spread = selection.lams.tolist(), selection.errors, selection.standard_errors
        ax.fill_between(lams, errors - spread, errors + spread, color="C0", alpha=0.2, linewidth=0)
        lines += ax.plot(lams, errors, "o-", color="C0", markersize=4, label="held out ± standard error")
        lines.append(ax.axvline(selection.lam, color="C3", linestyle="--", label=f"λ = {selection.lam:.3g}"))
    loss = path[0].problem.settings.loss if selection is None else selection.loss
    ax.set(xscale="log", xlabel="λ", ylabel="log loss" if LOSSES[loss].classifies else "mean squared error")
    if selection is not None and 0 < _LOG_RANGE * selection.held_out_error < selection.errors.max():
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    ax.legend(handles=lines, loc="upper center")
    return ax


def plot_history(fitted: Any, ax: Axes | None = None) -> Axes:
    """Draw the objective and the proven bound of a `Fit` or fitted estimator against time."""
    fit = getattr(fitted, "result_", fitted)
    if not isinstance(fit, Fit):
        raise TypeError(f"fitted must be a Fit or an estimator with one network, not {type(fit).__name__}")
    ax = axes_or_new(ax)
    seconds = [step.seconds for step in fit.history]
    style: dict[str, Any] = {"where": "post", "marker": "o", "markevery": [-1], "markersize": 4}
    ax.step(seconds, [step.objective for step in fit.history], label="objective", **style)
    ax.step(seconds, [step.lower_bound for step in fit.history], label="proven bound", **style)
    ax.set(xscale="log", xlabel="seconds", ylabel="objective", title=f"final gap {fit.gap:.1e}")
    ax.set_ylim(bottom=0)
    ax.legend()
    return ax


def _draw_curve(ax: Axes, model: Model, x: Floats, observed: Floats) -> None:
    network = _in_user_units(model)
    low, high = _span(x, margin=1e-9)  # an extrapolated end could dwarf the data
    bends = network.hidden[:, 0] != 0
    knots = -network.bias[bends] / network.hidden[bends, 0]
    knots = knots[(low <= knots) & (knots <= high)]
    grid = np.union1d(np.linspace(low, high, 2 * _GRID), knots)
    weight = min(1.0, 7 / np.sqrt(len(knots) + 1))  # many knots must not hide the curve
    ax.scatter(x, observed, color="0.45", label="data", **_DOTS)
    ax.plot(grid, _response(model, grid), color="C0", linewidth=2 * weight, label="fit")
    ax.plot(knots, _response(model, knots), "o", color="C3", markersize=5 * weight, label="knots")
    ax.legend()


def _draw_surface(ax: Axes, model: Model, rows: Floats, observed: Floats) -> None:
    box = np.array([_span(column, margin=0.04) for column in rows.T])
    across, up = np.meshgrid(*(np.linspace(low, high, _GRID) for low, high in box))
    heights = _response(model, np.column_stack((across.ravel(), up.ravel()))).reshape(across.shape)
    colours: dict[str, Any] = {
        "cmap": "coolwarm" if model.settings.classifies else "viridis",
        "norm": Normalize(0, 1) if model.settings.classifies else Normalize(observed.min(), observed.max()),
    }
    image = ax.imshow(heights, extent=tuple(box.ravel()), origin="lower", aspect="auto", **colours)
    ax.figure.colorbar(image, ax=ax).set_label(_response_name(model), parse_math=False)
    ax.add_collection(_creases(_in_user_units(model), box), autolim=False)
    if model.settings.classifies and heights.min() < 0.5 < heights.max():
        ax.contour(across, up, heights, [0.5], colors="black", linewidths=1.5)
    size = min(30, 8000 / len(rows))  # many rows must not hide the surface
    ax.scatter(
        rows[:, 0], rows[:, 1], c=observed, s=size, edgecolors="black", linewidths=size / 50, **colours
    )
    ax.set(xlim=box[0], ylim=box[1])


def _draw_probabilities(ax: Axes, model: Model, probabilities: Floats, observed: Floats) -> None:
    for side, colour in enumerate(("C0", "C3")):
        ax.hist(probabilities[observed == side], np.linspace(0, 1, 21).tolist(), color=colour, alpha=0.6)
    legend = ax.legend(ax.containers[-2:], [f"observed {label}" for label in _classes(model)])
    plt.setp(legend.get_texts(), parse_math=False)
    _label(ax, f"fitted {_response_name(model)}", "rows")


def _creases(network: Network, box: Floats) -> LineCollection:
    """The creases that cross the box; the more a neuron bends the surface, the bolder its line."""
    centre, half = box.mean(axis=1), np.ptp(box, axis=1) / 2
    normals, offsets = network.hidden * half, network.hidden @ centre + network.bias  # the box is now ±1
    meets = np.abs(offsets) < np.abs(normals).sum(axis=1)
    lengths = np.linalg.norm(normals[meets], axis=1, keepdims=True)
    units = normals[meets] / lengths
    nearest, along = -offsets[meets, None] / lengths * units, 2 * units[:, ::-1] * [1, -1]
    segments = centre + half * np.stack((nearest - along, nearest + along), axis=1)
    bends = lengths[:, 0] * np.abs(network.output[meets])
    widths = 0.15 + 1.3 * bends / bends.max(initial=0.0)
    return LineCollection(list(segments), colors="white", linewidths=widths.tolist(), alpha=0.7, zorder=1)


def _span(values: Floats, margin: float) -> tuple[float, float]:
    margin *= np.ptp(values) or abs(values[0]) or 1.0
    return values.min() - margin, values.max() + margin


def _in_user_units(model: Model) -> Network:
    return model.network if model.scaling is None else model.scaling.fold(model.network)


def _classes(model: Model) -> Sequence[Any]:
    return model.classes or ("negative", "positive")


def _is_second_class(model: Model, y: ArrayLike) -> np.ndarray:
    found = match_levels(np.ravel(y), model.classes) == 1 if model.classes else np.asarray(y) == 1
    if not found.any():
        raise ValueError(
            f"y never holds the class {_classes(model)[1]!r}; pass the labels as they were fitted"
        )
    return found


def _response(model: Model, rows: Floats) -> Floats:
    return model.predict_proba(rows)[:, 1] if model.settings.classifies else model.predict(rows)


def _response_name(model: Model) -> str:
    name = model.target or "y"
    return f"P({name} = {_classes(model)[1]})" if model.settings.classifies else name


def axes_or_new(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _label(ax: Axes, across: str, up: str) -> None:
    """Names are the user's text: a dollar sign in one is not mathematics."""
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
