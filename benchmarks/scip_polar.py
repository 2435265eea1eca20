"""The polar problem as a mixed-integer program, for SCIP."""

import numpy as np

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
