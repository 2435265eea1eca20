"""Our time beside other solvers of the convex program, at equal objective, on one thread.

    python -m benchmarks.peers [--adelie PYTHON]

adelie needs an old Python and numpy, so it runs only in a given environment: Python 3.11, adelie, numpy<2.
"""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import convexrelu as cr

from . import tables
from .measure import best_time, header, row, smooth, usual_lam, warm_up
from .scip_polar import largest_score

ADELIE_CASES = (("topo", 1000), ("airquality", 1000), ("autompg", 300), ("diabetes", 100), ("diabetes", 500))


def against_clarabel():
    header(
        "Table", "Patterns", "cvxpy + Clarabel, s", "Ours, certified, s", "Ratio", "Its objective / ours − 1"
    )
    for name in ("mcycle", "stackloss", "topo"):
        (X, y), lam = tables.scaled(name), usual_lam(name)
        patterns = cr.enumerate_patterns(X)  # not on its clock

        def solve(X=X, y=y, lam=lam, patterns=patterns):
            program = cr.convex_program(X, y, lam, patterns)
            program.problem.solve("CLARABEL")
            return program.network()

        theirs, network = best_time(solve)
        ours, result = best_time(lambda X=X, y=y, lam=lam: cr.fit(X, y, lam, n_jobs=1))
        assert result.certified
        row(
            name,
            len(patterns),
            theirs,
            ours,
            theirs / ours,
            result.problem.objective(network) / result.objective - 1,
        )


def against_adelie(python, folder):
    header("Table", "Patterns", "adelie, s", "Its objective / ours − 1", "Ours to pass it, s", "Ratio")
    for name, count in ADELIE_CASES:
        (X, y), lam = tables.scaled(name), usual_lam(name)
        patterns = cr.sample_patterns(X, count)
        np.savez(folder / "problem.npz", Z=np.c_[X, np.ones(len(X))], y=y, patterns=patterns, lam=lam)
        script = Path(__file__).with_name("adelie_fit.py")
        subprocess.run([python, script, folder / "problem.npz", folder / "result.npz"], check=True)
        found = np.load(folder / "result.npz")
        vectors, signs = found["vectors"], np.repeat([1, -1], len(patterns))
        objective = cr.Problem(X, y, lam).path_norm_objective(
            cr.Network(vectors[:, :-1], vectors[:, -1], signs)
        )
        result = cr.fit(X, y, lam, prove=False, n_jobs=1)
        ours = min(point.seconds for point in result.history if point.objective <= objective * (1 + 1e-6))
        theirs = float(found["seconds"])
        row(name, len(patterns), theirs, objective / result.objective - 1, ours, theirs / ours)


def against_scip():
    header("Residual", "SCIP, s", "Its bound / our P", "Ours, s", "Through the checker, s", "Ratio")
    for n, d in ((50, 2), (50, 4), (50, 6)):
        X, y = smooth(n, d)
        result = cr.fit(X, y, 1e-2)
        Z, model = np.c_[result.problem.distinct.X, np.ones(n)], cr.Model.from_fit(result)
        rho, began = result.certificate.dual / result.certificate.polar_bound, time.perf_counter()
        bound = max(largest_score(Z, sign * rho, 60)[1] for sign in (1, -1))
        theirs = time.perf_counter() - began
        quick, checked = (
            best_time(partial(cr.verify, model, X, y, quick=each), 0.3)[0] for each in (True, False)
        )
        row(f"{n} × {d}", theirs, f"{bound:.5f}", quick, checked, theirs / checked)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adelie", metavar="PYTHON", help="an interpreter that can import adelie")
    python = parser.parse_args().adelie
    warm_up()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        against_clarabel()
        against_scip()
        if python:
            against_adelie(python, Path(folder))


if __name__ == "__main__":
    main()
