"""``convexrelu certify``: how far weights from anywhere are from the optimum."""

from argparse import Namespace
from dataclasses import asdict, replace

from ...core.losses import LOSSES
from ...models.scaling import Scaling
from ...training.certification import certify
from ..console import as_flags, print_json, print_report
from ..inputs import MODEL_OPTIONS, fit_keywords, read_data, read_model, read_weights, table_name
from ..outputs import check_model_name, check_outputs, model_of, save_model
from ..reports import data_fields, data_rows, problem_rows, proof_fields, scaling_rows

_FINDINGS = ("verdict", "objective", "balanced_objective", "imbalance", "lower_bound", "gap", "implied_lam")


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

    data = read_data(args, model)
    network = model.network if model else read_weights(args.network, data.X.shape[1])
    if data.X.shape[1] != network.n_features:
        raise ValueError(
            f"the network takes {network.n_features} features, but the table gives {data.X.shape[1]}; "
            "--features names them, in the network's order"
        )
    if model:
        stored = {name: getattr(model.settings, name) for name in MODEL_OPTIONS}
        keywords = {**stored, **keywords}
    elif LOSSES[args.loss or "squared"].as_columns(data.y).shape[1] != network.n_outputs:
        raise ValueError(
            f"the network has {network.n_outputs} output(s), which needs as many columns in --target, "
            "or as many classes with --loss softmax"
        )
    if data.sample_weight is not None:
        keywords["sample_weight"] = data.sample_weight
    units = scaling or Scaling.identity(network.n_features)
    judgement = certify(network, units.transform(data.X), units.transform_target(data.y), lam, **keywords)

    if scaling:  # the library was given scaled data, and would say that nothing was scaled
        judgement = replace(judgement, notes=())
    best = judgement.best
    try:
        if args.out:
            save_model(model_of(best, data, scaling, model.truncation if model else None), args.out)
    finally:  # a full disk must not cost the result too
        if args.json:
            findings = {name: getattr(judgement, name) for name in _FINDINGS}
            size = {"width": network.width, **asdict(best.problem.settings)}
            print_json({**findings, **size, "best": proof_fields(best), **data_fields(data, scaling)})
        else:
            print_report(
                [
                    *data_rows(table_name(args), data),
                    *scaling_rows(data, scaling, from_file=True),
                    *problem_rows(best.problem.settings),
                ]
            )
            print(f"\n{as_flags(str(judgement))}")
    return 0 if judgement.verdict == "optimal" else 1
