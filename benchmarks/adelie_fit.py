"""Runs in adelie's own environment: solve the convex program over given patterns, and save the groups.

python adelie_fit.py PROBLEM.npz RESULT.npz
"""

import sys
import time

import adelie
import numpy as np

problem = np.load(sys.argv[1])
Z, y, patterns = problem["Z"], problem["y"], problem["patterns"]
(n, p), count = Z.shape, len(patterns)

began = time.perf_counter()
cones = [np.where(pattern[:, None], -Z, Z) for pattern in patterns]
state = adelie.grpnet(
    adelie.matrix.convex_relu(np.asfortranarray(Z), np.asfortranarray(patterns.T)),
    adelie.glm.gaussian(y),
    constraints=[adelie.constraint.linear(cone, np.full(n, -np.inf), np.zeros(n)) for cone in cones + cones],
    groups=p * np.arange(2 * count),
    penalty=np.ones(2 * count),
    lmda_path=float(problem["lam"]) / 2 * np.geomspace(30, 1, 6),  # its loss is half ours
    intercept=False,
    early_exit=False,
    progress_bar=False,
)
seconds = time.perf_counter() - began
np.savez(sys.argv[2], vectors=state.betas[-1].toarray().reshape(2 * count, p), seconds=seconds)
