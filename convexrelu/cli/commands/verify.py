"""``convexrelu verify``: prove a model file's claims again from its table."""

from argparse import Namespace
from dataclasses import asdict, replace

from ...models.files import load
from ...models.model import Model, ModelSet
from ...models.verification import verify
from ..console import Fields, as_flags, print_report
from ..inputs import given
from ..outputs import check_outputs
from ..reports import data_fields, data_rows, problem_rows, scaling_rows, truncation_rows
from ..tables.dataset import read_dataset


def run(args: Namespace) -> int:
    check_outputs(args)
    model = load(args.model)
    data = read_dataset(args, model)
    if args.weights:  # the table's own must match the fingerprint too
        parts = tuple(replace(part, sample_weight=data.sample_weight) for part in model.models)
        model = ModelSet(parts) if parts[1:] else parts[0]
    result = verify(model, data.X, data.observed, **given(args, "n_jobs", "quick", "proof", "time_limit"))

    claims = _fields(model) if isinstance(model, Model) else {"models": list(map(_fields, model.models))}
    fields = {"valid": result.valid, "outcome": result.outcome, "reason": result.reason}
    problems = [
        [*scaling_rows(data, part.scaling), *problem_rows(part.settings), *truncation_rows(part.truncation)]
        for part in model.models
    ]
    reasons = [("", line) for line in as_flags(result.reason).split("\n")]
    verdict = [("valid", "yes" if result else "no"), *reasons]
    print_report(args.json, fields | data_fields(data, None) | claims, data_rows(data), *problems, verdict)
    return 0 if result.valid else 1


def _fields(model: Model) -> Fields:
    return {
        "claims": {name: getattr(model, name) for name in ("objective", "lower_bound", "gap", "certified")},
        **asdict(model.settings),
        "truncation": model.truncation,
        "scaling": model.scaling and asdict(model.scaling),
    }
