"""SCIP as a second oracle for the polar value, on residuals too large for the exact one.

    PYTHONPATH=. python tests/scip.py [COUNT [ROWS [FEATURES [SECONDS]]]]

It needs PySCIPOpt, and by default takes 3 residuals of 50 × 6, with at most 600 s for each sign.
"""

import sys

import numpy as np
from samples import noisy
from soundness import SEARCHES, checked_polar, search_records

import convexrelu as cr
from benchmarks.scip_polar import TOLERANCE, largest_score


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
