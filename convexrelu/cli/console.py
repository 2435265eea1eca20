"""What reaches the terminal: reports on standard output, everything else on standard error."""

import contextlib
import io
import json
import logging
import math
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..fitting.options import Progress

Rows = Sequence[tuple[str, str]]

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ROWS = re.compile(r"\brows? (\d+)(?: and (\d+))?(?: of X|, counting from 0)?")
_SWITCHES = {"prove=False": "--no-prove", "scale=False": "--no-scale", "bias=False": "--no-bias"}
_KEYWORD = re.compile(
    r"(?<![\w'-])(?:bias=(?=False)"
    r"|(?:effort|free_biases|intercept|lam|loss|method|proof|prove|quick|scale|skip|solver|tol)="
    r"|(?:column_scales|max_inputs|max_norm|n_jobs|n_patterns|time_limit)\b=?)(?:'\w+'|[\w+-]+(?:\.[\w+-]+)?)?"
)


def printable(text: str) -> str:
    """Names come from users' files, so control characters are shown rather than obeyed."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def as_flags(message: str) -> str:
    """The library's advice with its Python keywords spelled as this command's options."""

    def flag(match: re.Match[str]) -> str:
        name, _, value = match[0].replace("'", "").partition("=")
        option = "--" + name.replace("n_jobs", "jobs").replace("_", "-")
        return _SWITCHES.get(match[0], option if value in ("", "True") else f"{option} {value}")

    return _KEYWORD.sub(flag, message)


def listed(items: Sequence[object], most: int, separator: str = ", ") -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(map(str, items[:most])) + more


def quoted(names: Sequence[object], most: int = 12) -> str:
    return listed(list(map(repr, names)), most)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_report(*sections: Rows) -> None:
    """Labelled lines, with a blank line between sections."""
    blocks = ("\n".join(f"{label:<15}{text}" for label, text in section) for section in sections if section)
    print(printable("\n\n".join(blocks)))


def print_json(report: Mapping[str, Any]) -> None:
    print(json.dumps(_strict(report), indent=2, allow_nan=False))


def _strict(value: Any) -> Any:
    """`value` in JSON's own types, with null for NaN and infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class ProgressLines:
    """Says where long work stands: nothing at first, then at growing intervals, so that a log stays short."""

    def __init__(self) -> None:
        self._due = 2.0

    def __call__(self, progress: "Progress") -> None:
        if progress.seconds >= self._due:
            say(str(progress))
            self._due = progress.seconds + min(2 + progress.seconds / 5, 30)


@contextlib.contextmanager
def citing_lines(lines: Sequence[int]) -> Iterator[None]:
    """Make the library's errors and warnings, which count rows from 0, cite the table's `lines` instead."""

    def cite(message: object) -> str:
        def place(match: re.Match[str]) -> str:
            rows = [int(row) for row in match.groups() if row]
            return f"line{'s' * (len(rows) > 1)} " + " and ".join(str(lines[row]) for row in rows)

        return _ROWS.sub(place, str(message))

    with warnings.catch_warnings():
        show = warnings.showwarning
        warnings.showwarning = lambda message, *where, **more: show(cite(message), *where, **more)
        try:
            yield
        except ValueError as error:
            raise ValueError(cite(error)) from error


@contextlib.contextmanager
def plain_messages() -> Iterator[None]:
    """Show the library's log and warnings as plain lines, and let any name print in any locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("convexrelu"), logging.StreamHandler(sys.stderr)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {as_flags(str(message))}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
