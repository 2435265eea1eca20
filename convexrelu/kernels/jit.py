"""How kernels are compiled and cached.

Kernels release the GIL, never allocate, and use strict IEEE arithmetic: the rounding analysis of the
proof reads the code as written.
"""

import contextlib
import gc
import hashlib
import logging
import os
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from .clock import paused_clock
from .linking import KernelCompiler, StepCompiler
from .references import as_parameter

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}

# Compiled code takes in whatever its module imports, and no import leads up to these packages.
_ABOVE_KERNELS = frozenset(("cli", "training", "estimators", "theory", "models", "fitting", "program"))


@cache
def _source_digest(skipped: frozenset[str]) -> bytes:
    """A digest of our files outside the `skipped` packages. Numba's own would miss a callee or a constant."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if path.relative_to(root).parts[0] not in skipped:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


@cache
def _announce(job: str) -> None:
    """As a warning, which Python shows without any set-up: the wait would look like a hang."""
    logging.getLogger("convexrelu").warning("compiling %s; later runs reuse the result", job)


class _CacheFiles:
    """One file for each signature, headed by a checksum of its content and of the sources that it came from.

    Numba keeps an index beside the machine code, and a failed write can leave a new index on old code.
    Here a file that is stale, cut or half written fails its checksum, before anything is unpickled.
    """

    def __init__(self, stem: str, stamp: bytes) -> None:
        self.stem, self.stamp = stem, stamp

    def _path(self, key: Any) -> Path:
        return Path(f"{self.stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self.stamp + content).digest()

    def save(self, key: Any, data: Any) -> None:
        content = dumps((key, data))
        self._path(key).write_bytes(self._checksum(content) + content)

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError), self._path(key).open("rb") as file:
            checksum, content = file.read(32), file.read()
            if checksum == self._checksum(content):
                saved_key, data = pickle.loads(content)
                return data if saved_key == key else None
        return None


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        package = function.__module__.removeprefix("convexrelu.").split(".")
        self._job = f"the {package[1]} search" if package[0] == "search" else "the solver"
        is_above = not _ABOVE_KERNELS.isdisjoint(function.__module__.split("."))
        stamp = repr((numba.__version__, self._impl.locator.get_source_stamp())).encode()
        stamp += _source_digest(frozenset() if is_above else _ABOVE_KERNELS)
        self._cache_file: Any = _CacheFiles(os.path.join(self.cache_path, self._impl.filename_base), stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs a recompilation, not the fit
            super().save_overload(sig, data)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        if found is None:
            _announce(self._job)
        return found


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    compiled: Any = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles
        compiled._cache = _Cache(function)
    compile_for = compiled._compile_for_args

    def compile_off_the_clock(*args: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # the compiler makes millions of objects; scanning them takes a fifth of its time
        try:
            with paused_clock():
                return compile_for(*args)
        finally:
            if collecting:
                gc.enable()

    compiled._compile_for_args = compile_off_the_clock
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It can read a named tuple's fields by name only."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": StepCompiler}
    compiled: Any = numba.njit(**options)(function)
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda args, kwargs: template_for(tuple(map(as_parameter, args)), kwargs)
    return compiled
