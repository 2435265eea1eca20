"""From parsed options to what the library takes: weights and keywords."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..core.network import Network
from ..fitting.options import Options
from ..models.files import load
from ..models.model import Model, ModelSet
from .console import ProgressLines

TORCH_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin")
MODEL_OPTIONS = ("loss", "intercept", "skip", "free_biases", "bias", "max_inputs")
_ARRAYS = ("hidden", "bias", "output", "intercept", "linear")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def fit_keywords(args: Namespace) -> dict[str, Any]:
    """The keywords of `fit` that the user gave, checked before any long work."""
    options = given(args, *(field.name for field in fields(Options)))
    Options(**options)
    return {**given(args, *MODEL_OPTIONS), **options, "verbose": ProgressLines()}


def read_model(path: str) -> Model | None:
    """The model in a file, unless its name says that it holds bare weights."""
    if Path(path).suffix.lower() in (*TORCH_SUFFIXES, ".npz"):
        return None
    if isinstance(model := load(path), ModelSet):
        raise ValueError(f"{path} holds {len(model.models)} networks, and certify judges one; use verify")
    return model


def read_weights(path: str, n_features: int) -> Network:
    """An .npz, or torch weights. Neither runs pickled code."""
    if Path(path).suffix.lower() in TORCH_SUFFIXES:
        from ..exchange.torch_modules import load_state_dict

        return Network.from_torch(load_state_dict(path), n_features)
    with open(path, "rb") as file:
        try:
            arrays: dict[str, Any] = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except Exception as error:  # a damaged archive can raise almost anything
            raise ValueError(f"{path} is cut off, or holds more than arrays of numbers ({error})") from error
    if not set(_ARRAYS[:3]) <= arrays.keys() <= set(_ARRAYS):
        raise ValueError(
            f"{path} holds {list(arrays)}; it needs hidden, bias and output, and may add intercept and linear"
        )
    return Network(**arrays)
