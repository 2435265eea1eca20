"""How far from its optimum does scikit-learn's MLPRegressor stop?"""

from pathlib import Path

import pandas as pd
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

import convexrelu as cr

table = scale(pd.read_csv(Path(__file__).with_name("stackloss.csv")))
X, y = table[:, :-1], table[:, -1]
mlp = MLPRegressor(alpha=0.1, solver="lbfgs", max_iter=5000, random_state=0).fit(X, y)
judgement = cr.certify(mlp, X, y)  # λ and the free biases follow from the MLP's settings
print(judgement)
