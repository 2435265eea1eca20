"""Follow the optimum as λ falls, then bound the path norm instead of penalising it."""

from pathlib import Path

import pandas as pd

import convexrelu as cr

table = pd.read_csv(Path(__file__).with_name("engel.csv"))
scaling = cr.Scaling.from_data(table["income"], table["foodexp"])
X, y = scaling.transform(table["income"]), scaling.transform_target(table["foodexp"])

path = cr.fit_path(X, y, n_lams=8)
for fit in path:
    print(f"λ {fit.lam:.1e}  gap {fit.gap:.0e}  {fit.network}")

# The two problems have the same solutions: bounding the norm at a penalised fit's gives the same error.
penalised = path[-1]
constrained = cr.fit_constrained(X, y, max_norm=penalised.network.path_norm)
print(f"Mean squared error, penalised:   {penalised.problem.data_loss(penalised.network):.5f}")
print(f"Mean squared error, constrained: {constrained.objective:.5f}")
