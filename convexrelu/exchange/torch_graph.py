"""The ReLU network that a torch module computes, read from its export to torch's core operators.

Weights cannot tell ReLU from anything else, so the operators are read. Each value in the graph of one row
gets a `_Kind`, and an operator that would take it out of that list is refused by name. With the ReLUs cut
out, what is left is an affine map from (x, hidden) to (pre-activations, outputs): its value at 0 and its
Jacobian are the weights.
"""

import io
import warnings
from contextlib import redirect_stderr
from enum import IntEnum
from typing import Any

import numpy as np

from .backend import torch
from .weights import Weights

EXPECTED = "expected a network with one hidden ReLU layer"
# The last operator of a classifier, and the loss that it is for.
_LINKS = {"sigmoid": "logistic", "_log_softmax": "softmax"}
_CASTS = {"_to_copy", "detach"}
_RESHAPES = {*_CASTS, "alias", "clone", "permute", "select", "slice", "squeeze", "unsqueeze", "view"}
# Affine in all their arguments at once; in any one of two factors; in their first argument.
_SUMS = {
    *_RESHAPES,
    *("add", "sub", "neg", "sum", "mean", "cat", "constant_pad_nd", "copy", "diagonal", "expand", "flip"),
    *("gather", "getitem", "index", "index_select", "repeat", "select_scatter", "slice_scatter"),
    "split_with_sizes",
}
_PRODUCTS = {"mul": slice(2), "mm": slice(2), "bmm": slice(2), "addmm": slice(1, 3), "convolution": slice(2)}
_QUOTIENTS = {"div", "_native_batch_norm_legit_no_training"}


class _Kind(IntEnum):
    CONSTANT = 0
    WEIGHT = 1  # depends on parameters alone
    AFFINE = 2  # in x
    NETWORK = 3  # affine in x and in ReLUs of AFFINE values
    LINKED = 4  # a sigmoid or log-softmax of that


def as_float64(tensor: torch.Tensor) -> np.ndarray:
    if not tensor.is_floating_point() or tensor.is_meta or tensor.layout != torch.strided:
        raise ValueError(
            f"weights must be dense real numbers, not {tensor.dtype} ({tensor.layout}, on {tensor.device})"
        )
    return tensor.detach().cpu().double().numpy()


def _name(node: Any) -> str:
    return getattr(getattr(node, "target", None), "__name__", "").partition(".")[0]


class Graph:
    """A module's operators on one row.

    Attributes
    ----------
    parameters
        Those that the module uses.
    loss
        The loss that its final sigmoid or log-softmax is for, if it has one. The network ends before that.
    eps
        The precision of its coarsest arithmetic.
    """

    def __init__(self, module: torch.nn.Module, row: torch.Tensor) -> None:
        name = type(module).__name__
        try:
            # torch warns about its own internals, and prints the partial graph when it fails.
            with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
                program = torch.export.export(module, (row,), strict=False).run_decompositions()
        except Exception as error:  # exporting runs the caller's `forward`
            reason = str(error).strip().partition("\n")[0]
            raise ValueError(f"cannot follow {name}.forward ({reason}); {EXPECTED}") from error
        nodes, signature = {node.name: node for node in program.graph.nodes}, program.graph_signature
        if len(signature.user_outputs) != 1 or signature.user_outputs[0] not in nodes:
            raise ValueError(f"{name} must return one tensor; {EXPECTED}")
        self._x, self._result = nodes[signature.user_inputs[0]], nodes[signature.user_outputs[0]]
        self._operators = [node for node in nodes.values() if node.op == "call_function"]
        named = dict(module.named_parameters(remove_duplicate=False))
        held = {**program.state_dict, **program.constants, **named}
        self._held = {
            node: held[spec.target]
            for spec in signature.input_specs
            if (node := nodes[spec.arg.name]).users and node is not self._x
        }
        used = {id(tensor) for tensor in self._held.values()}
        self.parameters = [parameter for parameter in module.parameters() if id(parameter) in used]
        types = (getattr(node.meta.get("val"), "dtype", torch.bool) for node in nodes.values())
        self.eps = max(torch.finfo(dtype).eps for dtype in types if dtype.is_floating_point)

        self._relus: dict[Any, Any] = {}  # each ReLU's node, and its argument's
        self._kinds: dict[Any, _Kind | str] = {self._x: _Kind.AFFINE}
        for node in self._held:
            self._kinds[node] = _Kind(node.name in signature.inputs_to_parameters)
        for node in self._operators:
            self._kinds[node] = self._kind(node)
        kind = self._kinds[self._result]
        if isinstance(kind, str) or kind < _Kind.NETWORK:
            raise ValueError(f"{name} {kind if isinstance(kind, str) else 'has no ReLU'}; {EXPECTED}")
        self.loss = None
        while self._kinds[self._result] is _Kind.LINKED:
            self.loss, self._result = _LINKS.get(_name(self._result)), self._result.args[0]

    def _kind(self, node: Any) -> _Kind | str:
        """What an operator's value is, or what is wrong with it, which matters if the result uses it."""
        name, argument = _name(node), self._relu_argument(node)
        if "dropout" in name or name.startswith("rand"):
            return f"is random ({name}); call .eval() to turn dropout off"
        if name.endswith("_like"):
            return _Kind.CONSTANT
        kinds: list[Any] = [self._kinds.get(each, "branches") for each in node.all_input_nodes]
        kinds = [self._kinds[argument]] if argument else kinds
        for fault in (kind for kind in kinds if isinstance(kind, str)):
            return fault
        most = max(kinds, default=_Kind.CONSTANT)
        if most < _Kind.AFFINE:
            return most
        if most is _Kind.LINKED and name not in _RESHAPES:
            return f"applies {name} after a sigmoid or log-softmax"
        if argument and most is _Kind.NETWORK:
            return "has more than one hidden layer"
        if argument:
            self._relus[node] = argument
            return _Kind.NETWORK
        if name in _LINKS and most is _Kind.NETWORK:
            return _Kind.LINKED
        varies = [self._varies(each) for each in node.args]
        affine = (
            (name in _SUMS and (node.kwargs.get("dtype") or torch.float64).is_floating_point)
            or (name in _PRODUCTS and not all(varies[_PRODUCTS[name]]))
            or (name in _QUOTIENTS and not any(varies[1:]) and not node.kwargs.get("rounding_mode"))
        )
        # One layer can become several core operators, so name it too.
        layer = [*node.meta.get("nn_module_stack", {}).values()][1:]
        where = f" in {layer[-1][1].rpartition('.')[2]}" if layer else ""
        return most if affine else f"applies {name.strip('_')}{where}, which is neither linear nor a ReLU"

    def _varies(self, argument: Any) -> bool:
        fixed = (_Kind.CONSTANT, _Kind.WEIGHT)
        return isinstance(argument, torch.fx.Node) and self._kinds[argument] not in fixed

    def _relu_argument(self, node: Any) -> Any:
        """z, if the node is max(z, 0) as one operator, or as z times or where z > 0."""
        name, arguments = _name(node), node.args
        if name == "relu" or (name == "leaky_relu" and arguments[1:] == (0,)):
            return arguments[0]
        if name == "clamp" and len(arguments) > 1 and arguments[2:] in ((), (None,)):
            return arguments[0] if self._is_zero(arguments[1]) else None
        if name == "where":
            test, z, zero = arguments
            if self._is_sign(test, zero, "le", "lt") and self._is_zero(z):
                return zero
            return z if self._is_sign(test, z, "gt", "ge") and self._is_zero(zero) else None
        for z, other in (arguments, arguments[::-1]) if name in ("maximum", "mul") else ():
            if self._is_zero(other) if name == "maximum" else self._is_sign(other, z, "gt", "ge"):
                return z
        return None

    def _is_sign(self, test: Any, z: Any, *comparisons: str) -> bool:
        test = test.args[0] if _name(test) in _CASTS else test
        return _name(test) in comparisons and test.args[0] is z and self._is_zero(test.args[1])

    def _is_zero(self, argument: Any) -> bool:
        if not isinstance(argument, torch.fx.Node):
            return argument == 0
        return self._kinds[argument] is _Kind.CONSTANT and not self._run({})[argument].any()

    def _run(self, given: dict[Any, Any]) -> dict[Any, Any]:
        """The constants, and every value that follows from the `given` ones in float64."""
        values = {node: tensor.detach().cpu() for node, tensor in self._held.items()} | given
        for node in self._operators:
            kind, name = self._kinds.get(node, "unread"), _name(node)
            if node in values or isinstance(kind, str) or name.startswith("_assert"):
                continue
            if name.endswith("_like"):  # its argument gives only a shape
                values[node] = node.target(_zeros(node).to(node.meta["val"].dtype), *node.args[1:])
            elif kind is _Kind.CONSTANT or (given and kind is not _Kind.LINKED):
                # A constant is computed as the module computes it, and is exact from then on.
                read = (lambda each: _wide(values[each])) if kind else values.__getitem__
                arguments, keywords = torch.fx.map_arg((node.args, node.kwargs), read)
                keywords = {key: value for key, value in keywords.items() if key != "device"}
                if kind and getattr(keywords.get("dtype"), "is_floating_point", False):
                    keywords["dtype"] = torch.float64
                values[node] = arguments[0] if name == "detach" else node.target(*arguments, **keywords)
        return values

    def weights(self, flat: np.ndarray) -> Weights:
        """The network, if the `parameters`, laid end to end, had these values."""
        parts = torch.tensor(flat).split([parameter.numel() for parameter in self.parameters])
        by_id = {id(each): part.view(each.shape) for each, part in zip(self.parameters, parts, strict=True)}
        chosen = {node: by_id[id(tensor)] for node, tensor in self._held.items() if id(tensor) in by_id}
        cut = {node: _zeros(node) for node in (self._x, *self._relus)}

        def at(ends: Any, starts: list[Any]) -> Any:
            values = self._run(chosen | cut | dict(zip(cut, starts, strict=False)))
            return torch.cat([values[end].flatten() for end in ends])

        def affine(ends: Any, starts: list[Any]) -> tuple[np.ndarray, np.ndarray]:
            value, columns = at(ends, starts), sum(start.numel() for start in starts)
            if not len(value):
                return np.zeros(0), np.zeros((0, columns))
            blocks = torch.func.jacrev(at, 1, chunk_size=256)(ends, starts)
            return value.numpy(), torch.hstack([block.flatten(1) for block in blocks]).numpy()

        bias, hidden = affine(list(self._relus.values()), [cut[self._x]])
        intercept, slopes = affine([self._result], list(cut.values()))
        linear, output = np.split(slopes.T, [hidden.shape[1]])
        return Weights(hidden, bias, output, intercept, linear)


def _zeros(node: Any) -> torch.Tensor:
    return torch.zeros(node.meta["val"].shape, dtype=torch.float64)


def _wide(value: Any) -> Any:
    return value.double() if torch.is_tensor(value) and value.is_floating_point() else value
