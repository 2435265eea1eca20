"""The parts that reports share, each as lines to read and as fields of JSON."""

from dataclasses import asdict

import numpy as np

from ..core.problem import Settings
from ..core.wording import describe_goal, describe_terms
from ..fitting.result import Fit
from ..models.scaling import Scaling
from .console import Fields, Rows, listed, quoted
from .tables.dataset import Dataset

_MOST_NAMES = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def data_rows(data: Dataset) -> Rows:
    n, d = data.X.shape
    target = ", ".join(data.target) if isinstance(data.target, tuple) else str(data.target)
    if classes := data.classes:
        target += f" ({quoted(classes) if classes[2:] else f'{classes[1]!r} against {classes[0]!r}'})"
    encodings = [
        f"{column.name} is one-hot, with {counted(len(levels), 'level')}: {quoted(levels, 6)}"
        for column in data.columns
        if (levels := column.levels)
    ]
    return [
        ("table", f"{data.name}: {counted(n, 'row')}, {counted(d, 'feature')}"),
        *(("", note) for note in data.notes),
        ("target", target),
        ("features", listed([column.name for column in data.columns], _MOST_NAMES)),
        *(("encoding", encoding) for encoding in encodings),
        ("weights", _describe_weights(data)),
    ]


def _weight_fields(weights: np.ndarray) -> Fields:
    positive = weights[weights > 0].tolist() or [0.0]
    return {"positive_rows": np.count_nonzero(weights), "min": min(positive), "max": max(positive)}


def _describe_weights(data: Dataset) -> str:
    if data.sample_weight is None:
        return "none: every row counts equally"
    source = data.weights or "stored in the model file"
    form = "{}: {positive_rows:,} of {} count, with weights from {min:g} to {max:g}"
    return form.format(source, counted(len(data.sample_weight), "row"), **_weight_fields(data.sample_weight))


def scaling_rows(data: Dataset, scaling: Scaling | None, settings: Settings | None = None) -> Rows:
    """Give the `settings` that it was just made for. Nothing checks how a model file's scaling was made."""
    if scaling is None:
        return [("scaling", "none: the numbers are used as they are")]
    how = "standardised" if settings and settings.bias else "scaled without centring,"
    how = f"{how} and shrunk into the unit ball" if settings else "scaled as the model file says"
    pairs = zip(np.ravel(scaling.target_center), np.ravel(scaling.target_scale), strict=True)
    maps = [f"{center:.6g} + {scale:.6g} * f" for center, scale in pairs]
    target = "" if data.classes else f"; target{'s' * (len(maps) > 1)} = {listed(maps, _MOST_NAMES)}"
    ignored = np.compress(scaling.factor == 0, data.feature_names).tolist()
    return [
        ("scaling", f"features {how}{target}"),
        *([("", f"scaled to zero, and so ignored: {listed(ignored, _MOST_NAMES)}")] if ignored else []),
        ("", "lam, objective and bound refer to that scaled problem"),
    ]


def data_fields(data: Dataset, scaling: Scaling | None) -> Fields:
    return {
        "n_samples": data.X.shape[0],
        "n_features": data.X.shape[1],
        "target": data.target,
        "features": [column.name for column in data.columns],
        "levels": {column.name: column.levels for column in data.columns if column.levels},
        "classes": data.classes,
        "weights": data.weights,
        "sample_weight": None if data.sample_weight is None else _weight_fields(data.sample_weight),
        "notes": data.notes,
        "scaling": scaling and asdict(scaling),
    }


def problem_rows(settings: Settings) -> Rows:
    return [("problem", describe_goal(settings)), ("", describe_terms(settings))]


def truncation_rows(truncation: float | None) -> Rows:
    text = "predictions are clipped to +-{:g}; the objective and any held-out error are not"
    return [("truncation", text.format(truncation))] if truncation else []


def proof_rows(fit: Fit) -> Rows:
    settings, path_norm = fit.problem.settings, fit.problem.path_norm(fit.network)
    such, among = ("", "") if settings.bias and not settings.max_inputs else ("such ", " among them")
    optimal = f"yes: the global optimum{among}, to within {fit.tol:g}"
    return [
        ("network", f"{counted(fit.network.width, 'neuron')}, path norm {path_norm:.6g}"),
        ("objective", f"{fit.objective:.9g}"),
        ("lower bound", f"{fit.lower_bound:.9g} (proven, for {such}networks of every width)"),
        ("gap", f"{fit.gap:.2g}"),
        ("certified", optimal if fit.certified else f"no: the gap is above {fit.tol:g}"),
        ("status", fit.status.value),
    ]


def proof_fields(fit: Fit) -> Fields:
    return {
        "objective": fit.objective,
        "lower_bound": fit.lower_bound,
        "gap": fit.gap,
        "certified": fit.certified,
        "tol": fit.tol,
        "status": fit.status.value,
        "width": fit.network.width,
        "path_norm": fit.problem.path_norm(fit.network),
        **asdict(fit.problem.settings),
    }
