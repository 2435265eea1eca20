"""``convexrelu predict``: CSV with one row for each row of the table."""

import csv
import io
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.losses import LOSSES
from ...models.files import load
from ...models.model import Label, Model, ModelSet
from ..console import named_lines, printable, quoted, say
from ..tables.dataset import Dataset, read_dataset
from ..tables.numbers import NUMBER


def run(args: Namespace) -> int:
    model = load(args.model)
    data = read_dataset(args, model, with_target=False)
    for note in (*data.notes, *_extrapolation(model, data)):
        say(f"note: {note}")
    columns = [[_as_cell(name), *map(_as_cell, cells)] for name, cells in data.copied]
    for name, values in _predictions(model, data.X):
        cells = np.full(len(data.kept), "", dtype=object)
        cells[data.kept] = values  # as Python floats, which print the digits that read back exactly
        columns.append([printable(name), *cells.tolist()])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # what tables are read as, whatever the locale
    csv.writer(sys.stdout, lineterminator="\n").writerows(zip(*columns, strict=True))
    return 0


def _predictions(model: Model | ModelSet, X: np.ndarray) -> list[tuple[str, Any]]:
    loss = LOSSES[model.models[0].settings.loss]
    word = "probability" if loss.probabilistic else "score" if loss.classifies else "prediction"
    values = (model.predict_proba(X) if loss.probabilistic else model.predict(X)).reshape(len(X), -1).T
    names: Sequence[Label]
    if not loss.classifies:
        labels, names = [], model.targets or range(1, len(values) + 1)
    else:
        labels = [("prediction", list(map(_as_cell, model.predict_labels(X).tolist())))]
        names = model.classes or (range(len(values)) if loss.couples_outputs else (-1, 1))
    titles = [f"{word}_{name}" for name in names] if len(values) > 1 else [word]
    return [*labels, *zip(titles, values, strict=True)]


def _extrapolation(model: Model | ModelSet, data: Dataset) -> list[str]:
    far = np.any([part.far_outside(data.X) for part in model.models], axis=0)
    lines = np.compress(far.any(axis=1), data.lines).tolist()
    names = quoted(np.compress(far.any(axis=0), data.feature_names).tolist())
    note = f"{named_lines(lines)}: far outside the training range of {names}, so the model extrapolates"
    return [note] if lines else []


def _as_cell(label: Label) -> str:
    """A label that a spreadsheet will show, and not run as a formula."""
    text = printable(str(label))
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
