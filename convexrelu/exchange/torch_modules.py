"""Between plain arrays and torch, in float64: export, state dicts and saved files."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .backend import torch
from .torch_graph import as_float64
from .torch_reader import read_module
from .weights import Origin, Weights

_EXPECTED = "Linear → ReLU → Linear"
_NUMPY_NAMES = [
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
]


class _Unread:
    """Stands in for a checkpoint's NumPy values. They are not weights, so NumPy need not unpickle them."""

    def __init__(self, *arguments: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


def to_torch(weights: Weights, origin: Origin) -> torch.nn.Sequential:
    """See `Network.to_torch`."""
    hidden, bias, output, intercept, linear = weights
    if linear.any():  # t = relu(t) − relu(−t)
        each = np.eye(len(intercept))
        hidden, output = np.vstack((hidden, linear.T, -linear.T)), np.vstack((output, each, -each))
        bias = np.pad(bias, (0, 2 * len(each)))
    return torch.nn.Sequential(
        _linear(hidden, bias if origin.bias else None),
        torch.nn.ReLU(),
        _linear(output.T, intercept if origin.output_bias else None),
    )


def from_torch(source: Any, n_features: int | None) -> tuple[Weights, Origin]:
    """See `Network.from_torch`."""
    if isinstance(source, torch.nn.Module):
        return read_module(source, n_features)
    if isinstance(source, Mapping):
        return _from_state_dict(source, n_features)
    raise TypeError(f"expected a torch module or a state dict, not {type(source).__name__}")


def load_state_dict(path: str | os.PathLike[str]) -> Mapping[Any, Any]:
    """A saved state dict, or a checkpoint that holds one. No pickled code runs."""
    with open(path, "rb") as file, torch.serialization.safe_globals([(_Unread, n) for n in _NUMPY_NAMES]):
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


def _linear(weight: np.ndarray, bias: np.ndarray | None) -> torch.nn.Linear:
    # On the meta device, initialising draws nothing from the caller's random stream.
    layer = torch.nn.Linear(1, 1, bias=False, device="meta")
    layer.out_features, layer.in_features = weight.shape
    layer.weight = torch.nn.Parameter(torch.from_numpy(weight.copy()))
    if bias is not None:
        layer.bias = torch.nn.Parameter(torch.from_numpy(bias.copy()))
    return layer


def _is_state_dict(value: Any) -> bool:
    return isinstance(value, Mapping) and bool(value) and all(map(torch.is_tensor, value.values()))


def _from_state_dict(state: Mapping[Any, Any], n_features: int | None) -> tuple[Weights, Origin]:
    nested = [key for key, value in state.items() if _is_state_dict(value)]
    if len(nested) > 1:
        raise ValueError(f"the checkpoint holds several state dicts, {nested}; save the one that you mean")
    layers: dict[str, dict[str, Any]] = {}
    for key, value in (state[nested[0]] if nested else state).items():
        layer, _, role = str(key).rpartition(".")
        if not torch.is_tensor(value) or value.ndim != {"weight": 2, "bias": 1}.get(role):
            raise ValueError(f"{key!r} is not the weight or bias of a Linear layer; expected {_EXPECTED}")
        layers.setdefault(layer, {})[role] = as_float64(value)
    if len(layers) != 2 or any("weight" not in layer for layer in layers.values()):
        raise ValueError(f"the state dict has the layers {list(layers)}; expected those of {_EXPECTED}")
    if list(layers) == ["0", "1"]:
        raise ValueError(f"layers '0' and '1' have no activation between them; expected {_EXPECTED}")
    order = _order({name: layer["weight"].shape for name, layer in layers.items()}, n_features)
    first, second = (layers[name] for name in order)
    (m, d), c = first["weight"].shape, len(second["weight"])
    bias, intercept = first.get("bias", np.zeros(m)), second.get("bias", np.zeros(c))
    weights = Weights(first["weight"], bias, second["weight"].T, intercept, np.zeros((d, c)))
    return weights, Origin("bias" in first, "bias" in second)


def _order(shapes: dict[str, tuple[int, int]], n_features: int | None) -> list[str]:
    """The hidden layer, then the output layer: a class may define them in either order."""
    names = list(shapes)
    orders = [[a, b] for a, b in (names, names[::-1]) if shapes[a][0] == shapes[b][1]]
    if not orders:
        raise ValueError(f"neither of the layers {shapes} can follow the other; expected {_EXPECTED}")
    # With as many outputs as features both orders fit, and the first clue that tells them apart decides.
    numbers = {name: [int(digits) for digits in re.findall(r"\d+", name)] for name in names}
    clues = [
        [True] * len(orders),
        [shapes[a][1] == n_features for a, _ in orders],
        [[] < numbers[a] < numbers[b] for a, b in orders],
        [shapes[b][0] == 1 for _, b in orders],
    ]
    for clue in clues:
        if sum(clue) == 1:
            return orders[clue.index(True)]
    raise ValueError(f"either of the layers {shapes} could be the hidden one; pass the module, or n_features")
