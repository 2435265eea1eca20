"""Turn a pickle of an estimator from release 0.1.0 into model files, one for each network.

    python -m convexrelu.models.migrate old.pickle STEM

A pickle names modules that have since moved. Here each of its classes becomes a stand-in that only holds
its fields, and those fields are what a version 1 model file stores.
"""

import argparse
import json
import math
import os
import pickle
from typing import Any

import numpy as np

from .files import FORMAT, checksum, write_atomically

# What rebuilds an array. No other global of a pickle is ever imported or called.
_ARRAY_GLOBALS = {
    *("numpy.dtype", "numpy.ndarray", "numpy._core.numeric._frombuffer", "_codecs.encode"),
    *("numpy._core.multiarray._reconstruct", "numpy._core.multiarray.scalar", "__builtin__.bytes"),
}
# Our own classes, and what an estimator's parameters can hold: cv, lams, random_state and verbose.
_STAND_IN_MODULES = ("convexrelu.", "sklearn.model_selection._split.", "numpy.random.", "pandas.")
_STAND_IN_BUILTINS = ("getattr", "print", "range", "slice", "xrange")
_BY_POSITION = {
    "Network": ("hidden", "bias", "output", "intercept", "linear"),
    "Scaling": ("center", "factor", "target_center", "target_scale"),
}


class _StandIn:
    """Holds what it was called with, and the state that it was given."""

    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" in _ARRAY_GLOBALS:
            return super().find_class(module, name)
        is_builtin = module in ("builtins", "__builtin__") and name in _STAND_IN_BUILTINS
        if is_builtin or f"{module}.".startswith(_STAND_IN_MODULES):
            return type(name, (_StandIn,), {})
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def migrate(source: str | os.PathLike[str], stem: str) -> list[str]:
    """Write STEM.json, or STEM-0.json and so on for several networks, and return the names."""
    with open(source, "rb") as file:
        try:
            documents = _documents(_Unpickler(file).load())
        except Exception as error:  # a damaged pickle can raise almost anything
            raise ValueError(
                f"{source} is not a plain pickle of a fitted estimator from release 0.1.0 ({error}); "
                "load it under that release, and save to_model(index) for each network"
            ) from error
    paths = [f"{stem}-{k}.json" for k in range(len(documents))] if len(documents) > 1 else [f"{stem}.json"]
    if taken := list(filter(os.path.lexists, paths)):
        raise ValueError(f"{taken[0]} exists; choose another stem")
    for path, document in zip(paths, documents, strict=True):
        write_atomically(path, f"{json.dumps(document)}\n".encode())
    return paths


def _documents(estimator: Any) -> list[dict[str, Any]]:
    if not type(estimator).__name__.startswith("ConvexReLU"):
        raise ValueError(f"it holds a {type(estimator).__name__}")
    models = estimator.state.get("_models", ())
    if len(models) != estimator.state.get("_n_networks"):
        raise ValueError("its fit was never finished")
    documents = [{"format": FORMAT, "version": 1, **_plain(model)} for model in models]
    for document in documents:
        document["n_features"] = len(document["network"]["linear"])
        document["checksum"] = checksum(document)
    return documents


def _plain(value: Any) -> Any:
    """`value` as a version 1 file writes it."""
    kind = type(value).__name__
    if kind in ("Status", "getattr"):  # Python pickles a member of an enum by its value, or by its name
        return value.args[-1].lower().replace("_", " ")
    if isinstance(value, _StandIn):
        fields = dict(zip(_BY_POSITION[kind], value.args, strict=True)) if value.args else value.state
        return {name: _plain(field) for name, field in fields.items()}
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m convexrelu.models.migrate", description="Make model files of a pickle."
    )
    parser.add_argument("pickle", help="written by pickle.dump under release 0.1.0")
    parser.add_argument("stem", help="the model files are STEM.json, or STEM-0.json, STEM-1.json and so on")
    args = parser.parse_args(argv)
    try:
        print(*migrate(args.pickle, args.stem), sep="\n")
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
