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
from ..core.validation import Floats, as_floats, as_matrix
from ..fitting.result import Fit
from ..models.columns import targets_by_name
from ..models.levels import match_levels
from ..models.model import Model, ModelSet, as_model
from .naming import Output, checked_rows, choose_output, named_columns, outputs_of
from .selection import Selection

_GRID = 200
_LOG_RANGE = 30  # held-out errors that span more than this factor get a log axis
_DOTS: dict[str, Any] = {"s": 16, "alpha": 0.7, "linewidths": 0}


def plot_fit(fitted: Any, X: Any, y: ArrayLike, ax: Axes | None = None, *, output: Any = None) -> Axes:
    """Draw a `Fit`, `Model` or fitted estimator over data in the user's units.

    One feature gives the curve with its knots; two give the surface with its creases, and a classifier's
    decision boundary; more give fitted against observed values. Among several targets or classes, `output`
    names the one to draw so. Without it, all targets are drawn against their observed values, and classes as
    regions of the plane or as a confusion matrix.
    """
    whole = as_model(fitted)
    outputs, rows = outputs_of(whole), checked_rows(whole.models[0], X)
    shown = outputs if output is None else [choose_output(whole, output)]
    observed = _observed(whole, y, len(rows))[:, list(map(outputs.index, shown))]
    names = [name for column in named_columns(shown[0].model) for name in column.feature_names]
    ax, classifies = axes_or_new(ax), shown[0].model.settings.classifies
    if len(shown) > 1 and classifies:
        _draw_classes(ax, whole, rows, observed.argmax(axis=1), names)
    elif len(names) > 2 and classifies:
        _draw_histograms(ax, shown[0], rows, observed[:, 0])
    elif len(names) > 2 or len(shown) > 1:
        _draw_against_observed(ax, shown, rows, observed)
    else:
        draw = _draw_curve if len(names) == 1 else _draw_surface
        draw(ax, shown[0], rows, _on_response_scale(shown[0], observed[:, 0]))
        label_axes(ax, *[*names, _response_name(shown[0])][:2])
    models = {each.model for each in shown}
    width, gap = sum(model.network.width for model in models), max(model.gap for model in models)
    proof = "certified optimal" if all(model.certified for model in models) else f"gap {gap:.1e}"
    ax.set_title(f"{width} neuron{'s' * (width != 1)}, {proof}")
    return ax


def plot_path(
    path: Sequence[Fit] | Selection, selection: Selection | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the training loss and width of `fit_path`'s fits, a `Selection`'s held-out error, or both.

    The two losses share an axis, so fit the path to y in the units that were cross-validated.
    """
    if isinstance(path, Selection):
        return plot_path([], path, ax)
    if not isinstance(path, Sequence) or not all(isinstance(fit, Fit) and fit.lam for fit in path):
        raise TypeError("path must be the fits of fit_path, or one network's Selection")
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
    ax.set(xscale="log", xlabel="λ", ylabel=LOSSES[loss].title)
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
        raise TypeError(
            f"fitted must be a Fit, or an estimator with one network, not {type(fit).__name__}; "
            "with several networks, pass each of result_"
        )
    ax = axes_or_new(ax)
    seconds = [step.seconds for step in fit.history]
    style: dict[str, Any] = {"where": "post", "marker": "o", "markevery": [-1], "markersize": 4}
    ax.step(seconds, [step.objective for step in fit.history], label="objective", **style)
    ax.step(seconds, [step.lower_bound for step in fit.history], label="proven bound", **style)
    ax.set(xscale="log", xlabel="seconds", ylabel="objective", title=f"final gap {fit.gap:.1e}")
    ax.set_ylim(bottom=0)
    ax.legend()
    return ax


def _draw_curve(ax: Axes, output: Output, rows: Floats, observed: Floats) -> None:
    network, x = in_user_units(output), rows[:, 0]
    low, high = _span(x, margin=1e-9)  # an extrapolated end could dwarf the data
    bends = network.hidden[:, 0] != 0
    knots = -network.bias[bends] / network.hidden[bends, 0]
    knots = knots[(low <= knots) & (knots <= high)]
    grid = np.union1d(np.linspace(low, high, 2 * _GRID), knots)
    weight = min(1.0, 7 / np.sqrt(len(knots) + 1))  # many knots must not hide the curve
    ax.scatter(x, observed, color="0.45", label="data", **_DOTS)
    heights = _response(output, grid)
    ax.plot(grid, heights, color="C0", linewidth=2 * weight, label="fit")
    ax.plot(knots, heights[grid.searchsorted(knots)], "o", color="C3", markersize=5 * weight, label="knots")
    ax.legend()


def _draw_surface(ax: Axes, output: Output, rows: Floats, observed: Floats) -> None:
    classifies = output.model.settings.classifies
    box, points = _plane(rows)
    heights = _response(output, points).reshape(_GRID, _GRID)
    low, high = _on_response_scale(output, np.array([0, 1])) if classifies else _span(observed, 1e-9)
    colours: dict[str, Any] = {"cmap": "coolwarm" if classifies else "viridis", "norm": Normalize(low, high)}
    image, _ = _draw_plane(ax, box, heights, rows, observed, colours)
    ax.figure.colorbar(image, ax=ax).set_label(_response_name(output), parse_math=False)
    ax.add_collection(_creases(in_user_units(output), box), autolim=False)
    if classifies and heights.min() < (even := (low + high) / 2) < heights.max():
        ax.contour(*points.T.reshape(2, _GRID, _GRID), heights, [even], colors="black", linewidths=1.5)


def _draw_classes(
    ax: Axes, model: Model | ModelSet, rows: Floats, seen: np.ndarray, names: list[str]
) -> None:
    """Where each class wins, for two features; otherwise how many rows of each class are given to each."""
    classes = [output.name for output in outputs_of(model)]
    c = len(classes)
    if len(names) == 2:
        box, points = _plane(rows)
        winners = model.predict(points).argmax(axis=1).reshape(_GRID, _GRID)
        colours: dict[str, Any] = {"cmap": plt.get_cmap("rainbow", c), "norm": Normalize(-0.5, c - 0.5)}
        image, dots = _draw_plane(ax, box, winners, rows, seen, colours)
        image.set_alpha(0.3)
        ax.figure.colorbar(dots, ax=ax).ax.set_yticks(range(c), classes, parse_math=False)
        return label_axes(ax, *names)
    counts = np.bincount(seen * c + model.predict(rows).argmax(axis=1), minlength=c * c).reshape(c, c)
    ax.figure.colorbar(ax.imshow(counts, cmap="Blues"), ax=ax, label="rows")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(range(c), classes, parse_math=False)
    return label_axes(ax, "fitted class", "observed class")


def _draw_plane(ax: Axes, box: Floats, heights: Any, rows: Floats, values: Any, colours: Any) -> Any:
    """The image of the grid's `heights`, and over it the dots of the rows' `values`, in the same colours."""
    size = min(30, 8000 / len(rows))  # many rows must not hide the surface
    (left, right, bottom, top), (x, y) = box.flat, rows.T
    image = ax.imshow(heights, extent=(left, right, bottom, top), origin="lower", aspect="auto", **colours)
    ax.set(xlim=box[0], ylim=box[1])
    return image, ax.scatter(x, y, size, values, edgecolors="k", linewidths=size / 50, zorder=1.5, **colours)


def _draw_histograms(ax: Axes, output: Output, rows: Floats, observed: Floats) -> None:
    values = _response(output, rows)
    ends = _on_response_scale(output, np.array([0, 1]))
    edges = np.histogram_bin_edges(np.append(values, ends), 20).tolist()
    for side, colour in enumerate(("C0", "C3")):
        ax.hist(values[observed == side], edges, color=colour, alpha=0.6)
    classes = output.model.classes or ()
    other = classes[0] if len(classes) == 2 and str(classes[1]) == output.name else f"not {output.name}"
    _legend(ax, ax.containers[-2:], [f"observed {other}", f"observed {output.name}"])
    label_axes(ax, f"fitted {_response_name(output)}", "rows")


def _draw_against_observed(ax: Axes, outputs: list[Output], rows: Floats, observed: Floats) -> None:
    for each, y in zip(outputs, observed.T, strict=True):
        centre, unit = (y.mean(), y.std() or 1) if len(outputs) > 1 else (0, 1)
        across, up = (np.array([y, _response(each, rows)]) - centre) / unit
        ax.scatter(across, up, **_DOTS)
    ax.axline((across[0], across[0]), slope=1, color="0.3", linewidth=1)
    if len(outputs) > 1:
        _legend(ax, ax.collections[-len(outputs) :], [each.name for each in outputs])
    name = outputs[0].name if len(outputs) == 1 else "value, standardised"
    label_axes(ax, f"observed {name}", f"fitted {name}")


def _plane(rows: Floats) -> tuple[Floats, Floats]:
    """A box around two features, and a grid of points in it."""
    box = np.array([_span(column, margin=0.04) for column in rows.T])
    return box, np.stack(np.meshgrid(*np.linspace(box[:, 0], box[:, 1], _GRID).T), axis=-1).reshape(-1, 2)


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


def in_user_units(output: Output) -> Network:
    """The network of this output alone."""
    model, c = output.model, output.model.network.n_outputs
    network = model.units.fold(model.network)
    outgoing, intercept, linear = (
        np.reshape(part, (-1, c))[:, output.k] for part in (network.output, network.intercept, network.linear)
    )
    return Network(network.hidden, network.bias, outgoing, intercept, linear)


def _observed(model: Model | ModelSet, y: Any, n: int) -> Floats:
    """A column for each output: its target, or 1 in the rows of its class and 0 in the others."""
    outputs = outputs_of(model)
    c = len(outputs)
    if not outputs[0].model.settings.classifies:
        values = as_matrix(targets_by_name(y, model.targets), "y")
    else:
        labels = np.ravel(y if model.classes else as_floats(y, "y"))
        classes = model.classes or (range(c) if c > 1 else (0 if 0 in labels else -1, 1))
        positions = match_levels(labels.tolist(), classes)
        values = (positions[:, None] == np.arange(len(classes))[-c:]).astype(float)
        if (positions < 0).any() and (c > 1 or not values.any()):  # one class may stand against any others
            known = ", ".join(map(repr, classes[-c:]))
            raise ValueError(f"y does not match the model's classes, {known}; pass the labels as fitted")
    if values.shape != (n, c):
        raise ValueError(f"y must have one row per row of X ({n}) for {c} output(s), not shape {np.shape(y)}")
    return values


def _is_probability(output: Output) -> bool:
    return LOSSES[output.model.settings.loss].probabilistic


def _on_response_scale(output: Output, observed: np.ndarray) -> Floats:
    """A classifier without probabilities is drawn by its score, which aims at ±1."""
    return 2 * observed - 1 if output.model.settings.classifies and not _is_probability(output) else observed


def _response(output: Output, rows: Floats) -> Floats:
    values = output.model.predict_proba(rows) if _is_probability(output) else output.model.predict(rows)
    return values.reshape(len(rows), -1)[:, output.k - output.model.network.n_outputs]


def _response_name(output: Output) -> str:
    event = f"{output.model.target or 'y'} = {output.name}"
    return f"P({event})" if _is_probability(output) else score_name(output)


def score_name(output: Output) -> str:
    """What the network's output measures."""
    model = output.model
    if not model.settings.classifies:
        return output.name
    kind = "log-odds" if _is_probability(output) and model.network.n_outputs == 1 else "score"
    return f"{kind} of {model.target or 'y'} = {output.name}"


def _legend(ax: Axes, drawn: Any, names: list[str]) -> None:
    plt.setp(ax.legend(drawn, names).get_texts(), parse_math=False)


def axes_or_new(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def label_axes(ax: Axes, across: str, up: str) -> None:
    """Names are the user's text: a dollar sign in one is not mathematics."""
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
