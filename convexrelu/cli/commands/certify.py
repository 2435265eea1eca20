"""``convexrelu certify``: how far weights from anywhere are from the optimum."""

from argparse import Namespace
from dataclasses import asdict

from ...core.losses import LOSSES
from ...models.model import Model
from ...models.verification import rebuild_problem
from ...search.replay import RefutedError
from ...training.certification import certify
from ..console import as_flags, citing_lines, print_report
from ..inputs import MODEL_OPTIONS, fit_keywords, read_model, read_weights
from ..outputs import check_model_name, check_outputs, model_of, save_model
from ..reports import data_fields, data_rows, problem_rows, proof_fields, scaling_rows
from ..tables.dataset import Dataset, read_dataset

_FINDINGS = ("verdict", "objective", "balanced_objective", "imbalance", "lower_bound", "gap", "implied_lam")


def _require_fitted_rows(data: Dataset, model: Model, path: str) -> None:
    """Stored weights follow the order of the rows, so they serve no other table."""
    if data.weights or (weights := model.sample_weight) is None:
        return
    try:
        rebuild_problem(model, data.X, data.observed)
    except RefutedError as error:
        raise ValueError(
            f"{path} holds weights for {len(weights):,} rows in their fitted order, not these; give --weights"
        ) from error


def run(args: Namespace) -> int:
    keywords = fit_keywords(args)
    check_outputs(args)
    model = read_model(args.network)
    lam = args.lam or (model.lam if model else None)
    if lam is None:
        raise ValueError(f"{args.network} does not say what weight decay it was trained with; give --lam")
    if model and args.loss not in (None, model.settings.loss):
        raise ValueError(f"{args.network} was fitted with the {model.settings.loss} loss; leave --loss out")
    scaling = model.scaling if model else None
    check_model_name(args.out, scaled=scaling is not None)

    data = read_dataset(args, model)
    network = model.network if model else read_weights(args.network, data.X.shape[1])
    if data.X.shape[1] != network.n_features:
        raise ValueError(
            f"the network takes {network.n_features} features, but the table gives {data.X.shape[1]}; "
            "--features names them, in the network's order"
        )
    if model:
        _require_fitted_rows(data, model, args.network)
        keywords = {name: getattr(model.settings, name) for name in MODEL_OPTIONS} | keywords
    elif LOSSES[args.loss or "squared"].as_columns(data.y).shape[1] != network.n_outputs:
        raise ValueError(
            f"the network has {network.n_outputs} output(s), which needs as many columns in --target, "
            "or as many classes with --loss softmax"
        )
    keywords |= {"scaling": scaling, "sample_weight": data.sample_weight}
    with citing_lines(data.lines):
        judgement = certify(network, data.X, data.y, lam, **keywords)

    best, settings = judgement.best, judgement.best.problem.settings
    fields = {name: getattr(judgement, name) for name in _FINDINGS}
    fields |= {"width": network.width, **asdict(settings), "best": proof_fields(best)}
    rows = [*data_rows(data), *scaling_rows(data, scaling), *problem_rows(settings)]
    try:
        if args.out:
            save_model(model_of(best, data, scaling, model.truncation if model else None), args.out)
    finally:  # a full disk must not cost the result too
        print_report(args.json, fields | data_fields(data, scaling), rows, as_flags(str(judgement)))
    return 0 if judgement.verdict == "optimal" else 1
