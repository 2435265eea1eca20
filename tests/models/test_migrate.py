"""Release 0.1.0 made the pickle from the data below, and wrote its scores beside it."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import convexrelu as cr
from convexrelu.models.migrate import main, migrate

PICKLE = Path(__file__).parents[1] / "data" / "classifier-0.1.0.pickle"
X = pd.DataFrame({"dose": range(9), "age": [30, 52, 41, 25, 60, 33, 47, 38, 55]})
LABELS = np.array(list("aabbbccac"))


def test_the_networks_become_one_file_that_predicts_as_before_and_verifies(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "convexrelu.models.migrate", PICKLE, tmp_path / "m.json"], check=True
    )
    several = cr.load(tmp_path / "m.json")
    assert several.certified and cr.verify(several, X, LABELS).valid
    scores = np.array(json.loads(PICKLE.with_suffix(".json").read_text()))
    for model, label, expected in zip(several.models, "abc", scores.T, strict=True):
        assert (model.classes, model.target, model.lam) == ((f"not {label}", label), "kind", 0.02)
        assert model.predict(X[["age", "dose"]]) == pytest.approx(expected, abs=1e-12)


def test_no_file_is_replaced(tmp_path):
    (tmp_path / "kind-2.json").write_text("mine")
    with pytest.raises(ValueError, match=r"kind-2\.json exists"):
        migrate(PICKLE, tmp_path / "kind-2.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(MakesAFolder()), ".mkdir"),
        (pickle.dumps({"a": np.ones(2)}), "it holds a dict"),
        (pickle.dumps(cr.ConvexReLURegressor()), "never finished"),
        (PICKLE.read_bytes()[:3000], "truncated"),
    ],
    ids=["a call", "another object", "not fitted", "cut off"],
)
def test_any_other_pickle_is_refused_and_nothing_runs(content, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("old.pickle").write_bytes(content)
    with pytest.raises(SystemExit, match="2"):
        main(["old.pickle", "new"])
    assert message in capsys.readouterr().err and os.listdir() == ["old.pickle"]
