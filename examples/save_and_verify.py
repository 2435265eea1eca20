"""Save a model with its certificate. Anyone with the data can then check the claim."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import convexrelu as cr

table = pd.read_csv(Path(__file__).with_name("stackloss.csv"))
X, y = table.drop(columns="stackloss"), table["stackloss"]

with TemporaryDirectory() as folder:
    path = Path(folder, "model.json")
    cr.save(cr.ConvexReLURegressor(lam=1e-3).fit(X, y), path)
    model = cr.load(path)

print("On its data:", cr.verify(model, X, y))
print("On other data:", cr.verify(model, X, y + 1))
