"""``convexrelu verify``: prove a model file's claims again from its table."""

from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

from ...models.files import load
from ...models.model import Model, ModelSet
from ...models.verification import verify
from ..console import as_flags, print_json, print_report
from ..inputs import given, read_data, table_name
from ..outputs import check_outputs
from ..reports import data_fields, data_rows, problem_rows, scaling_rows, truncation_rows


def run(args: Namespace) -> int:
    check_outputs(args)
    model = load(args.model)
    data = read_data(args, model)
    if args.weights:  # the table's own must match the fingerprint too
        parts = tuple(replace(part, sample_weight=data.sample_weight) for part in model.models)
        model = ModelSet(parts) if parts[1:] else parts[0]
    result = verify(model, data.X, data.observed, **given(args, "n_jobs", "quick", "proof", "time_limit"))
    if args.json:
        findings = {"valid": result.valid, "outcome": result.outcome, "reason": result.reason}
        claims = _fields(model) if isinstance(model, Model) else {"models": list(map(_fields, model.models))}
        print_json({**findings, **data_fields(data, None), **claims})
    else:
        problems = [
            [
                *scaling_rows(data, part.scaling, from_file=True),
                *problem_rows(part.settings),
                *truncation_rows(part.truncation),
            ]
            for part in model.models
        ]
        reasons = [("", line) for line in as_flags(result.reason).split("\n")]
        print_report(
            data_rows(table_name(args), data), *problems, [("valid", "yes" if result else "no"), *reasons]
        )
    return 0 if result.valid else 1


def _fields(model: Model) -> dict[str, Any]:
    return {
        "claims": {name: getattr(model, name) for name in ("objective", "lower_bound", "gap", "certified")},
        **asdict(model.settings),
        "truncation": model.truncation,
        "scaling": model.scaling and asdict(model.scaling),
    }
