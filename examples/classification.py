"""Predict a vote from political leaning and age, with the logistic loss at its proven optimum."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

import convexrelu as cr

table = pd.read_csv(Path(__file__).with_name("anes96.csv"))
X, X_test, y, y_test = train_test_split(table[["selfLR", "age"]], table["vote"], random_state=0)

classifier = cr.ConvexReLUClassifier(lam=1e-3).fit(X, y)
print(classifier.result_)
print(f"Held-out accuracy: {classifier.score(X_test, y_test):.1%}")
print(pd.DataFrame(classifier.predict_proba(X_test[:3]), columns=classifier.classes_).round(2))
