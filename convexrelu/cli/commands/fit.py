"""``convexrelu fit``: scale a table, choose lam if need be, fit, and report."""

import math
import shlex
import textwrap
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from ...core.losses import LOSSES
from ...core.recovery import Equivalence
from ...estimators.selection import Selection
from ...estimators.summary import list_terms
from ...estimators.workflow import fit_scaled
from ...fitting.result import Fit
from ...models.model import Model
from ..console import Fields, Rows, citing_lines, listed, print_report
from ..inputs import fit_keywords, given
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
from ..tables.dataset import Dataset, read_dataset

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
    if args.truncate and LOSSES[args.loss or "squared"].classifies:
        raise ValueError(f"--truncate clips a regression's predictions; leave it out with --loss {args.loss}")
    if args.n_patterns and args.method != "sample":
        raise ValueError("--n-patterns needs --method sample")
    check_outputs(args)
    check_model_name(args.out, scaled=args.scale)
    data = read_dataset(args)

    search = {"cv": args.folds, "groups": data.groups, "one_standard_error": args.one_standard_error}
    keywords |= {name: value for name, value in search.items() if value is not None}
    with citing_lines(data.lines):
        fit, scaling, selection = fit_scaled(
            data.X, data.y, sample_weight=data.sample_weight, classes=data.classes, **keywords
        )
    model = model_of(fit, data, scaling if args.scale else None, args.truncate)
    try:
        if args.out:
            save_model(model, args.out)
    finally:  # a full disk must not cost the result too
        _report(args, data, model, fit, selection)
    if args.plot:
        _draw(data, model, selection, args.plot)
    return 0


def _report(args: Namespace, data: Dataset, model: Model, fit: Fit, selection: Selection | None) -> None:
    measure = _classification_errors if data.classes else _regression_errors
    errors, error_rows = measure(data, model, selection)
    terms, repeat = _top_terms(model, fit), selection and _repeating_command(args, data, selection)
    fields = {
        **proof_fields(fit),
        "advice": fit.advice,
        "equivalence": fit.equivalence and fit.equivalence._asdict(),
        "truncation": model.truncation,
        **errors,
        "cross_validation": selection and vars(selection),
        "repeat": repeat,
        "largest_terms": terms,
        **data_fields(data, model.scaling),
    }
    problem = [*problem_rows(model.settings), *_selection_rows(args, selection, model)]
    print_report(
        args.json,
        fields,
        [*data_rows(data), *scaling_rows(data, model.scaling, model.settings)],
        [*problem, *proof_rows(fit), *error_rows, *truncation_rows(model.truncation)],
        _term_rows(terms),
        _equivalence_rows(fit.equivalence),
        [("to repeat", repeat)] if repeat else [],
    )


def _regression_errors(data: Dataset, model: Model, selection: Selection | None) -> tuple[Fields, Rows]:
    """In the targets' units, weighted as the fit was."""
    error = np.sqrt(np.average((model.predict(data.X) - data.y) ** 2, axis=0, weights=data.sample_weight))
    text, units = "root mean squared error {}, in the units of {}", listed(model.targets, 10)
    fields, rows = {"training_rmse": error}, [("training", text.format(_figures(error), units))]
    if selection:
        if model.scaling and model.targets[1:]:  # targets in different units cannot be averaged
            units = "the standardised targets"
        fields["held_out_rmse"] = error = np.sqrt(selection.held_out_error)
        rows.append(("held out", text.format(_figures(error), units)))
    return fields, rows


def _classification_errors(data: Dataset, model: Model, selection: Selection | None) -> tuple[Fields, Rows]:
    loss, weights = LOSSES[model.settings.loss], data.sample_weight
    key = loss.title.replace(" ", "_")
    error = np.average(loss.pointwise(model.predict(data.X), data.y), weights=weights)
    accuracy = np.average(model.predict_labels(data.X) == data.observed, weights=weights)
    fields = {f"training_{key}": error, "training_accuracy": accuracy}
    rows = [("training", f"{loss.title} {error:.4g}, accuracy {accuracy:.1%}")]
    if selection:
        fields[f"held_out_{key}"] = selection.held_out_error
        rows.append(("held out", f"{loss.title} {selection.held_out_error:.4g}"))
    return fields, rows


def _repeating_command(args: Namespace, data: Dataset, selection: Selection) -> str:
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


def _top_terms(model: Model, fit: Fit) -> list[Fields]:
    rows = fit.problem.instance
    step = math.ceil(rows.X.size / _CELLS_TO_RANK)
    terms = list_terms(model, [rows.X[::step]], rows.sample_weight[::step], digits=4)[:-1][:_TOP_TERMS]
    pairs = zip(terms["term"], terms.filter(regex="^coefficient").to_numpy(), strict=True)
    return [{"term": term, "coefficient": fit.problem.as_outputs(values)} for term, values in pairs]


def _figures(values: Any) -> str:
    return listed([f"{value:.4g}" for value in np.ravel(values)], 10)


def _term_rows(terms: list[Fields]) -> Rows:
    rows: list[tuple[str, str]] = []
    for each in terms:
        factor = ("({})" if np.ndim(each["coefficient"]) else "{}").format(_figures(each["coefficient"]))
        term = textwrap.shorten(each["term"], 80, placeholder=" ...)")
        rows.append(("" if rows else "largest terms", f"{factor} * {term}"))
    return rows


def _selection_rows(args: Namespace, selection: Selection | None, model: Model) -> Rows:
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


def _draw(data: Dataset, model: Model, selection: Selection | None, path: str) -> None:
    from matplotlib.figure import Figure

    from ...estimators.plots import plot_fit, plot_path

    panels = 2 if selection else 1
    figure = Figure(figsize=(6.4 * panels, 4.8), layout="constrained")
    plot_fit(model, data.X, data.observed, ax=figure.add_subplot(1, panels, 1))
    if selection:
        plot_path(selection, ax=figure.add_subplot(1, panels, 2))
    save_figure(figure, path)
