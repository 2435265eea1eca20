"""``convexrelu compare``: gradient training beside the optimum."""

from argparse import Namespace

import matplotlib

from ...core.problem import Problem
from ...estimators.folds import checked_scales, choose_scaling, scaled_data
from ...models.files import write_atomically
from ...training.comparison import compare
from ..console import citing_lines, print_report
from ..inputs import MODEL_OPTIONS, fit_keywords, given
from ..outputs import check_outputs, save_figure
from ..reports import data_fields, data_rows, problem_rows, proof_fields, proof_rows, scaling_rows
from ..tables.dataset import read_dataset

_OF_TRAINING = ("optimizers", "widths", "seeds", "steps", "batch_size", "holdout")
_LEGEND = "Medians over the seeds. Excess is objective / optimum - 1; balanced, after rescaling each neuron."


def run(args: Namespace) -> int:
    keywords = fit_keywords(args) | given(args, *_OF_TRAINING)
    check_outputs(args)
    data = read_dataset(args)
    X, y, weights = data.X, data.y, data.sample_weight
    with citing_lines(data.lines):  # not around the comparison, whose holdout shuffles the rows
        whole = Problem(X, y, args.lam, sample_weight=weights, **given(args, *MODEL_OPTIONS))
        scales = checked_scales(args.column_scales, whole, args.scale)
        scaling = choose_scaling(whole, scale=True, column_scales=scales) if args.scale else None
    if scaling:
        X, y = scaled_data(scaling, X, y)
    comparison = compare(X, y, args.lam, sample_weight=weights, **keywords)

    optimum, runs, problem = comparison.optimum, comparison.runs, comparison.optimum.problem
    fields = {**proof_fields(optimum), **data_fields(data, scaling), "runs": runs.to_dict("records")}
    table = [*data_rows(data), *scaling_rows(data, scaling, problem.settings)]
    if args.holdout:
        table.append(("held out", f"{len(y) - len(problem.y):,} rows; test_error is their mean loss"))
    proof = [*problem_rows(problem.settings), *proof_rows(optimum)]
    summary = comparison.summary().to_string(index=False, float_format="{:.3g}".format)
    try:
        if args.out:
            write_atomically(args.out, runs.to_csv(index=False).encode())
    finally:  # a full disk must not cost the result too
        print_report(args.json, fields, table, proof, summary, _LEGEND)
    if args.plot:
        matplotlib.use("agg")  # a file needs no window
        save_figure(comparison.plot(), args.plot)
    return 0
