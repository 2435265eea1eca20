"""Fit a network to its global optimum, and read the proof's verdict."""

from pathlib import Path

import pandas as pd

import convexrelu as cr

table = pd.read_csv(Path(__file__).with_name("stackloss.csv"))
X, y = table.drop(columns="stackloss"), table["stackloss"]

# `fit` takes the data as it is given, so scale it first. The estimators do that for you.
scaling = cr.Scaling.from_data(X, y)
result = cr.fit(scaling.transform(X), scaling.transform_target(y), lam=1e-3)
print(result)
print(f"No network of any width has an objective below {result.lower_bound:.9f}.")
print("First predictions:", scaling.fold(result.network).predict(X[:3]).round(1))
