"""``convexrelu fit``: scale a table, choose lam if need be, fit, and report."""

import math
import shlex
import textwrap
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.losses import LOSSES
from ...core.recovery import Equivalence
from ...estimators.summary import list_terms
from ...estimators.workflow import ScaledFit, fit_scaled
from ...fitting.result import Fit
from ...models.model import Model
from ..console import Rows, citing_lines, listed, print_json, print_report
from ..inputs import classifies, fit_keywords, given, read_data, table_name
from ..outputs import check_model_name, check_outputs, model_of, save_figure, save_model
from ..parser import add_cross_validation
from ..reports import (
    counted,
    data_fields,
    data_rows,
    problem_rows,
    proof_fields,
    proof_rows,
    scaling_rows,
    truncation_rows,
)
from ..tables.dataset import Dataset

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ...estimators.selection import Selection

_TOP_TERMS = 8
_CELLS_TO_RANK = 1_000_000  # evenly spaced rows rank a large table's terms well enough


def run(args: Namespace) -> int:
    keywords = fit_keywords(args) | given(args, "lam", "max_norm", "interpolate", "scale", "column_scales")
    of_selection = given(args, "folds", "groups", "one_standard_error")
    if of_selection and (args.lam or args.max_norm or args.interpolate):
        raise ValueError(
            f"--{next(iter(of_selection)).replace('_', '-')} is for cross-validation, "
            "which --lam, --max-norm and --interpolate replace"
        )
    if args.folds == 1:
        raise ValueError("--folds must be at least 2")
    if args.truncate and classifies(args):
        raise ValueError(f"--truncate clips a regression's predictions; leave it out with --loss {args.loss}")
    if args.n_patterns and args.method != "sample":
        raise ValueError("--n-patterns needs --method sample")
    check_outputs(args)
    check_model_name(args.out, scaled=args.scale)
    data = read_data(args)

    search = {"cv": args.folds, "groups": data.groups, "one_standard_error": args.one_standard_error}
    keywords |= {name: value for name, value in search.items() if value is not None}
    with citing_lines(data.lines):
        result = fit_scaled(
            data.X, data.y, sample_weight=data.sample_weight, classes=data.classes, **keywords
        )
    model = model_of(result.fit, data, result.scaling if args.scale else None, args.truncate)
    try:
        if args.out:
            save_model(model, args.out)
    finally:  # a full disk must not cost the result too
        if args.json:
            print_json(_fields(args, data, model, result))
        else:
            _print_report(args, data, model, result)
    if args.plot:
        save_figure(_draw(data, model, result.selection), args.plot)
    return 0


def _training_errors(data: Dataset, model: Model) -> dict[str, Any]:
    """In the targets' units, weighted as the fit was."""
    fitted, loss, weights = model.predict(data.X), LOSSES[model.settings.loss], data.sample_weight
    if data.classes is None:
        return {"training_rmse": np.sqrt(np.average((fitted - data.y) ** 2, axis=0, weights=weights))}
    return {
        f"training_{loss.title.replace(' ', '_')}": np.average(
            loss.pointwise(fitted, data.y), weights=weights
        ),
        "training_accuracy": np.average(model.predict_labels(data.X) == data.observed, weights=weights),
    }


def _held_out_error(selection: "Selection") -> dict[str, Any]:
    if (loss := LOSSES[selection.loss]).classifies:
        return {f"held_out_{loss.title.replace(' ', '_')}": selection.held_out_error}
    return {"held_out_rmse": math.sqrt(selection.held_out_error)}


def _repeating_command(args: Namespace, data: Dataset, selection: "Selection") -> str:
    """The user's command, with what cross-validation chose in place of its options."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    add_cross_validation(parser)
    parser.add_argument("--column-scales")
    words = ["convexrelu", "fit", "--lam", repr(float(selection.lam))]
    if selection.column_scales is not None:
        words += ["--column-scales", ",".join(map(repr, selection.column_scales.tolist()))]
    if args.groups and not args.features:
        words.append(f"--exclude={args.groups}")
    elif args.groups and not args.target:  # the groups may be the last column
        words.append(f"--target={data.target}")
    return shlex.join(words + parser.parse_known_args(args.words[1:])[1])


def _top_terms(model: Model, fit: Fit) -> list[dict[str, Any]]:
    rows = fit.problem.instance
    step = math.ceil(rows.X.size / _CELLS_TO_RANK)
    terms = list_terms(model, [rows.X[::step]], rows.sample_weight[::step], digits=4)[:-1][:_TOP_TERMS]
    pairs = zip(terms["term"], terms.filter(regex="^coefficient").to_numpy(), strict=True)
    return [{"term": term, "coefficient": fit.problem.as_outputs(values)} for term, values in pairs]


def _fields(args: Namespace, data: Dataset, model: Model, result: ScaledFit) -> dict[str, Any]:
    fit, _, selection = result
    return {
        **proof_fields(fit),
        "advice": fit.advice,
        "equivalence": fit.equivalence and fit.equivalence._asdict(),
        "truncation": model.truncation,
        **_training_errors(data, model),
        **(_held_out_error(selection) if selection else {}),
        "cross_validation": selection and vars(selection),
        "repeat": selection and _repeating_command(args, data, selection),
        "largest_terms": _top_terms(model, fit),
        **data_fields(data, model.scaling),
    }


def _print_report(args: Namespace, data: Dataset, model: Model, result: ScaledFit) -> None:
    fit, _, selection = result
    units = listed(model.targets, 10)
    errors = [("training", _describe(_training_errors(data, model), model, units))]
    if selection:
        standardised = args.scale and model.targets[1:]  # targets in different units cannot be averaged
        held_out_units = "the standardised targets" if standardised else units
        errors.append(("held out", _describe(_held_out_error(selection), model, held_out_units)))
    errors += truncation_rows(model.truncation)
    print_report(
        [*data_rows(table_name(args), data), *scaling_rows(data, model.scaling, bias=model.settings.bias)],
        [*problem_rows(model.settings), *_selection_rows(args, selection, model), *proof_rows(fit), *errors],
        _term_rows(_top_terms(model, fit)),
        _equivalence_rows(fit.equivalence),
        [("to repeat", _repeating_command(args, data, selection))] if selection else [],
    )


def _figures(values: Any) -> str:
    return listed([f"{value:.4g}" for value in np.ravel(values)], 10)


def _describe(errors: dict[str, Any], model: Model, units: str) -> str:
    forms = {
        "rmse": "root mean squared error {text}, in the units of {units}",
        "loss": "{title} {text}",
        "accuracy": "accuracy {0:.1%}",
    }
    words = {"title": LOSSES[model.settings.loss].title, "units": units}
    return ", ".join(
        forms[key.rpartition("_")[2]].format(value, text=_figures(value), **words)
        for key, value in errors.items()
    )


def _term_rows(terms: list[dict[str, Any]]) -> Rows:
    rows: list[tuple[str, str]] = []
    for each in terms:
        factor = ("({})" if np.ndim(each["coefficient"]) else "{}").format(_figures(each["coefficient"]))
        term = textwrap.shorten(each["term"], 80, placeholder=" ...)")
        rows.append(("" if rows else "largest terms", f"{factor} * {term}"))
    return rows


def _selection_rows(args: Namespace, selection: "Selection | None", model: Model) -> Rows:
    if selection is None:
        return []
    tried = counted(len(selection.lams), "value")
    how = f", in groups by {args.groups}" * bool(args.groups)
    how += ", with the one-standard-error rule" * bool(args.one_standard_error)
    rows = [("", f"chosen among {tried} by {selection.n_folds}-fold cross-validation{how}")]
    if selection.column_scales is not None and not args.column_scales:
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
