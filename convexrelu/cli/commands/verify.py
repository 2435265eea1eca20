"""``convexrelu verify``: prove a model file's claims again from its table."""

from argparse import Namespace
from dataclasses import replace

from ...models.files import load
from ...models.verification import verify
from ..console import print_json, print_report
from ..inputs import read_data, table_name
from ..reports import data_rows, problem_row


def run(args: Namespace) -> int:
    model = load(args.model)
    data = read_data(args, model)
    if data.sample_weight is not None:  # the table's own, which the model's fingerprint must then match
        model = replace(model, sample_weight=data.sample_weight)
    result = verify(model, data.X, data.observed, n_jobs=args.n_jobs)
    if args.json:
        claims = {name: getattr(model, name) for name in ("objective", "lower_bound", "gap", "certified")}
        print_json(
            {"valid": result.valid, "outcome": result.outcome, "reason": result.reason, "claims": claims}
        )
    else:
        print_report(
            [*data_rows(table_name(args), data, model.scaling), problem_row(model.settings)],
            [("valid", "yes" if result.valid else "no"), ("", result.reason)],
        )
    return 0 if result.valid else 1
