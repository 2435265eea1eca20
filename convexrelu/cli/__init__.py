"""The ``convexrelu`` command. Nothing heavy is imported until a subcommand runs, so ``--help`` is quick."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from . import console
from .parser import build_parser

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return its exit status."""
    args = build_parser().parse_args(argv)
    args.words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:  # the process is ours: spare it from scanning numba and pandas for garbage, also at exit
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        with console.plain_messages():
            status = importlib.import_module(f"{__name__}.commands.{args.command}").run(args)
            sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader has enough, as `head` does; Python must not flush to it at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        console.say("interrupted before there was a result")
        return _INTERRUPTED
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "there is not enough memory; use fewer rows or features"
    except console.TableError as error:
        message = str(error)
    except (ValueError, ImportError) as error:
        message = console.as_flags(str(error))
    console.say(f"convexrelu {args.command}: error: {message}")
    return _BAD_INPUT
