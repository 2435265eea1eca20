"""How far from the optimum do SGD, Adam and L-BFGS end? Needs torch."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import convexrelu as cr

table = pd.read_csv(Path(__file__).with_name("stackloss.csv"))
X, y = table.drop(columns="stackloss"), table["stackloss"]
scaling = cr.Scaling.from_data(X, y)
X, y = scaling.transform(X), scaling.transform_target(y)

comparison = cr.compare(X, y, lam=1e-3, widths=(4, 64), seeds=2, steps=500, batch_size=8, holdout=0.25)
print(comparison)
comparison.plot()
plt.show()
