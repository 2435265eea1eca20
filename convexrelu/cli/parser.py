"""The subcommands and their options. An option left as None takes the library's default."""

import argparse
import contextlib
import math
import re
from typing import Any, NoReturn

from .. import __version__
from .console import printable

_TABLE = "a CSV, text, Excel, Parquet, Feather or Stata table; - reads standard input"
_LAM = "the weight decay: the objective is mean loss + (LAM/2) * sum of squared weights"
_LOSSES = ("squared", "logistic", "softmax", "hinge", "squared_hinge")  # importing them would load NumPy
_FLAG: dict[str, Any] = {"action": "store_true", "default": None}
_COLUMNS: dict[str, Any] = {"action": "append", "metavar": "A,B"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, printable(f"{self.prog}: error: {message} (see {self.prog} --help)\n"))


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="convexrelu",
        description="Train a one-hidden-layer ReLU network to its global optimum, with a proof.",
        epilog="Exit status: 0 done; 1 verify or certify did not confirm; 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"convexrelu {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_options, summary in (
        ("fit", _fit, "fit a table, and prove how close to the optimum the fit is"),
        ("predict", _predict, "write a saved model's predictions as CSV"),
        ("verify", _verify, "check a saved model's objective and proof against its table"),
        ("certify", _certify, "judge weights trained anywhere against the optimum"),
        ("compare", _compare, "train with SGD, Adam and L-BFGS, beside the optimum"),
    ):
        add_options(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return parser


def _fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help=_TABLE)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--lam", type=_positive, help=f"{_LAM} (default: chosen by cross-validation)")
    add("--max-norm", type=_positive, metavar="M", help="least squared error with path norm at most M")
    add("--interpolate", action="store_true", help="least path norm that meets every row")
    add = parser.add_argument
    add("--truncate", type=_positive, metavar="B", help="clip predictions to [-B, B], in the target's units")
    add("--out", metavar="MODEL", help="save the model and its proof, as JSON")
    add("--plot", metavar="PNG", help="draw the fit (.png, .pdf, .svg or .jpg)")
    _add_json(parser)
    add_cross_validation(parser)
    _add_training_columns(parser)
    _add_model(parser, scales=True)
    add = _add_solving(parser).add_argument
    add("--no-prove", dest="prove", action="store_false", help="skip the proof")
    add("--method", choices=("adaptive", "enumerate", "sample"), help="which patterns (default: adaptive)")
    add("--solver", choices=("native", "clarabel"), help="clarabel needs --method enumerate or sample")
    add("--n-patterns", type=_count, metavar="N", help="how many --method sample draws (default: 1000)")
    _add_format(parser)


def add_cross_validation(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("choosing lam by cross-validation").add_argument
    add("--folds", type=_count, metavar="K", help="how many (default: 5)")
    add("--groups", metavar="COLUMN", help="rows with the same value here are held out together")
    add(
        "--one-standard-error",
        **_FLAG,
        help="the largest lam whose error is within one standard error of the least",
    )


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file written by fit --out")
    parser.add_argument("table", metavar="TABLE", help=_TABLE)
    add = parser.add_argument_group("columns").add_argument
    add("--features", **_COLUMNS, help="the model's columns, in its order, if renamed")
    add("--keep", **_COLUMNS, help="copy these columns, such as identifiers, to the output")
    add("--drop-incomplete", action="store_true", help="leave unusable rows' predictions empty")
    _add_format(parser)


def _verify(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file written by fit --out")
    parser.add_argument("table", metavar="TABLE", help="the table that it was fitted to")
    _add_json(parser)
    group = parser.add_argument_group("checking")
    add = group.add_argument
    add("--quick", **_FLAG, help="only search again, without the checker")
    add("--proof", metavar="FILE", help="also write a self-contained proof, which holds the data (.zip)")
    add("--time-limit", type=_positive, metavar="SECONDS", help="give up, as unfinished, after this long")
    _add_jobs(group)
    _add_columns(parser, "the model's")
    _add_format(parser)


def _certify(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", metavar="WEIGHTS", help="a model file, an .npz of hidden, bias and output, or a torch .pt")
    add("table", metavar="TABLE", help=_TABLE)
    add("--lam", type=_positive, help=f"{_LAM} (default: a model file's own)")
    add("--out", metavar="FILE", help="save the best network found, as a model file or an .npz")
    _add_json(parser)
    _add_training_columns(parser)
    _add_model(parser, scales=False)
    _add_solving(parser)
    _add_format(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help=_TABLE)
    add("--lam", type=_positive, required=True, help=_LAM)
    add("--out", metavar="CSV", help="save a row for each run")
    add("--plot", metavar="PNG", help="draw the comparison (.png, .pdf, .svg or .jpg)")
    _add_json(parser)
    add = parser.add_argument_group("training").add_argument
    add("--optimizers", type=_words, metavar="A,B", help="of sgd, adam and lbfgs (default: all)")
    add("--widths", type=_counts, metavar="M,N", help="hidden widths (default: 10,50,200)")
    add("--seeds", type=_count, metavar="N", help="runs for each optimizer and width (default: 3)")
    add("--steps", type=_count, metavar="N", help="gradient evaluations for each run (default: 1500)")
    add("--batch-size", type=_count, metavar="N", help="for sgd (default: 32)")
    add("--holdout", type=_positive, metavar="SHARE", help="set this share of the rows aside as test data")
    _add_training_columns(parser)
    _add_model(parser, scales=True)
    _add_solving(parser, "--effort and --time-limit limit the convex fit alone; only --steps limits training")
    _add_format(parser)


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="report as one JSON object")


def _add_columns(parser: argparse.ArgumentParser, default: str | None = None) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("columns, by name or number")
    add = group.add_argument
    add("--target", **_COLUMNS, help=f"what to predict (default: {default or 'the last column'})")
    add("--features", **_COLUMNS, help=f"from what (default: {default or 'the others'})")
    add("--weights", metavar="COLUMN", help="a weight for each row")
    add("--drop-incomplete", action="store_true", help="leave out rows with a missing or unreadable cell")
    return group


def _add_training_columns(parser: argparse.ArgumentParser) -> None:
    add = _add_columns(parser).add_argument
    add("--exclude", **_COLUMNS, help="columns to leave out")
    add("--categorical", **_COLUMNS, help="one-hot encode these, whatever they hold")
    add("--keep-totals", action="store_true", help="keep a last row that looks like totals")


def _add_model(parser: argparse.ArgumentParser, *, scales: bool) -> None:
    group = parser.add_argument_group("the model")
    add = group.add_argument
    add(
        "--loss",
        choices=_LOSSES,
        help="squared (the default) fits numbers, softmax classes, and the rest two",
    )
    add("--intercept", choices=("free", "decayed"), help="an output bias (default: none)")
    add("--skip", **_FLAG, help="a free linear term")
    add("--free-biases", **_FLAG, help="leave the hidden biases unpenalised")
    add("--no-bias", dest="bias", action="store_false", default=None, help="no hidden biases")
    add("--max-inputs", type=_count, metavar="K", help="each neuron uses at most K features (default: all)")
    if scales:
        add = group.add_mutually_exclusive_group().add_argument
        add("--column-scales", type=_numbers, metavar="S,T", help="a factor for each standardised feature")
        add("--no-scale", dest="scale", action="store_false", help="use the numbers as they are")


def _add_solving(parser: argparse.ArgumentParser, note: str | None = None) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("solving", note)
    add = group.add_argument
    add("--tol", type=_positive, help="the relative gap that counts as certified (default: 1e-6)")
    add("--effort", type=_positive, help="a counted budget; 1, the default, is about 30 s on one core")
    add("--time-limit", type=_positive, metavar="SECONDS", help="use this long, in place of --effort")
    add("--seed", type=int, help="seeds every random choice (default: 0)")
    _add_jobs(group)
    return group


def _add_jobs(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--jobs", dest="n_jobs", type=int, default=-1, metavar="N", help="cores (default: all)")


def _add_format(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table, when it cannot be worked out")
    add = group.add_argument
    add("--separator", type=_separator, metavar="CHAR", help="one character, or tab or space")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first)")
    add("--ignore-lines", type=_spans, action="extend", metavar="2,7-9", help="lines that are not data")
    add("--missing", action="append", metavar="CODE", help="also means a missing value, such as -999")
    add = group.add_mutually_exclusive_group().add_argument
    add("--header", type=_count, metavar="LINE", help="the line that names the columns")
    add("--no-header", dest="header", action="store_const", const=0, help="every line is data")


def _positive(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a positive, finite number such as 1e-3, not {text!r}")


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def _words(text: str) -> list[str]:
    return [word.strip().lower() for word in text.split(",")]


def _counts(text: str) -> list[int]:
    return [_count(word) for word in _words(text)]


def _numbers(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        if all(map(math.isfinite, numbers := [float(word) for word in _words(text)])):
            return numbers
    raise argparse.ArgumentTypeError(f"must be numbers such as 1,0.25,0, not {text!r}")


def _spans(text: str) -> list[range]:
    if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", text):
        raise argparse.ArgumentTypeError(f"must be line numbers such as 2,7-9, not {text!r}")
    ends = (sorted(map(int, part.split("-"))) for part in text.split(","))
    return [range(pair[0], pair[-1] + 1) for pair in ends]


def _separator(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one ASCII character, or tab or space, not {text!r}")
    return character
