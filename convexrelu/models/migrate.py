"""Turn a pickle of an estimator from release 0.1.0 into a model file.

    python -m convexrelu.models.migrate old.pickle model.json

A pickle names modules that have since moved. Here each of its classes becomes a stand-in that only holds
its fields, and those fields are what a version 1 model file stores.
"""

import argparse
import os
import pickle
from typing import Any

from .files import parse, save
from .model import Model, ModelSet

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


def migrate(source: str | os.PathLike[str], destination: str | os.PathLike[str]) -> None:
    """Write the estimator's networks to a new model file."""
    if os.path.lexists(destination):
        raise ValueError(f"{destination} exists; choose another name")
    with open(source, "rb") as file:
        try:
            model = _model(_Unpickler(file).load())
        except Exception as error:  # a damaged pickle can raise almost anything
            raise ValueError(
                f"{source} is not a plain pickle of a fitted estimator from release 0.1.0 ({error}); "
                "load it under that release, and save to_model(index) for each network"
            ) from error
    save(model, destination)


def _model(estimator: Any) -> Model | ModelSet:
    if not type(estimator).__name__.startswith("ConvexReLU"):
        raise ValueError(f"it holds a {type(estimator).__name__}")
    models = estimator.state.get("_models", ())
    if len(models) != estimator.state.get("_n_networks"):
        raise ValueError("its fit was never finished")
    fields = map(_plain, models)
    found = tuple(parse({**each, "n_features": len(each["network"]["linear"])}) for each in fields)
    return ModelSet(found) if found[1:] else found[0]


def _plain(value: Any) -> Any:
    """`value` with a dictionary for each stand-in."""
    kind = type(value).__name__
    if kind in ("Status", "getattr"):  # Python pickles a member of an enum by its value, or by its name
        return value.args[-1].lower().replace("_", " ")
    if isinstance(value, _StandIn):
        fields = dict(zip(_BY_POSITION[kind], value.args, strict=True)) if value.args else value.state
        return {name: _plain(field) for name, field in fields.items()}
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m convexrelu.models.migrate", description="Make a model file of a pickle."
    )
    parser.add_argument("pickle", help="written by pickle.dump under release 0.1.0")
    parser.add_argument("model", help="the model file to write")
    args = parser.parse_args(argv)
    try:
        migrate(args.pickle, args.model)
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
