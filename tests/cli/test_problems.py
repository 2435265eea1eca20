"""Each kind of problem, and each way to choose lam, from a table to its predictions and its proof."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import convexrelu as cr

x = np.linspace(1, 7, 18)
TABLE = pd.DataFrame({"x": x, "u": 100 * np.abs(x - 3), "v": np.sin(x), "kind": np.repeat(list("bca"), 6)})


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


ROWS = standard(x) / standard(x).max()


@pytest.fixture(autouse=True)
def table(folder):
    TABLE.to_csv("t.csv", index=False)


@pytest.mark.parametrize("targets", ["--target v,u", "--target v --target u"])
def test_several_targets_share_a_network(run, targets):
    report = run(f"fit t.csv --features x {targets} --lam 1e-2 --out m.json --json").json
    Y = TABLE[["v", "u"]].to_numpy()
    assert report["objective"] == pytest.approx(cr.fit(ROWS, standard(Y), 1e-2).objective, rel=2e-6)
    predicted = run("predict m.json t.csv").frame
    assert list(predicted) == ["prediction_v", "prediction_u"]
    assert report["training_rmse"] == pytest.approx(np.sqrt(((predicted - Y) ** 2).mean()).tolist())
    assert run("verify m.json t.csv").status == 0 and run("verify m.json t.csv --target u,v").status == 1
    assert "has 2 target(s)" in run("verify m.json t.csv --target u").err
    TABLE[["x", "v", "u"]].to_csv("bare.csv", index=False, header=False)
    assert run("verify m.json bare.csv").status == 0


@pytest.mark.parametrize("n", [12, 18])
def test_softmax_predicts_the_tables_labels(run, n):
    TABLE[:n].to_csv("t.csv", index=False)
    assert "accuracy 100.0%" in run("fit t.csv --features x --loss softmax --lam 1e-2 --out m.json").out
    predicted = run("predict m.json t.csv").frame
    assert predicted.pop("prediction").tolist() == TABLE.kind[:n].tolist()
    assert list(predicted) == [f"probability_{label}" for label in sorted(set(TABLE.kind[:n]))]
    assert predicted.to_numpy() == pytest.approx(softmax(cr.load("m.json").predict(x[:n]), axis=1))
    assert run("verify m.json t.csv").status == 0


@pytest.mark.parametrize(("loss", "power"), [("hinge", 1), ("squared_hinge", 2)])
def test_a_margin_loss_gives_scores(run, loss, power):
    sign = np.where(TABLE.kind == "c", 1, -1)
    TABLE.assign(kind=np.where(sign > 0, "yes", "no")).to_csv("t.csv", index=False)
    report = run(f"fit t.csv --features x --loss {loss} --lam 1e-2 --out m.json --json").json
    assert report["objective"] == pytest.approx(cr.fit(ROWS, sign, 1e-2, loss=loss).objective, rel=2e-6)
    predicted = run("predict m.json t.csv").frame
    assert list(predicted) == ["prediction", "score"]
    assert np.array_equal(predicted.prediction == "yes", predicted.score > 0)
    assert report[f"training_{loss}_loss"] == pytest.approx(
        np.mean((1 - sign * predicted.score).clip(0) ** power)
    )
    assert run("verify m.json t.csv").status == run("certify m.json t.csv").status == 0


@pytest.mark.parametrize(
    ("flag", "words", "holds"),
    [
        ("--no-bias", "no hidden biases", lambda model: model.predict(np.zeros((1, 3))) == 0),
        ("--max-inputs 1", "at most 1 feature", lambda model: (model.network.hidden != 0).sum(1).max() == 1),
    ],
)
def test_a_restricted_model_is_that_and_its_reports_say_so(run, flag, words, holds):
    fitted = run(f"fit stackloss.csv --lam 1e-2 {flag} --out m.json")
    assert "for such networks" in fitted.out and holds(cr.load("m.json"))
    for outcome in (fitted, run("verify m.json stackloss.csv"), run("certify m.json stackloss.csv")):
        assert outcome.status == 0 and words in outcome.out


@pytest.mark.parametrize(
    ("estimator", "y", "columns"),
    [
        (cr.ConvexReLURegressor(), TABLE[["v", "u"]], ["prediction_v", "prediction_u"]),
        (cr.ConvexReLUClassifier(), TABLE.kind, ["prediction", *(f"probability_{k}" for k in "abc")]),
    ],
)
def test_an_estimators_several_networks_predict_and_verify(run, estimator, y, columns):
    X = pd.DataFrame({"x": x, "even": np.arange(18) % 2 == 0})
    TABLE.assign(even=X.even, w=2).to_csv("t.csv", index=False)
    cr.save(estimator.fit(X, y), "m.json")
    predicted, expected = (
        run("predict m.json t.csv").frame,
        getattr(estimator, "predict_proba", estimator.predict)(X),
    )
    assert list(predicted) == columns and predicted.select_dtypes("number").to_numpy() == pytest.approx(
        expected
    )
    report = run("verify m.json t.csv --json --proof p.zip").json
    assert report["valid"] and len(report["models"]) == len(list(Path().glob("p-?.zip"))) == expected.shape[1]
    assert run("verify m.json t.csv --weights w").status == 1
    assert "certify judges one" in run("certify m.json t.csv").err


def test_predict_copies_columns_as_written_in_every_row(run):
    run("fit five.csv --lam 1e-2 --out m.json")
    Path("new.csv").write_text("x,id,who\n1,007,=A1\n?,1.50,Bo\n,,\n2,9,\n")
    rows = [
        line.split(",") for line in run("predict m.json new.csv --keep who,id --drop-incomplete").out.split()
    ]
    one, two = map(repr, cr.load("m.json").predict([1, 2]).tolist())
    assert rows == [
        ["who", "id", "prediction"],
        ["'=A1", "007", one],
        ["Bo", "1.50", ""],
        [""] * 3,
        ["", "9", two],
    ]
    Path("bare.csv").write_text("70,1\n80,2\n")
    assert run("predict m.json bare.csv --keep 1").out.split()[-2:] == [f"70,{one}", f"80,{two}"]


@pytest.mark.parametrize("flags", ["", "--no-scale"])
def test_predict_notes_the_rows_far_outside_the_training_range(run, flags):
    run(f"fit kinds.csv --lam 1e-2 --out m.json {flags}")
    assert run("predict m.json kinds.csv").err == ""
    Path("new.csv").write_text("kind,x\nred,11.4\nred,11.6\nblue,-2.4\nblue,-2.6\n")  # it was from 1 to 8
    outcome = run("predict m.json new.csv")
    assert "lines 3, 5: far outside the training range of 'x'," in outcome.err and len(outcome.numbers) == 4


@pytest.mark.parametrize("flags", ["", "--features 'x,a b' --one-standard-error"])
def test_the_printed_command_repeats_a_cross_validated_fit(run, flags):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(30, 2)), np.arange(30) // 3
    y = np.abs(X[:, 0]) + rng.normal(size=30) / 5
    pd.DataFrame({"x": X[:, 0], "a b": X[:, 1], "y": y, "site": groups}).to_csv("t.csv", index=False)
    report = run(f"fit t.csv --folds=3 --groups site {flags} --jobs 1 --out m.json --json").json
    expected = cr.cross_validate(X, y, cv=3, groups=groups, one_standard_error=bool(flags))
    assert report["lam"] == pytest.approx(expected.lam) and report["cross_validation"]["column_scales"]
    first = Path("m.json").read_bytes()
    Path("m.json").unlink()
    assert run(report["repeat"].removeprefix("convexrelu")).json["cross_validation"] is None
    assert Path("m.json").read_bytes() == first


def test_the_held_out_error_of_several_targets_names_its_units(run):
    report = run("fit t.csv --features x --target u,v --folds 2 --no-prove --jobs 1").out
    error, units = re.search(
        r"held out +root mean squared error (\S+), in the units of (.*)", report
    ).groups()
    assert float(error) < 2 and units == "the standardised targets"


def test_a_row_without_a_group_is_refused(run):
    TABLE.assign(kind=["a", "", *TABLE.kind[2:]]).to_csv("t.csv", index=False)
    assert (
        "line 3, column 'kind': the row has no group" in run("fit t.csv --groups kind --drop-incomplete").err
    )


def test_the_report_gives_the_largest_terms_in_the_tables_units(run):
    TABLE.assign(u=100 * np.maximum(x - x[8], 0)).to_csv("t.csv", index=False)
    command = "fit t.csv --features x --target u --interpolate --free-biases"
    assert "largest terms  100 * max(0, x - 3.824)" in run(command).out
    assert run(f"{command} --json").json["largest_terms"][0]["coefficient"] == pytest.approx(100)


@pytest.mark.parametrize(("flags", "c"), [("--target u,v", 2), ("--loss softmax", 3)])
def test_certify_takes_several_outputs(run, flags, c):
    torch = pytest.importorskip("torch")
    weak = cr.Network([[1.0]], [-2.0], np.ones((1, c)))
    torch.save(weak.to_torch().state_dict(), "net.pt")
    common = f"t.csv --features x {flags} --lam 0.1 --json"
    report = run(f"certify net.pt {common} --out best.npz").json
    loss = np.mean((weak.predict(x) - TABLE[["u", "v"]]) ** 2) if c == 2 else np.log(3)
    assert report["verdict"] == "suboptimal" and report["objective"] == pytest.approx(loss + 0.05 * (5 + c))
    assert run(f"certify best.npz {common}").json["verdict"] == "optimal"


@pytest.mark.parametrize("flags", ["--target u,v --no-bias", "--loss softmax --column-scales 1"])
def test_compare_solves_the_problem_that_fit_does(run, flags):
    pytest.importorskip("torch")
    common = f"t.csv --features x --lam 1e-2 {flags} --jobs 1 --json"
    report = run(f"compare {common} --optimizers lbfgs --widths 4 --seeds 1 --steps 5").json
    assert report["objective"] == pytest.approx(run(f"fit {common}").json["objective"], rel=2e-6)
    assert min(row["objective"] for row in report["runs"]) >= report["lower_bound"] > 0
    assert "--max-inputs" in run("compare stackloss.csv --lam 1 --max-inputs 1").err
