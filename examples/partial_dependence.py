"""The estimators work with existing tools: partial dependence from scikit-learn, intervals from MAPIE.

Needs `pip install mapie`. Writes partial_dependence.png to the working directory.
"""

from pathlib import Path

import pandas as pd
from mapie.regression import SplitConformalRegressor
from sklearn.inspection import PartialDependenceDisplay
from sklearn.model_selection import train_test_split

import convexrelu as cr

table = pd.read_csv(Path(__file__).with_name("grunfeld.csv"))
names = ["value", "capital"]
X, y = table[names].to_numpy(), table["invest"].to_numpy()
X_train, X_rest, y_train, y_rest = train_test_split(X, y, train_size=0.5, random_state=0)
X_calibrate, X_test, y_calibrate, y_test = train_test_split(X_rest, y_rest, train_size=0.5, random_state=0)

model = cr.ConvexReLURegressorCV().fit(X_train, y_train)
print(model.result_)
print(pd.Series(model.feature_importances_, names).round(2).to_string())

display = PartialDependenceDisplay.from_estimator(model, X_train, names, feature_names=names)
display.figure_.savefig("partial_dependence.png")

conformal = SplitConformalRegressor(model, confidence_level=0.9, prefit=True)
_, intervals = conformal.conformalize(X_calibrate, y_calibrate).predict_interval(X_test)
covered = (intervals[:, 0, 0] <= y_test) & (y_test <= intervals[:, 1, 0])
print(f"90% intervals cover {covered.sum()} of {len(covered)} held-out rows")
