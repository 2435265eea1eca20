"""SCIP as a second oracle for the polar value, on residuals too large for the exact one.

    python tests/scip.py [COUNT [ROWS [FEATURES [SECONDS]]]]

It needs PySCIPOpt, and by default takes 3 residuals of 50 × 6, with at most 600 s for each sign.
"""

import sys

import numpy as np
from samples import noisy
from soundness import SEARCHES, checked_polar, search_records

import convexrelu as cr

TOLERANCE = 1e-4


def largest_score(Z, rho, seconds):
    """The best neuron's score that SCIP finds, and its bound on max Σ ρ_i relu(z_i·w) over ‖w‖ ≤ 1.

    Only the positive samples need a binary, with ‖z_i‖ as the big M.
    """
    import pyscipopt as scip

    model = scip.Model()
    model.hideOutput()
    model.setParams({"limits/time": seconds, "limits/gap": TOLERANCE / 4, "numerics/feastol": 1e-7})
    w, terms = [model.addVar(lb=-1, ub=1) for _ in Z.T], []
    model.addCons(scip.quicksum(each * each for each in w) <= 1)
    for z, weight, big in zip(Z.tolist(), rho.tolist(), np.linalg.norm(Z, axis=1).tolist(), strict=True):
        inner, output = scip.quicksum(a * b for a, b in zip(z, w, strict=True)), model.addVar(ub=big)
        model.addCons(output >= inner)
        if weight > 0:
            on = model.addVar(vtype="B")
            model.addCons(output <= big * on)
            model.addCons(output <= inner + big * (1 - on))
        terms.append(weight * output)
    model.setObjective(scip.quicksum(terms), "maximize")
    model.optimize()
    best = np.array([model.getVal(each) for each in w])
    return rho @ np.maximum(Z @ best, 0) / np.linalg.norm(best), model.getDualbound()


def compare(seed, n, d, seconds=600):
    """SCIP's limits on a fit's polar value, over the proven P; and which searches agree with them.

    A search agrees if it proves just above SCIP's bound, to the checker too, and not just below its neuron.
    """
    result = cr.fit(*noisy(seed, n, d), 0.02)
    problem, dual, P = result.problem, result.certificate.dual, result.certificate.polar_bound
    Z = np.column_stack((problem.distinct.X, np.ones(len(dual))))
    low, high = np.max([largest_score(Z, sign * dual / P, seconds) for sign in (1, -1)], axis=0)
    below, above, agreeing = P * low * (1 - 1e-11), P * high * (1 + TOLERANCE), []
    for search in SEARCHES:
        records = search_records(problem, dual, search, above, work=1e11)
        proves = records and checked_polar(problem, dual, records) <= above
        if proves and not search_records(problem, dual, search, below, work=1e11):
            agreeing.append(search)
    return low, high, tuple(agreeing)


if __name__ == "__main__":
    count, *sizes = *map(int, sys.argv[1:]), *(3, 50, 6)[len(sys.argv) - 1 :]
    faults = 0
    for seed in range(count):
        low, high, agreeing = compare(seed, *sizes)
        print(f"seed {seed}: SCIP puts polar/P in [{low:.7f}, {high:.7f}]; agreeing: {agreeing}", flush=True)
        faults += low > 1 or agreeing != SEARCHES
    sys.exit(faults > 0)
