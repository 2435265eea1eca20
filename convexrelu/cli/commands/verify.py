"""``convexrelu verify``: prove a model file's claims again from its table."""

from argparse import Namespace
from dataclasses import asdict, replace

from ...models.files import load
from ...models.verification import verify
from ..console import as_flags, print_json, print_report
from ..inputs import given, read_data, table_name
from ..outputs import check_outputs
from ..reports import data_fields, data_rows, problem_rows, truncation_rows


def run(args: Namespace) -> int:
    check_outputs(args)
    model = load(args.model)
    data = read_data(args, model)
    model = replace(model, sample_weight=data.sample_weight)  # the table's own must match the fingerprint too
    result = verify(model, data.X, data.observed, **given(args, "n_jobs", "quick", "proof", "time_limit"))
    if args.json:
        claims = {name: getattr(model, name) for name in ("objective", "lower_bound", "gap", "certified")}
        findings = {"valid": result.valid, "outcome": result.outcome, "reason": result.reason}
        problem = {**asdict(model.settings), "truncation": model.truncation}
        print_json({**findings, "claims": claims, **problem, **data_fields(data, model.scaling)})
    else:
        print_report(
            data_rows(table_name(args), data, model.scaling, from_file=True),
            [*problem_rows(model.settings), *truncation_rows(model.truncation)],
            [("valid", "yes" if result.valid else "no"), ("", as_flags(result.reason))],
        )
    return 0 if result.valid else 1
