"""From a torch module to its weights and its `Origin`, confirmed by running it."""

import math
from typing import Any

import numpy as np

from .backend import torch
from .torch_graph import EXPECTED, Graph, as_float64
from .weights import Origin, Weights

_TITLES = {"hidden": "hidden weights", "bias": "hidden biases", "output": "output weights", "linear": "skip"}


@torch.inference_mode(False)
def read_module(module: torch.nn.Module, n_features: int | None) -> tuple[Weights, Origin]:
    # Running a compiled module would compile it again for every shape.
    with torch.compiler.set_stance("force_eager"), torch.random.fork_rng([]):
        for parameter in module.parameters():
            as_float64(parameter)
        row = _find_row(module, n_features)
        graph = Graph(module, row)
        values = np.concatenate([np.zeros(0), *map(as_float64, graph.parameters)], axis=None)
        weights = graph.weights(values)
        if not all(np.isfinite(part).all() for part in weights):
            raise ValueError(f"{type(module).__name__} has weights that are not finite")
        _confirm(module, row, graph, weights)
        return _trace_parameters(graph, values, weights)


def _call(module: torch.nn.Module, rows: torch.Tensor) -> Any:
    """Copies keep the module's buffers, and the rows, from any change in place."""
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    with torch.no_grad():
        return torch.func.functional_call(module, buffers, rows.clone())


def _find_row(module: torch.nn.Module, n_features: int | None) -> torch.Tensor:
    """A batch of one row that the module takes. Its width is a size of a weight, or one less for a bias."""
    tensors = [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
    sizes = {size for tensor in tensors for size in tensor.shape}
    widths = [*sorted(sizes - {0, 1}), *sorted({size - 1 for size in sizes if size > 2} - sizes)]
    # One feature broadcasts against anything, so it comes last if a matrix suggests more.
    has_matrix = any(tensor.ndim > 1 and min(tensor.shape) > 1 for tensor in tensors)
    widths = [n_features] if n_features else [*widths, 1] if has_matrix else [1, *widths]
    errors = []
    for shape in [*((width,) for width in widths), *[()] * (1 in widths)]:
        row = (tensors[0] if tensors else torch.zeros(0)).new_zeros(2, *shape)
        try:
            _call(module, row)
        except Exception as error:  # the caller's `forward` can raise anything
            errors.append(error)
        else:
            return row[:1].clone()
    tried = " or ".join(map(str, widths))
    raise ValueError(
        f"{type(module).__name__} does not run on rows of {tried} features ({errors[0]}); {EXPECTED}"
    ) from errors[0]


def _confirm(module: torch.nn.Module, row: torch.Tensor, graph: Graph, weights: Weights) -> None:
    """The graph is that of one row. In a batch, the module could still mix rows, or count them."""
    X = np.random.default_rng(0).standard_normal((61, row.numel())) * np.logspace(-2, 2, 61)[:, None]
    rows = torch.from_numpy(X).to(row)
    X = as_float64(rows)
    ours, size = (
        np.maximum(x @ w.hidden.T + w.bias, 0) @ w.output + x @ w.linear + w.intercept
        for x, w in ((X, weights), (abs(X), Weights._make(map(abs, weights))))
    )
    if graph.loss:
        logits, size = torch.from_numpy(ours), 1 + size.max(axis=1, keepdims=True)
        ours = (logits.sigmoid() if graph.loss == "logistic" else logits.log_softmax(1)).numpy()
    fault = f"{type(module).__name__} does not map each row of a batch on its own"
    try:
        theirs = as_float64(_call(module, rows.view(len(X), *row.shape[1:]))).reshape(ours.shape)
    except Exception as error:
        raise ValueError(f"{fault}: {error}") from error
    if not (abs(theirs - ours) <= math.sqrt(graph.eps) * size).all():
        raise ValueError(f"{fault}; {EXPECTED}")


def _trace_parameters(graph: Graph, values: np.ndarray, weights: Weights) -> tuple[Weights, Origin]:
    """Decay of the parameters is ours if each weight is a parameter of its own, times its layer's constant.

    With every parameter 1, the weights show those constants. With the parameters numbered, they show which
    each one is. Random values, and the real ones, then test that reading.
    """
    random = np.random.default_rng(0).standard_normal(len(values))
    ones, numbered, drawn = map(graph.weights, (np.ones(len(values)), np.arange(len(values)) * 1.0, random))
    factors: dict[str, float] = {}
    uses = np.zeros(len(values), int)
    for name, one, number, *tests in zip(Weights._fields, ones, numbered, drawn, weights, strict=True):
        if not any(part.any() for part in (one, number, *tests)):
            factors[name] = 0.0  # the module has no such term
        elif one.flat[0] and len(values) and np.isfinite(number / one.flat[0]).all():
            places = np.rint(number / one.flat[0]).clip(0, len(values) - 1).astype(int)
            if np.allclose(tests, one.flat[0] * np.stack((random, values))[:, places], rtol=1e-14, atol=0):
                factors[name] = abs(float(one.flat[0]))
                np.add.at(uses, places, 1)

    has_bias, has_intercept, has_skip = (factors.get(name) != 0 for name in ("bias", "intercept", "linear"))
    has_bias |= not len(weights.bias)
    origin = Origin(has_bias, has_intercept, has_skip, loss=graph.loss)
    faults = [title for name, title in _TITLES.items() if name not in factors]
    # A skip layer often brings a second output bias. Any parameters may make one, if they do nothing else.
    if "intercept" not in factors and graph.weights(random * (uses > 0)).intercept.any():
        faults.append("output bias")
    if faults:
        objection = f"something other than parameters times one constant makes its {faults[0]}"
        return weights, origin._replace(objection=objection)
    if uses.max(initial=0) > 1:
        return weights, origin._replace(objection="some of its weights share a parameter")
    if "intercept" in factors and not uses.all():
        return weights, origin._replace(objection="some entries of its parameters have no effect")
    if len({parameter.requires_grad for parameter in graph.parameters}) > 1:
        return weights, origin._replace(objection="some of its parameters are frozen")

    inner, outer = factors["hidden"] or 1.0, factors["output"] or 1.0
    shift = math.sqrt(outer / inner)
    hidden, bias, output, *rest = weights
    return Weights(hidden * shift, bias * shift, output / shift, *rest), origin._replace(
        factor=inner * outer,
        bias_factor=factors["bias"] / inner or 1.0,
        output_bias_factor=factors.get("intercept"),
        exact=all(factors.get(name) in (0, 1) for name in Weights._fields),
    )
