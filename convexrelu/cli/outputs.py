"""The files that commands write. Each path is checked before the work, and written in one step after it."""

import os
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..fitting.result import Fit
from ..models.files import atomic_file, save
from ..models.model import Model
from ..models.scaling import Scaling
from .inputs import TORCH_SUFFIXES, given
from .tables.dataset import Dataset
from .tables.grid import SUFFIXES as TABLE_SUFFIXES

_PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def check_outputs(args: Namespace) -> None:
    """Refuse paths that cannot be written, or that would destroy an input."""
    inputs = [_identity(path) for path in given(args, "table", "network", "model").values()]
    outputs = given(args, "out", "plot", "proof")
    for option, path in outputs.items():
        if fault := _fault(path, inputs):
            raise ValueError(f"--{option} {path}: {fault}")
    plot, proof = outputs.get("plot"), outputs.get("proof")
    if proof and Path(proof).suffix.lower() in (*TABLE_SUFFIXES, *TORCH_SUFFIXES, ".json", ".npz"):
        raise ValueError(f"--proof {proof}: a proof is a zip archive, so give it a name such as proof.zip")
    if plot is not None and Path(plot).suffix.lower() not in _PICTURES:
        raise ValueError(f"--plot {plot}: the name must end in one of {', '.join(_PICTURES)}")
    if plot and args.out and os.path.realpath(plot) == os.path.realpath(args.out):
        raise ValueError(f"--out and --plot both name {plot}")


def check_model_name(path: str | None, *, scaled: bool) -> None:
    """A name that says table or weights is a slip, and writing a model there could destroy one."""
    suffix = Path(path or "").suffix.lower()
    if suffix in (*TABLE_SUFFIXES, *TORCH_SUFFIXES):
        raise ValueError(f"--out {path}: a model file is JSON, so give it a name such as model.json")
    if suffix == ".npz" and scaled:
        raise ValueError(f"--out {path}: an .npz cannot hold the scaling; give a name such as model.json")


def _identity(path: str) -> tuple[int, int] | None:
    """The same for every link to a file; "-" is whatever standard input was redirected from."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _fault(path: str, inputs: list[tuple[int, int] | None]) -> str | None:
    target = Path(os.path.realpath(path))
    if path == "-" or path.endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
        return "it must name a file"
    if target.exists() and _identity(path) in inputs:
        return "that would overwrite an input; choose another name"
    if not target.parent.is_dir():
        return f"there is no folder {target.parent}"
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        return "you may not write there"
    return None


def model_of(fit: Fit, data: Dataset, scaling: Scaling | None, truncation: float | None) -> Model:
    """A fit to `data`, under the table's names."""
    return Model.from_fit(
        fit,
        scaling=scaling,
        columns=data.columns,
        target=data.target,
        classes=data.classes,
        truncation=truncation,
    )


def save_model(model: Model, path: str) -> None:
    """A model file, or the bare weights when the name ends in .npz."""
    if Path(path).suffix.lower() == ".npz":
        with atomic_file(path) as file:
            np.savez(file, **asdict(model.network))
    else:
        save(model, path)


def save_figure(figure: Any, path: str) -> None:
    with atomic_file(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
