"""How kernels are compiled and cached.

Kernels release the GIL, never allocate, and use strict IEEE arithmetic: the rounding analysis of the
proof reads the code as written.
"""

import contextlib
import gc
import hashlib
import logging
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from .linking import KernelCompiler, StepCompiler
from .references import as_parameter

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}
_seconds_compiling = 0.0


def clock() -> float:
    """A clock in seconds that stands still while kernels are compiled or loaded."""
    return time.perf_counter() - _seconds_compiling


@cache
def _kernel_sources() -> str:
    """A digest of every file that holds compiled code."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    marks = (b"@step", b"@kernel", b"@intrinsic")
    return hashlib.sha256(b"".join(text for text in sources if any(m in text for m in marks))).hexdigest()


@cache
def _announce() -> None:
    logging.getLogger("convexrelu").info("compiling the kernels that this fit needs; later runs reuse them")


class _Cache(FunctionCache):
    """Numba's disk cache, keyed on all our kernels: its own key would miss a changed callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The version is compared before the index is unpickled, which an upgrade may have made impossible.
        self._cache_file._version += _kernel_sources()

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs a recompilation, not the fit
            super().save_overload(sig, data)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        if found is None:
            _announce()
        return found


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    compiled: Any = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles
        compiled._cache = _Cache(function)
    compile_for = compiled._compile_for_args

    def compile_off_the_clock(*args: Any) -> Any:
        global _seconds_compiling
        began, collecting = clock(), gc.isenabled()
        gc.disable()  # the compiler makes millions of objects; scanning them takes a fifth of its time
        try:
            return compile_for(*args)
        finally:
            if collecting:
                gc.enable()
            _seconds_compiling += clock() - began

    compiled._compile_for_args = compile_off_the_clock
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It can read a named tuple's fields by name only."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": StepCompiler}
    compiled: Any = numba.njit(**options)(function)
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda args, kwargs: template_for(tuple(map(as_parameter, args)), kwargs)
    return compiled
