"""From parsed options to what the library takes: data, weights and keywords."""

import contextlib
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..core.losses import LOSSES
from ..core.network import Network
from ..fitting.options import Options
from ..models.files import load
from ..models.model import Model, ModelSet
from .console import ProgressLines
from .tables.dataset import Dataset, read_dataset

TORCH_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin")
MODEL_OPTIONS = ("loss", "intercept", "skip", "free_biases", "bias", "max_inputs")
_ARRAYS = ("hidden", "bias", "output", "intercept", "linear")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def classifies(args: Namespace) -> bool:
    return args.loss is not None and LOSSES[args.loss].classifies


def fit_keywords(args: Namespace) -> dict[str, Any]:
    """The keywords of `fit` that the user gave, checked before any long work."""
    options = given(args, *(field.name for field in fields(Options)))
    Options(**options)
    return {**given(args, *MODEL_OPTIONS), **options, "verbose": ProgressLines()}


def table_name(args: Namespace) -> str:
    return "standard input" if args.table == "-" else args.table


@contextlib.contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from error


def read_data(args: Namespace, model: Model | ModelSet | None = None, *, with_target: bool = True) -> Dataset:
    """The table, as `model` reads it or else as a new fit does."""
    with _about(table_name(args)):
        data = read_dataset(args, model, with_target=with_target)
    if model and with_target and data.sample_weight is None:
        return data._replace(sample_weight=model.models[0].sample_weight)
    return data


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
    with _about(path), open(path, "rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is cut off, or was not written by numpy.savez")
        try:
            arrays: dict[str, Any] = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except Exception as error:  # a damaged archive can raise almost anything
            raise ValueError(f"it is damaged, or holds more than arrays of numbers ({error})") from error
        if not set(_ARRAYS[:3]) <= arrays.keys() <= set(_ARRAYS):
            raise ValueError(
                f"it holds {list(arrays)}; it needs hidden, bias and output, and may add intercept and linear"
            )
        return Network(**arrays)
