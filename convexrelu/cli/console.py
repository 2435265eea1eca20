"""What reaches the terminal: reports on standard output, everything else on standard error."""

import contextlib
import io
import json
import logging
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..fitting.options import Progress

type Fields = dict[str, Any]  # of a report in JSON
Rows = Sequence[tuple[str, str]]

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ROWS = re.compile(r"(?<!\w)'[^']*'|\brows? (\d+)(?: and (\d+))?(?: of X|, counting from 0)?")
_SWITCHES = {"prove=False": "--no-prove", "scale=False": "--no-scale", "bias=False": "--no-bias"}
_KEYWORD = re.compile(
    r"(?<![\w'-])(?:bias=(?=False)"
    r"|(?:effort|free_biases|intercept|lam|loss|method|proof|prove|quick|scale|skip|solver|tol)="
    r"|(?:column_scales|max_inputs|max_norm|n_jobs|n_patterns|time_limit)\b=?)(?:'\w+'|[\w+-]+(?:\.[\w+-]+)?)?"
)


class TableError(ValueError):
    """Its message already speaks of options, and holds the user's own names, so `as_flags` must skip it."""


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


def named_lines(lines: Sequence[int], separator: str = ", ") -> str:
    return f"line{'s' * (len(lines) > 1)} {listed(lines, 8, separator)}"


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_report(as_json: bool, fields: Fields, *sections: Rows | str) -> None:
    """The `fields` as JSON; or the `sections`, each of labelled lines or plain text, a blank line apart."""
    if as_json:
        print_json(fields)
        return
    blocks = (
        section if isinstance(section, str) else "\n".join(f"{label:<15}{text}" for label, text in section)
        for section in sections
    )
    print(printable("\n\n".join(filter(None, blocks))))


def print_json(fields: Fields) -> None:
    text = json.dumps(fields, default=lambda array: array.tolist())
    strict = json.loads(text, parse_constant=lambda _: None)  # JSON has no NaN or infinity
    print(json.dumps(strict, indent=2))


class ProgressLines:
    """Says where long work stands: nothing at first, then at growing intervals, so that a log stays short."""

    def __init__(self) -> None:
        self._due = 2.0

    def __call__(self, progress: Progress) -> None:
        if progress.seconds >= self._due:
            say(str(progress))
            self._due = progress.seconds + min(2 + progress.seconds / 5, 30)


@contextlib.contextmanager
def citing_lines(lines: Sequence[int]) -> Iterator[None]:
    """Make the library's errors and warnings, which count rows from 0, cite the table's `lines` instead."""

    def place(match: re.Match[str]) -> str:
        cited = [lines[int(row)] for row in match.groups() if row]
        return named_lines(cited, " and ") if cited else match[0]  # a quoted label, such as 'row 12', stays

    def cite(message: object) -> str:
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
