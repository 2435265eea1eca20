"""Call a function in a process of its own, which can be stopped when the function cannot."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from ..kernels.clock import Deadline, paused_clock

# multiprocessing would run the user's script again, and refuses to start inside a worker of its own.
# Ctrl-C is left to the caller, who reports it and ends the child.
_SERVE = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__} as m; m._serve()"


def call_isolated(function: Callable[..., Any], args: tuple[Any, ...], time_limit: float | None) -> Any:
    """`function(*args)`; None if `time_limit` or the system ends it first. Its imports are off the clock."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    deadline, pipe = Deadline(time_limit), subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE], stdin=pipe, stdout=pipe, env=environment
    ) as child:
        assert child.stdin and child.stdout
        try:
            with paused_clock():
                pickle.dump(function, child.stdin)
                child.stdin.flush()
                child.stdout.read(1)
            answer, _ = child.communicate(pickle.dumps(args), deadline.share())
        except subprocess.TimeoutExpired:
            return None
        finally:
            child.kill()
            child.wait()
    if child.returncode > 0:
        raise RuntimeError(f"the process that ran {function.__name__} failed; its error is above")
    return pickle.loads(answer) if child.returncode == 0 else None


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    function = pickle.load(sys.stdin.buffer)
    answers.write(b"!")  # ready
    answers.flush()
    pickle.dump(function(*pickle.load(sys.stdin.buffer)), answers)
    answers.flush()
