"""``convexrelu fit``: scale a table, choose lam if need be, fit, and report."""

import math
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.losses import LOSSES
from ...core.recovery import Equivalence
from ...estimators.workflow import ScaledFit, fit_scaled
from ...models.model import Model
from ..console import Rows, citing_lines, print_json, print_report
from ..inputs import classifies, fit_keywords, given, read_data, table_name
from ..outputs import check_model_name, check_outputs, model_of, save_figure, save_model
from ..reports import counted, data_fields, data_rows, problem_rows, proof_fields, proof_rows, truncation_rows
from ..tables.dataset import Dataset

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ...estimators.selection import Selection


def run(args: Namespace) -> int:
    keywords = fit_keywords(args) | given(args, "lam", "max_norm", "interpolate", "scale")
    if args.truncate and classifies(args):
        raise ValueError(f"--truncate clips a regression's predictions; leave it out with --loss {args.loss}")
    if args.n_patterns and args.method != "sample":
        raise ValueError("--n-patterns needs --method sample")
    check_outputs(args)
    check_model_name(args.out, scaled=args.scale)
    data = read_data(args)

    with citing_lines(data.lines):
        result = fit_scaled(data.X, data.y, sample_weight=data.sample_weight, **keywords)
    model = model_of(result.fit, data, result.scaling if args.scale else None, args.truncate)
    try:
        if args.out:
            save_model(model, args.out)
    finally:  # a full disk must not cost the result too
        if args.json:
            print_json(_fields(data, model, result))
        else:
            _print_report(table_name(args), data, model, result)
    if args.plot:
        save_figure(_draw(data, model, result.selection), args.plot)
    return 0


def _training_errors(data: Dataset, model: Model) -> dict[str, float]:
    """In the target's units, weighted as the fit was."""
    fitted = model.predict(data.X)
    if data.classes is None:
        return {"training_rmse": math.sqrt(np.average((fitted - data.y) ** 2, weights=data.sample_weight))}
    return {
        "training_log_loss": np.average(np.logaddexp(0, -data.y * fitted), weights=data.sample_weight),
        "training_accuracy": np.average((fitted > 0) == (data.y > 0), weights=data.sample_weight),
    }


def _held_out_error(selection: "Selection") -> dict[str, float]:
    if LOSSES[selection.loss].classifies:
        return {"held_out_log_loss": selection.held_out_error}
    return {"held_out_rmse": math.sqrt(selection.held_out_error)}


def _fields(data: Dataset, model: Model, result: ScaledFit) -> dict[str, Any]:
    fit, _, selection = result
    return {
        **proof_fields(fit),
        "advice": fit.advice,
        "equivalence": fit.equivalence and fit.equivalence._asdict(),
        "truncation": model.truncation,
        **_training_errors(data, model),
        **(_held_out_error(selection) if selection else {}),
        "cross_validation": selection and vars(selection),
        **data_fields(data, model.scaling),
    }


def _print_report(name: str, data: Dataset, model: Model, result: ScaledFit) -> None:
    fit, _, selection = result
    errors = [("training", _describe(_training_errors(data, model), data))]
    if selection:
        errors.append(("held out", _describe(_held_out_error(selection), data)))
    errors += truncation_rows(model.truncation)
    print_report(
        data_rows(name, data, model.scaling),
        [*problem_rows(model.settings), *_selection_rows(selection, model), *proof_rows(fit), *errors],
        _equivalence_rows(fit.equivalence),
    )


def _describe(errors: dict[str, float], data: Dataset) -> str:
    forms = {
        "rmse": "root mean squared error {0:.4g}, in the units of {1}",
        "loss": "log loss {0:.4g}",
        "accuracy": "accuracy {0:.1%}",
    }
    return ", ".join(
        forms[key.rpartition("_")[2]].format(value, data.target) for key, value in errors.items()
    )


def _selection_rows(selection: "Selection | None", model: Model) -> Rows:
    if selection is None:
        return []
    tried = counted(len(selection.lams), "value")
    rows = [("", f"chosen among {tried} by {selection.n_folds}-fold cross-validation")]
    if selection.column_scales is not None:
        pairs = zip(model.feature_names or (), selection.column_scales, strict=True)
        largest = sorted(pairs, key=lambda pair: -pair[1])
        shown = ", ".join(f"{name} {scale:.2g}" for name, scale in largest[:10])
        rows.append(("column scales", f"learned with lam: {shown}{', ...' * (len(largest) > 10)}"))
    return rows


def _equivalence_rows(check: Equivalence | None) -> Rows:
    if check is None:
        return []
    balance = "is balanced" if check.balanced else "is NOT balanced"
    outcome = "agree, so one bound holds for all three" if check.agree else "do NOT agree"
    return [
        ("Proposition 11", f"the network {balance}, and these {outcome}"),
        ("", f"{check.convex:<16.12g}  convex program"),
        ("", f"{check.weight_decay:<16.12g}  weight decay (22)"),
        ("", f"{check.path_norm:<16.12g}  path norm (21)"),
    ]


def _draw(data: Dataset, model: Model, selection: "Selection | None") -> "Figure":
    from matplotlib.figure import Figure

    from ...estimators.plots import plot_fit, plot_path

    panels = 2 if selection else 1
    figure = Figure(figsize=(6.4 * panels, 4.8), layout="constrained")
    plot_fit(model, data.X, data.observed, ax=figure.add_subplot(1, panels, 1))
    if selection:
        plot_path(selection, ax=figure.add_subplot(1, panels, 2))
    return figure
