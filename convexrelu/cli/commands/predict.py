"""``convexrelu predict``: CSV with one row for each row of the table."""

import csv
import io
import sys
from argparse import Namespace

import numpy as np

from ...models.files import load
from ...models.model import Label
from ..console import printable, say
from ..inputs import read_data
from ..tables.numbers import NUMBER


def run(args: Namespace) -> int:
    model = load(args.model)
    data = read_data(args, model, with_target=False)
    for note in data.notes:
        say(f"note: {note}")
    columns: dict[str, np.ndarray]
    if model.settings.classifies:
        classes, chances = model.classes or (-1, 1), model.predict_proba(data.X)
        labels = np.array([_as_cell(label) for label in classes], dtype=object)
        columns = {"prediction": labels[chances.argmax(axis=1)]}
        columns |= {printable(f"probability_{label}"): chances[:, k] for k, label in enumerate(classes)}
    else:
        columns = {"prediction": model.predict(data.X)}

    cells = np.full((len(data.kept), len(columns)), "", dtype=object)
    for k, values in enumerate(columns.values()):
        cells[data.kept, k] = values  # as Python floats, which print the digits that read back exactly
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # what tables are read as, whatever the locale
    csv.writer(sys.stdout, lineterminator="\n").writerows([list(columns), *cells.tolist()])
    return 0


def _as_cell(label: Label) -> str:
    """A label that a spreadsheet will show, and not run as a formula."""
    text = printable(str(label))
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
