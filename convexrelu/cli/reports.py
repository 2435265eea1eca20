"""The parts that reports share, each as lines to read and as fields of JSON."""

from dataclasses import asdict
from typing import Any

from ..core.problem import Settings
from ..fitting.result import Fit
from ..models.scaling import Scaling
from .console import Rows
from .tables.dataset import Dataset
from .tables.encoding import quoted

_MOST_NAMES = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def data_rows(name: str, data: Dataset, scaling: Scaling | None) -> Rows:
    n, d = data.X.shape
    names = [column.name for column in data.columns]
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    classes = "" if data.classes is None else f" ({data.classes[1]!r} against {data.classes[0]!r})"
    return [
        ("table", f"{name}: {counted(n, 'row')}, {counted(d, 'feature')}"),
        *(("", note) for note in data.notes),
        ("target", f"{data.target}{classes}"),
        ("features", ", ".join(names[:_MOST_NAMES]) + more),
        *(
            (
                "encoding",
                f"{column.name} is one-hot, with {counted(len(levels), 'level')}: {quoted(levels, 6)}",
            )
            for column in data.columns
            if (levels := column.levels)
        ),
        *([("weights", data.weights)] if data.weights else []),
        *_scaling_rows(scaling, classify=data.classes is not None),
    ]


def _scaling_rows(scaling: Scaling | None, *, classify: bool) -> Rows:
    if scaling is None:
        return [("scaling", "none: the numbers are used as they are")]
    target = "" if classify else f"; target = {scaling.target_center:.6g} + {scaling.target_scale:.6g} * f"
    return [
        ("scaling", f"features standardised and shrunk into the unit ball{target}"),
        ("", "lam, objective and bound refer to that scaled problem"),
    ]


def data_fields(data: Dataset, scaling: Scaling | None) -> dict[str, Any]:
    return {
        "n_samples": data.X.shape[0],
        "n_features": data.X.shape[1],
        "target": data.target,
        "features": [column.name for column in data.columns],
        "levels": {column.name: column.levels for column in data.columns if column.levels},
        "classes": data.classes,
        "weights": data.weights,
        "notes": data.notes,
        "scaling": scaling and asdict(scaling),
    }


def problem_row(settings: Settings) -> tuple[str, str]:
    if settings.kind == "penalised":
        goal = f"{settings.loss} loss with weight decay, lam = {settings.lam:.6g}"
    elif settings.kind == "constrained":
        goal = f"least squared error with path norm at most {settings.max_norm:.6g}"
    else:
        goal = "least path norm that meets every row"
    terms = {
        f"{settings.intercept} intercept": settings.intercept,
        "free linear term": settings.skip,
        "free hidden biases": settings.free_biases,
    }
    return "problem", "; ".join([goal, *(term for term, present in terms.items() if present)])


def proof_rows(fit: Fit) -> Rows:
    verdict = (
        f"yes: the global optimum, to within {fit.tol:g}"
        if fit.certified
        else f"no: the gap is above {fit.tol:g}"
    )
    return [
        (
            "network",
            f"{counted(fit.network.width, 'neuron')}, path norm {fit.problem.path_norm(fit.network):.6g}",
        ),
        ("objective", f"{fit.objective:.9g}"),
        ("lower bound", f"{fit.lower_bound:.9g} (proven, for networks of every width)"),
        ("gap", f"{fit.gap:.2g}"),
        ("certified", verdict),
        ("status", fit.status.value),
    ]


def proof_fields(fit: Fit) -> dict[str, Any]:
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
