"""From a raw table with text columns to a certified model that can be read: its terms and its effects.

Writes effects.png and held_out.png to the working directory.
"""

from pathlib import Path

import pandas as pd

import convexrelu as cr

table = pd.read_csv(Path(__file__).with_name("penguins.csv")).dropna()  # species, island and sex are text
X, y = table.drop(columns="body_mass_g"), table["body_mass_g"]

# Each neuron may use two features. The one-standard-error rule prefers a model with few terms.
model = cr.ConvexReLURegressorCV(max_inputs=2, one_standard_error=True).fit(X, y)
print(model.result_)
print(f"Held-out root-mean-square error: {model.selection_.held_out_error**0.5:.0f} g")
print(pd.Series(model.feature_importances_, X.columns).round(2).to_string())
print(model.summary().head(10).round(1).to_string())

cr.plot_effects(model, X).savefig("effects.png")
cr.plot_path(model.selection_).figure.savefig("held_out.png")
