"""Remove each rounding allowance from the checker in turn, and see which test fails.

    python tests/checker/allowances.py [MODULE ...]

It takes a few minutes, and changes no file. An allowance is a call of `gamma`, a constant for underflow, a
factor just above 1, or one of `USES`. A test must fail without it, unless `SPARE` says why none does.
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
USES = {
    "instance": ["most - mean + ", "np.abs(low) + ", " + doubt @ np.abs(A)", " + underflow * doubt.any()"],
    "free_terms": [" + doubt"],
    "bound": [" + (np.abs(T) + reach) * free.target_errors", "distance.sum() + ", " + missed.sum()"],
    "presolve": [" * (1 + skew(basis))"],
    "line": [" + hinge_error", " + error_x + error_b"],
    "frame": [" - skew(V)", "errors.sum() + "],
    "boxes": ["frame.allowance + ", " + self.frame.errors[cut]", " * frame.shrink"],
    "leaves": [" + np.abs(low) + error", " + errors", " + errors[:, None] + errors"],
    "polar": [" + error", " / (1 - skew(axes))"],
}
"""Places where an error that was found elsewhere is charged. The first match of each is cut out."""

# Errors reach their worst case only when every rounding goes the same way, and each allowance has a quarter
# to spare. So on inputs that a test can build, a small allowance may hide behind a larger one.
_OWN_ROUNDING = "covers the rounding of another allowance, which is of second order"
SPARE = {
    "rounding.gamma: 1.25": _OWN_ROUNDING,
    "instance.outputs: gamma(m + 4)": _OWN_ROUNDING,
    "instance._objective: gamma(3 * c + 60)": "exp and log err by less than the outputs' own allowance adds",
    "free_terms.projection_distance: 1.01": "hides behind the tenth taken off the least eigenvalue",
    "bound.largest_activation: 2.02": _OWN_ROUNDING,
    "bound.largest_activation: 1.01": _OWN_ROUNDING,
    "bound.lower_bound: gamma(copies - 1)": "NumPy adds pairwise, so it loses less than the terms' allowance",
    "bound.lower_bound: gamma(5)": "a few roundings, behind the allowance on the dual's terms",
    "bound.lower_bound: 1.01": _OWN_ROUNDING,
    "bound.lower_bound: gamma(U.shape[1] + 16)": "a few roundings, behind the allowance on the dual's terms",
    "presolve.simplified: 1.01": _OWN_ROUNDING,
    "presolve.simplified: 1.01 #2": _OWN_ROUNDING,
    "line.line_bound: 1.01": _OWN_ROUNDING,
    "line.line_bound: gamma(2)": "hides behind the error of the mass, which each step carries too",
    "line.line_bound: gamma(4)": "hides behind the running sums' errors and the last factor",
    "line.line_bound: gamma(4) #2": "hides behind the running sums' errors and the last factor",
    "line.line_bound: 1.25": "a cone misjudged by so little has its extreme at an edge, to second order",
    "line.line_bound: 1e-300": "a cone misjudged by so little has its extreme at an edge, to second order",
    "line.line_bound: gamma(16)": "hides behind the running sums' errors",
    "frame.make_frame: gamma(2 * p + 4)": "hides behind the error of the samples, which is as large",
    "frame.make_frame: gamma(n + p + 16)": "hides behind the error of ℓ, which is as large",
    "boxes._close_batch: gamma(p + 2)": "hides behind the frame's allowance",
    "boxes._close_batch: gamma(len(cut) + p + 24)": "hides behind the margin of `semidefinite`",
    "boxes._close_batch: gamma(2 * p + 24)": "in a tight box both sides are alike, and the frame covers one",
    "boxes._close_batch: gamma(p + 8)": "hides behind the tenth of the slack that is kept",
    "boxes: + self.frame.errors[cut]": "a sign misjudged by so little costs less than the frame's allowance",
    "cancellation._closes: 1.01": _OWN_ROUNDING,
    "cancellation._closes: gamma(n + 24)": "hides behind the margin of `semidefinite`",
    "cancellation._closes: gamma(n + 8)": "hides behind the margin of `semidefinite`",
    "polar.forming_error: 2.1": _OWN_ROUNDING,
    "polar.cone_bounds: gamma(4) #2": "hides behind the allowance on the cross product",
    "polar.cone_bounds: gamma(12)": "hides behind the allowance on the cross product",
    "polar.join_planes: gamma(12)": "hides behind the allowance in `skew`",
}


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
    for use in USES.get(module, ()):
        assert use in source
        yield f"{module}: {use.strip()}", source.replace(use, "", 1)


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
