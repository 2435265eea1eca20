"""Release 0.1.0 wrote these files, and their rows and its predictions beside them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import convexrelu as cr

DATA = Path(__file__).parents[1] / "data"
ROWS = json.loads((DATA / "rows-v1.json").read_text())


@pytest.mark.parametrize("name", ROWS)
def test_a_file_opens_whole_and_predicts_as_it_did(name, tmp_path):
    model = cr.load(DATA / f"{name}-v1.json")
    assert model.predict(ROWS[name]["X"]) == pytest.approx(ROWS[name]["predictions"], abs=1e-13)
    cr.save(model, tmp_path / "m.json")
    old, new = (json.loads(path.read_text()) for path in (DATA / f"{name}-v1.json", tmp_path / "m.json"))
    old["settings"] |= {"bias": True, "max_inputs": None}
    old["certificate"] |= {"axes": None, "fan": None}
    assert old["version"] == 1 and new == old | {"version": 2, "ranges": None, "checksum": new["checksum"]}


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("search", ["pairs", "samples"])
def test_a_certificate_that_names_a_former_search_verifies(search, quick):
    model = cr.load(DATA / f"{search}-v1.json")
    assert model.certificate.search == search and model.certified
    assert cr.verify(model, ROWS[search]["X"], ROWS[search]["y"], quick=quick).outcome == "proven"


def test_a_bound_above_a_constant_network_is_refuted():
    model, rows = cr.load(DATA / "too-high-v1.json"), ROWS["too-high"]
    constant = cr.Network([[0.0]], [1.0], [1 + 5e-9])
    assert cr.Problem(rows["X"], rows["y"]).objective(constant) < 1.01 < 10 < model.lower_bound
    check = cr.verify(model, rows["X"], rows["y"])
    assert check.outcome == "refuted" and "refit" in check.reason


def test_a_bound_that_is_too_high_in_its_eighth_digit_says_so():
    model, rows = cr.load(DATA / "interpolation-v1.json"), ROWS["interpolation"]
    nearby = [y - 4.9e-8 * sign for y, sign in zip(rows["y"], np.sign(model.certificate.dual), strict=True)]
    exact = cr.Problem(rows["X"], nearby)
    layer = np.maximum(exact.X @ model.network.hidden.T + model.network.bias, 0)
    cheaper = replace(model.network, output=np.linalg.solve(layer, nearby))
    assert cr.Problem(rows["X"], rows["y"]).objective(cheaper) < model.lower_bound
    reason = cr.verify(model, rows["X"], rows["y"]).reason
    assert reason.startswith("refuted: the certificate gives the lower bound 14.08133") and "refit" in reason
