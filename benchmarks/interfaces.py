"""Time and peak memory of each public function, estimator and command, at two sizes ten times apart.

    python -m benchmarks.interfaces [NAME ...]

Each job runs in a process of its own. Functions are timed warm; commands are timed as whole processes.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import convexrelu as cr

from .measure import best_time, header, row, smooth

# name: (rows of the small input, the call). X has two features, and `model` is a saved fit to it.
FUNCTIONS = {
    "fit": (1000, "cr.fit(X, y, 1e-3)"),
    "fit, large": (10_000, "cr.fit(X, y, 1e-3)"),
    "fit, enumerate": (10, "cr.fit(X, y, 1e-3, method='enumerate')"),
    "fit, sample": (100, "cr.fit(X, y, 1e-3, method='sample')"),
    "enumerate_patterns": (30, "cr.enumerate_patterns(X)"),
    "sample_patterns": (1000, "cr.sample_patterns(X, 1000)"),
    "convex_program": (100, "cr.convex_program(X, y, 1e-3, cr.sample_patterns(X, 100))"),
    "fit_path": (200, "cr.fit_path(X, y)"),
    "fit_constrained": (1000, "cr.fit_constrained(X, y, 10)"),
    "interpolate": (20, "cr.interpolate(X, y)"),
    "local_complexity": (100, "cr.local_complexity(X, 0.1, 5, n_draws=10)"),
    "certify": (1000, "cr.certify(model.network, X, y, 2e-3)"),
    "save, load": (1000, "cr.save(model, 'copy.json'), cr.load('copy.json')"),
    "verify": (1000, "cr.verify(model, X, y)"),
    "Model.predict": (1000, "model.predict(X)"),
    "cross_validate": (200, "cr.cross_validate(X, y)"),
    "ConvexReLURegressor": (1000, "cr.ConvexReLURegressor().fit(X, y)"),
    "ConvexReLURegressorCV": (200, "cr.ConvexReLURegressorCV().fit(X, y)"),
    "ConvexReLUClassifier": (1000, "cr.ConvexReLUClassifier().fit(X, y > 0)"),
    "plot_fit": (1000, "cr.plot_fit(model, X, y).figure.savefig('fit.png')"),
    "compare": (100, "cr.compare(X, y, 1e-3, widths=20, seeds=1, steps=200)"),
}
COMMANDS = {
    "convexrelu --help": (1000, "--help"),
    "convexrelu fit --lam": (1000, "fit table.csv --lam 1e-3"),
    "convexrelu fit": (200, "fit table.csv"),
    "convexrelu predict": (1000, "predict model.json table.csv"),
    "convexrelu verify": (1000, "verify model.json table.csv"),
    "convexrelu certify": (1000, "certify model.json table.csv --lam 1e-3"),
    "convexrelu compare": (100, "compare table.csv --lam 1e-3 --widths 20 --seeds 1 --steps 200"),
}


def time_function(name, n):
    """The child process's side."""
    X, y = smooth(n, 2)
    names, code = {"cr": cr, "X": X, "y": y, "model": cr.load("model.json")}, FUNCTIONS[name][1]
    with warnings.catch_warnings(action="ignore"):
        eval(code, names)
        print(best_time(lambda: eval(code, names), 0.3)[0])


def run(arguments, folder, **environment):
    """A child's output, wall time, and peak memory in MB."""
    path = os.pathsep.join((str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")))
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, **environment},
        stdout=subprocess.PIPE,
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return output, time.perf_counter() - began, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def measure(name, n, folder):
    X, y = smooth(n, 2)
    np.savetxt(folder / "table.csv", np.c_[X, y], delimiter=",", header="a,b,y", comments="")
    run(["convexrelu", "fit", "table.csv", "--lam", "1e-3", "--out", "model.json"], folder)
    if name in COMMANDS:
        return run(["convexrelu", *COMMANDS[name][1].split()], folder)[1:]
    output, _, memory = run(["benchmarks.interfaces", "--child", name, str(n)], folder)
    return float(output), memory


def main(names):
    jobs = FUNCTIONS | COMMANDS
    header("Interface", "Rows", "Seconds", "MB", "Ten times the rows: seconds", "MB", "Ratio of times")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or jobs:
            n = jobs[name][0]
            small, large = (measure(name, rows, Path(folder)) for rows in (n, 10 * n))
            row(f"`{name}`", n, *small, *large, large[0] / small[0])
        if not names:
            header("With nothing compiled", "Seconds", "MB")
            command = ["convexrelu", *COMMANDS["convexrelu fit --lam"][1].split()]
            row("`convexrelu fit --lam`", *run(command, folder, NUMBA_CACHE_DIR=f"{folder}/cache")[1:])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        time_function(sys.argv[2], int(sys.argv[3]))
    else:
        main(sys.argv[1:])
