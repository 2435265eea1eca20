"""Between plain arrays and torch, in float64. What is not Linear → ReLU → Linear is refused."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .backend import torch
from .weights import Weights

_EXPECTED = "Linear → ReLU → Linear with one output"
_RELU = {"ReLU", "relu", "relu_"}
# These change no value: they reshape, or ask for a shape. `_check_wiring` sees that rows stay rows.
_RESHAPES = {
    *("Flatten", "Identity", "flatten", "ravel", "reshape", "squeeze", "unsqueeze", "view"),
    *("getattr", "getitem", "size"),
}


def to_torch(weights: Weights) -> "torch.nn.Sequential":
    """See `Network.to_torch`."""
    hidden, bias, output, intercept = weights
    return torch.nn.Sequential(_linear(hidden, bias), torch.nn.ReLU(), _linear(output[None], intercept))


def from_torch(source: Any) -> Weights:
    """See `Network.from_torch`."""
    if isinstance(source, torch.nn.Module):
        return _from_module(source)
    if isinstance(source, Mapping):
        return _from_state_dict(source)
    raise TypeError(f"expected a torch module or a state dict, not {type(source).__name__}")


def load_state_dict(path: str | os.PathLike[str]) -> Mapping[Any, Any]:
    """A saved state dict, or a checkpoint that holds one. No pickled code runs."""
    with open(path, "rb") as file:
        try:
            saved = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged file can raise almost anything
            raise ValueError(
                f"{path} is damaged or holds more than weights, such as a whole pickled module; "
                "save it with torch.save(module.state_dict(), path)"
            ) from error
    if not isinstance(saved, Mapping):
        raise ValueError(f"{path} holds a {type(saved).__name__}, not a state dict")
    return saved


def _linear(weight: np.ndarray, bias: np.ndarray | None) -> "torch.nn.Linear":
    # On the meta device, initialising draws nothing from the caller's random stream.
    layer = torch.nn.Linear(1, 1, bias=False, device="meta")
    layer.out_features, layer.in_features = weight.shape
    layer.weight = torch.nn.Parameter(torch.from_numpy(weight.copy()))
    if bias is not None:
        layer.bias = torch.nn.Parameter(torch.from_numpy(bias.copy()))
    return layer


def _floats(tensor: "torch.Tensor") -> np.ndarray:
    if not tensor.is_floating_point() or tensor.is_meta or tensor.layout != torch.strided:
        raise ValueError(
            f"weights must be dense real numbers, not {tensor.dtype} ({tensor.layout}, on {tensor.device})"
        )
    return tensor.detach().cpu().double().numpy()


def _from_layers(first: Mapping[str, Any], second: Mapping[str, Any]) -> Weights:
    hidden, output = _floats(first["weight"]), _floats(second["weight"])
    if len(output) != 1:
        raise ValueError(f"the last layer has {len(output)} outputs; expected {_EXPECTED}")
    bias, intercept = (_floats(layer["bias"]) if "bias" in layer else None for layer in (first, second))
    return Weights(hidden, bias, output[0], intercept)


def _is_state_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and bool(value) and all(map(torch.is_tensor, value.values()))


def _from_state_dict(state: Mapping[Any, Any]) -> Weights:
    nested = [key for key, value in state.items() if _is_state_dict(value)]
    if len(nested) > 1:
        raise ValueError(f"the checkpoint holds several state dicts, {nested}; save the one that you mean")
    layers: dict[str, dict[str, Any]] = {}
    for key, value in (state[nested[0]] if nested else state).items():
        layer, _, role = str(key).rpartition(".")
        if not torch.is_tensor(value) or value.ndim != {"weight": 2, "bias": 1}.get(role):
            raise ValueError(f"{key!r} is not the weight or bias of a Linear layer; expected {_EXPECTED}")
        layers.setdefault(layer, {})[role] = value
    if len(layers) != 2 or any("weight" not in layer for layer in layers.values()):
        raise ValueError(f"the state dict has the layers {list(layers)}; expected those of {_EXPECTED}")
    if list(layers) == ["0", "1"]:
        raise ValueError(f"layers '0' and '1' have no activation between them; expected {_EXPECTED}")
    first, second = layers.values()
    if len(first["weight"]) != second["weight"].shape[1]:  # a class may define its output layer first
        first, second = second, first
    return _from_layers(first, second)


def _from_module(module: "torch.nn.Module") -> Weights:
    """Read the operations of `forward` itself: the weights alone cannot tell ReLU from anything else."""
    name = type(module).__name__
    for part in module.modules():
        if part._forward_hooks or part._forward_pre_hooks:
            raise ValueError(f"{type(part).__name__} has forward hooks, which may change it; remove them")
    try:
        graph = torch.fx.Tracer().trace(module)
    except Exception as error:  # tracing runs the caller's `forward`
        raise ValueError(f"cannot follow {name}.forward ({error}); expected {_EXPECTED}") from error
    steps = [step for node in graph.nodes if (step := _step(module, node))]
    names = ["ReLU" if label in _RELU else label for label, _ in steps]
    if names != ["Linear", "ReLU", "Linear"]:
        advice = "; call .eval() to turn dropout off" if "Dropout" in names else ""
        raise ValueError(f"{name} computes {' → '.join(names) or 'nothing'}; expected {_EXPECTED}{advice}")
    first, _, second = (layer for _, layer in steps)
    weights = _from_layers(first.state_dict(), second.state_dict())
    _check_wiring(module, weights)
    return weights


def _step(module: "torch.nn.Module", node: Any) -> tuple[str, Any] | None:
    """The name of a traced operation, and its layer if it has one; None if it changes no value."""
    layer = module.get_submodule(node.target) if node.op == "call_module" else None
    label = getattr(node.target, "__name__", node.target) if layer is None else type(layer).__name__
    idle = isinstance(layer, torch.nn.Dropout) and not layer.training
    return None if idle or node.op in ("placeholder", "output") or label in _RESHAPES else (label, layer)


def _check_wiring(module: "torch.nn.Module", weights: Weights) -> None:
    """The right operations could still be joined wrongly, so run the module beside a plain one."""
    rows = np.random.default_rng(0).standard_normal((64, weights.hidden.shape[1]))
    rows *= np.logspace(-3, 6, len(rows))[:, None]
    doubles = {key: torch.from_numpy(_floats(value)) for key, value in module.named_parameters()}
    problem = f"{type(module).__name__} does not map each row through {_EXPECTED}"
    inputs = torch.from_numpy(rows)
    try:
        theirs = _floats(torch.func.functional_call(module, doubles, inputs.clone())).reshape(len(rows), 1)
    except Exception as error:
        raise ValueError(f"{problem}: {error}") from error
    unsigned = Weights._make(None if part is None else abs(part) for part in weights)
    if (
        abs(theirs - _floats(to_torch(weights)(inputs))) > 1e-9 * _floats(to_torch(unsigned)(abs(inputs)))
    ).any():
        raise ValueError(problem)
