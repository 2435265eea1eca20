"""Remove each rounding allowance from the checker in turn, and see which test fails.

    python tests/checker/allowances.py [MODULE ...]

It takes a few minutes, and changes no file. An allowance is a call of `gamma`, a constant for underflow, or a
factor just above 1. Each must be missed by a test, or be listed in `SPARE` with the reason why none can.
"""

import ast
import contextlib
import importlib
import io
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CHECKER = HERE.parents[1] / "convexrelu" / "checker"
TESTS = {
    "rounding": "test_rounding_rules.py",
    **dict.fromkeys(("losses", "instance"), "test_objective_rules.py"),
    **dict.fromkeys(("free_terms", "bound"), "test_bound_rules.py"),
    **dict.fromkeys(("presolve", "line", "frame", "boxes", "leaves"), "test_polar_rules.py"),
    **dict.fromkeys(("cancellation", "polar"), "test_polar_rules.py"),
}
SPARE = {}


def _without(node):
    """What replaces the node, if it is an allowance."""
    text = ast.unparse(node)
    if isinstance(node, ast.Call) and text.startswith("gamma("):
        return f"0.0 * {text}"
    if text in ("TINY", "_UNDERFLOW", "1e-150", "1e-250", "1e-300"):
        return "0.0"
    return {"1.01": "1.0", "1.25": "1.0", "1.5": "1.0", "2.02": "2.0", "2.1": "2.0"}.get(text)


def removals(module):
    """(name, source) for each allowance of the module. The name is "module.function: allowance"."""
    source, seen = (CHECKER / f"{module}.py").read_text("utf-8"), Counter()
    for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
        limits = {
            id(part)
            for node in ast.walk(function)
            if isinstance(node, ast.Compare)
            for part in node.comparators
        }
        nodes = [node for node in ast.walk(function) if isinstance(node, ast.expr) and id(node) not in limits]
        for node in sorted(filter(_without, nodes), key=lambda node: (node.lineno, node.col_offset)):
            lines, name = source.encode().splitlines(), f"{module}.{function.name}: {ast.unparse(node)}"
            line, seen[name] = lines[node.lineno - 1], seen[name] + 1
            lines[node.lineno - 1] = b"%b(%b)%b" % (
                line[: node.col_offset],
                _without(node).encode(),
                line[node.end_col_offset :],
            )
            yield name + f" #{seen[name]}" * (seen[name] > 1), b"\n".join(lines)


def is_missed(module, source):
    """Whether a test fails, in a process where the module has this source."""
    if (child := os.fork()) == 0:
        exec(source, vars(importlib.import_module(f"convexrelu.checker.{module}")))
        with contextlib.redirect_stdout(io.StringIO()):
            os._exit(pytest.main([str(HERE / TESTS[module]), "-x", "--tb=no", "-p", "no:cacheprovider"]))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), "the tests did not run"
    return status == pytest.ExitCode.TESTS_FAILED


if __name__ == "__main__":
    sys.path.append(str(HERE.parent))
    importlib.import_module("oracles")  # slow, so only once
    unexplained = 0
    for module in sys.argv[1:] or TESTS:
        for name, source in removals(module):
            verdict = "a test fails" if is_missed(module, source) else SPARE.get(name)
            unexplained += not verdict
            print(f"{name:60} {verdict or 'NO TEST FAILS'}", flush=True)
    sys.exit(unexplained > 0)
