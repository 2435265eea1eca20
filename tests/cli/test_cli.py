"""The commands, run as a user runs them."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import convexrelu as cr
from convexrelu.cli import console

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("folder")


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def scaled(name):
    table = pd.read_csv(name).to_numpy()
    standard = (table - table.mean(axis=0)) / table.std(axis=0)
    return standard[:, :-1] / np.linalg.norm(standard[:, :-1], axis=1).max(), standard[:, -1]


def start(program, command):
    return subprocess.Popen(
        [sys.executable, *program, *command.split()],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )


def imported_by(command):
    script = "import sys, convexrelu.cli as c\ntry: c.main()\nfinally: print(*sys.modules, file=sys.stderr)"
    out, err = start(["-c", script], command).communicate()
    assert out
    return set(err.split())


def test_help_imports_nothing_heavy():
    assert not imported_by("fit --help") & {"numpy", "pandas", "numba"}


def test_a_fit_at_a_given_lam_imports_no_optional_machinery():
    assert not imported_by("fit five.csv --lam 1e-3") & {"sklearn", "matplotlib", "cvxpy", "torch"}


@pytest.mark.parametrize("how", ["", "--method enumerate", "--method enumerate --solver clarabel"])
def test_fit_certifies_a_known_optimum(run, how):
    outcome = run(f"fit five.csv --lam 1e-3 --no-scale --json {how}")
    report = outcome.json
    assert outcome.status == 0 and report["certified"] and report["equivalence"]["agree"]
    assert report["lower_bound"] <= report["objective"] == pytest.approx(0.01212076, rel=2e-6)
    assert (report["lam"], report["n_samples"], report["n_features"], report["scaling"]) == (1e-3, 5, 1, None)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {}),
        ("--intercept decayed", {"intercept": "decayed"}),
        ("--skip", {"skip": True}),
        ("--free-biases", {"free_biases": True}),
    ],
)
def test_fit_solves_the_scaled_problem(run, flags, keywords):
    expected = cr.fit(*scaled("stackloss.csv"), 1e-2, **keywords).objective
    report = run(f"fit stackloss.csv --lam 1e-2 --json {flags}").json
    assert report["objective"] == pytest.approx(expected, rel=2e-6)


def test_the_report_says_what_was_fitted_and_proven(run):
    report = " ".join(run("fit kinds.csv --lam 1e-2").out.split())
    for part in (
        "target y",
        "features kind, x",
        "kind is one-hot",
        "unit ball",
        "certified yes",
        "path norm (21)",
    ):
        assert part in report


def test_a_weight_of_two_is_a_repeated_row(run):
    write("weighted.csv", "x,y,w\n0,1,2\n1,3,1\n2,2,1\n4,7,1\n")
    write("repeated.csv", "x,y\n0,1\n0,1\n1,3\n2,2\n4,7\n")
    weighted = run("fit weighted.csv --lam 1e-2 --weights w --out m.json --json").json
    assert weighted["objective"] == pytest.approx(run("fit repeated.csv --lam 1e-2 --json").json["objective"])
    assert run("verify m.json weighted.csv").status == run("certify m.json weighted.csv").status == 0
    write("weighted.csv", "x,y,w\n0,1,3\n1,3,1\n2,2,1\n4,7,1\n")
    assert run("verify m.json weighted.csv --weights w").status == 1


def test_cross_validation_reports_its_error_in_the_targets_units(run):
    table = pd.read_csv("engel.csv")[:60]
    table.to_csv("francs.csv", index=False)
    (table * [1, 128]).to_csv("small.csv", index=False)
    francs, small = (run(f"fit {name}.csv --json --plot fit.png").json for name in ("francs", "small"))
    assert 0 < francs["held_out_rmse"] < table.foodexp.std() / 1.5
    assert small["held_out_rmse"] == pytest.approx(128 * francs["held_out_rmse"], rel=1e-2)
    assert francs["lam"] in francs["cross_validation"]["lams"]
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_max_norm_limits_the_path_norm(run):
    report = run("fit five.csv --max-norm 0.5 --json").json
    assert 0.499 < report["path_norm"] <= 0.5
    assert report["lam"] is None and report["equivalence"] is None


def test_an_interpolant_predicts_its_rows_up_to_the_truncation(run):
    assert run("fit kinds.csv --interpolate --truncate 6 --out m.json").status == 0
    assert run("predict m.json kinds.csv").numbers == pytest.approx([5, 6, 4, 1, 2, 3])


def test_predict_matches_columns_by_name_and_prints_every_digit(run):
    run("fit kinds.csv --lam 1e-2 --out m.json")
    write("new.csv", "X;who;kind\n1,5;Ada;red\n7;Bo;blue\n")
    expected = cr.load("m.json").predict([[0, 1, 1.5], [1, 0, 7]]).tolist()
    assert run("predict m.json new.csv").numbers == expected
    write("bare.csv", "red,1.5\nblue,7\n")
    assert run("predict m.json bare.csv").numbers == expected
    write("renamed.csv", "b,a\n1.5,red\n7,blue\n")
    assert "the model needs 'kind', 'x'" in run("predict m.json renamed.csv").err
    assert run("predict m.json renamed.csv --features a,b").numbers == expected


@pytest.mark.parametrize("rows", ["green,2\nred,1\nred,\n", "green,2\nred,1\n"])
def test_predict_keeps_a_row_for_each_input_row(run, rows):
    run("fit kinds.csv --lam 1e-2 --out m.json")
    write("new.csv", "kind,x\n" + rows)
    refused = run("predict m.json new.csv")
    assert (refused.status, refused.out) == (2, "")
    assert "line 2, column 'kind': the model has not seen the level 'green'" in refused.err
    present = run("predict m.json new.csv --drop-incomplete").frame.prediction.notna().tolist()
    assert present == [False, True, False][: len(rows.split())]


def test_a_model_saved_from_python_without_names_works_by_order(run):
    table = pd.read_csv("five.csv")
    result = cr.fit(table.x, table.y, 1e-2)
    cr.save(result, "m.json")
    assert run("predict m.json five.csv").numbers == result.network.predict(table.x).tolist()
    assert run("verify m.json five.csv").status == 0


@pytest.mark.parametrize(("low", "high"), [("no", "yes"), ("yes", "no"), (2, 10), (False, True)])
def test_a_classifier_predicts_and_verifies_with_its_own_labels(run, low, high):
    labels = [low] * 3 + [high] * 3
    pd.DataFrame({"x": range(6), "y": labels}).to_csv("two.csv", index=False)
    assert run("fit two.csv --loss logistic --lam 1e-2 --out m.json --json").json["training_accuracy"] == 1
    predicted = run("predict m.json two.csv").frame
    assert predicted.prediction.tolist() == labels
    assert predicted[f"probability_{high}"].iloc[-1] > 0.9
    assert run("verify m.json two.csv").status == run("certify m.json two.csv").status == 0


def test_names_and_labels_stay_text(run):
    write("odd.csv", "\x1b[31m$x_$,y\n0,=1+1\n1,=1+1\n2,@b\x1b[0m\n3,@b\x1b[0m\n")
    fitted = run("fit odd.csv --loss logistic --lam 1e-2 --out m.json --plot p.svg")
    predicted = run("predict m.json odd.csv")
    assert fitted.status == 0 and "\x1b" not in fitted.out + fitted.err + predicted.out
    assert predicted.frame.prediction.tolist() == ["'=1+1"] * 2 + ["'@b\\x1b[0m"] * 2


def test_verify_confirms_the_fitted_table_and_no_other(run):
    run("fit kinds.csv --lam 1e-2 --out m.json")
    pd.read_csv("kinds.csv").iloc[::-1, ::-1].to_csv("shuffled.csv")
    assert run("verify m.json shuffled.csv --json").json["valid"]
    write("kinds.csv", Path("kinds.csv").read_text().replace("7", "7.001"))
    edited = run("verify m.json kinds.csv")
    assert edited.status == 1 and "refuted" in edited.out


@pytest.mark.parametrize("better", ["better.npz", "better.json"])
def test_certify_hands_back_a_network_that_it_then_confirms(run, better):
    np.savez("weak.npz", hidden=[[1.0]], bias=[0.0], output=[-2.0])
    judged = run(f"certify weak.npz five.csv --lam 1e-3 --out {better} --json")
    x, y = pd.read_csv("five.csv").to_numpy().T
    assert (judged.status, judged.json["verdict"]) == (1, "suboptimal")
    assert judged.json["objective"] == pytest.approx(np.mean((2 * np.maximum(x, 0) + y) ** 2) + 2.5e-3)
    assert judged.json["best"]["objective"] == pytest.approx(0.01212076, rel=2e-6)
    assert run(f"certify {better} five.csv --lam 1e-3").status == 0


def test_certify_reads_torch_weights_and_asks_about_their_output_bias(run):
    torch = pytest.importorskip("torch")
    table = pd.read_csv("five.csv")
    torch.save(cr.fit(table.x, table.y, 1e-2, intercept="free").network.to_torch().state_dict(), "net.pt")
    assert "--intercept" in run("certify net.pt five.csv --lam 1e-2").err
    assert run("certify net.pt five.csv --lam 1e-2 --intercept free").status == 0


def test_compare_finds_no_run_below_the_bound(run):
    pytest.importorskip("torch")
    small = "--widths 4 --seeds 1 --steps 20 --jobs 1 --holdout 0.2"
    report = run(f"compare stackloss.csv --lam 1e-2 {small} --json --out runs.csv --plot c.png").json
    runs = pd.read_csv("runs.csv")
    assert runs.optimizer.tolist() == [row["optimizer"] for row in report["runs"]]
    assert set(runs.optimizer) == {"sgd", "adam", "lbfgs", "convex"}
    assert runs.objective.min() >= report["lower_bound"] > 0
    assert Path("c.png").stat().st_size > 0


def test_an_uncertified_fit_warns_once_on_standard_error(run):
    command = "fit stackloss.csv --lam 1e-4 --method sample --n-patterns 3 --json"
    outcome = run(command)
    assert outcome.status == 0 and not outcome.json["certified"]
    assert outcome.err.count("warning: ") == 1 and ".py" not in outcome.err
    assert "warning" not in run(command + " --no-prove").err


def test_the_librarys_complaints_cite_lines_of_the_file(run):
    write("t.csv", "Title\nx,y\n1,1\n\n2,4\n2,5\n3,2\n4,3\n900,1\n")
    outcome = run("fit t.csv --interpolate")
    assert "error: lines 5 and 6 are equal" in outcome.err
    assert "warning: one outlying row (line 9)" in outcome.err


@pytest.mark.parametrize("command", ["certify net.npz t.csv", "compare t.csv --no-scale"])
def test_certify_and_compare_cite_lines_too(run, command):
    np.savez("net.npz", hidden=[[1.0]], bias=[0.0], output=[1.0])
    write("t.csv", "x,y\n1,2\n1e70,5\n3,3\n")
    assert "1e+70 at line 3" in run(f"{command} --lam 1").err


def test_names_of_files_and_columns_are_not_spelled_as_options(run):
    write("max_norm.csv", "n_jobs,x,y\na,1,2\nb,2,2\nc,3,1\n")
    message = run("fit max_norm.csv").err
    assert "error: max_norm.csv: " in message and message.endswith("--exclude n_jobs\n")


def test_stored_weights_do_not_fit_a_table_of_another_length(run):
    run("fit kinds.csv --features kind --weights x --lam 1e-2 --out m.json")
    write("short.csv", "kind,y\nred,5\nblue,7\n")
    assert "holds weights for 6 rows" in run("certify m.json short.csv").err
    refuted = run("verify m.json short.csv")
    assert refuted.status == 1 and "6 of 6 rows count" in refuted.out


def test_stored_weights_are_not_paired_with_reordered_rows(run):
    rows = ["0,1,1", "1,3,9", "2,2,1", "3,7,2"]
    write("t.csv", "\n".join(["x,y,w", *rows]))
    write("turned.csv", "\n".join(["x,y,w", *rows[::-1]]))
    run("fit t.csv --weights w --lam 1e-2 --out m.json")
    assert run("certify m.json t.csv").status == 0
    assert "give --weights" in run("certify m.json turned.csv").err
    assert run("certify m.json turned.csv --weights w").status == 0


def test_a_sheet_of_a_text_file_is_refused(run):
    assert "leave --sheet out" in run("fit kinds.csv --lam 1 --sheet first").err


def test_a_label_that_names_a_row_is_not_taken_for_one(run):
    write("t.csv", "x,y\n1,row 1\n2,row 1\n3,row 1\n4,row 2\n5,row 2\n6,row 2\n7,row 90\n")
    outcome = run("fit t.csv --loss softmax --folds 2")
    assert outcome.status == 2 and "'row 90'" in outcome.err


def test_the_help_of_compare_says_what_its_time_limit_covers(run):
    assert "--time-limit limit the convex fit alone" in " ".join(run("compare --help").out.split())


def test_ctrl_c_still_reports_and_saves_the_best_so_far(run):
    np.savetxt("hard.txt", np.random.default_rng(0).standard_normal((300, 13)))
    with start(
        ["-m", "convexrelu"], "fit hard.txt --lam 1e-2 --time-limit 100 --jobs 1 --out m.json --json"
    ) as process:
        assert any("objective" in line for line in process.stderr)  # waits for the first line of progress
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    report = json.loads(out)
    assert (process.returncode, report["status"]) == (0, "interrupted") and "Traceback" not in err
    assert report["lower_bound"] < report["objective"] == cr.load("m.json").objective < 1
    assert run("verify m.json hard.txt").status == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required"),
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit .", "Is a directory"),
        ("fit five.csv --lam 0", "--lam: must be a positive"),
        ("fit five.csv --lam nan", "--lam: must be a positive"),
        ("fit five.csv --lam 1 --max-norm 1", "not allowed with"),
        ("fit five.csv --lambda 1", "unrecognized"),
        (
            "fit five.csv --solver clarabel",
            "--solver clarabel needs a list of patterns: use --method enumerate",
        ),
        ("fit five.csv --n-patterns 5", "--method sample"),
        ("fit five.csv --jobs 0", "--jobs must not be 0"),
        ("fit five.csv --target z", "five.csv: --target: there is no column 'z'"),
        ("fit five.csv --encoding klingon", "not a known text encoding"),
        ("fit anes96.csv", "--loss logistic"),
        ("fit grunfeld.csv --target firm", "--loss softmax"),
        ("fit grunfeld.csv --target firm --loss hinge", "--loss softmax fits more"),
        ("fit engel.csv --loss softmax", "a few classes"),
        ("fit kinds.csv --target kind,y --loss softmax", "takes one --target"),
        ("fit stackloss.csv --target 3,4 --lam 1 --method sample", "--method sample takes one output"),
        ("fit stackloss.csv --max-inputs 1 --lam 1 --method sample", "does not take --max-inputs"),
        ("fit five.csv --no-bias --free-biases", "so not --no-bias"),
        ("fit five.csv --lam 1 --folds 3", "--folds is for cross-validation"),
        ("fit kinds.csv --interpolate --groups kind", "--groups is for cross-validation"),
        ("fit five.csv --max-norm 1 --one-standard-error", "--one-standard-error is for"),
        ("fit five.csv --folds 1", "--folds must be at least 2"),
        ("fit five.csv --column-scales 1,2", "--column-scales must have one value per"),
        ("fit five.csv --column-scales nan", "must be numbers"),
        ("fit five.csv --column-scales a", "must be numbers"),
        ("fit five.csv --column-scales 1 --no-scale", "not allowed with"),
        ("fit five.csv --out five.csv", "overwrite an input"),
        ("fit five.csv --plot link.png", "overwrite an input"),
        ("fit five.csv --out kinds.csv", "model.json"),
        ("fit five.csv --out m.npz", "cannot hold the scaling"),
        ("fit five.csv --out absent/m.json", "no folder"),
        ("fit five.csv --out .", "must name a file"),
        ("fit five.csv --plot picture", "must end in"),
        ("fit five.csv --out p.png --plot ./p.png", "both name"),
        ("compare five.csv --lam 1 --out ./five.csv", "overwrite an input"),
        ("predict five.csv five.csv", "not a model file"),
        ("certify good.npz five.csv", "give --lam"),
        ("certify good.npz five.csv --lam 1 --out good.npz", "overwrite an input"),
        ("certify good.npz stackloss.csv --lam 1", "takes 1 features, but the table gives 3"),
        ("certify good.npz stackloss.csv --features 1 --target 3,4 --lam 1", "has 1 output(s)"),
        ("certify extra.npz five.csv --lam 1", "output_bias"),
        ("certify pickled.npz five.csv --lam 1", "more than arrays of numbers"),
        ("certify cut.npz five.csv --lam 1", "cut off"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, command, message):
    weights = {"hidden": [[1.0]], "bias": [0.0], "output": [1.0]}
    np.savez("good.npz", **weights)
    np.savez("extra.npz", **weights, output_bias=1.0)
    np.savez("pickled.npz", **weights | {"bias": np.array([{}])})
    Path("cut.npz").write_bytes(Path("good.npz").read_bytes()[:100])
    Path("link.png").symlink_to("five.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(command)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_table_on_standard_input_is_not_overwritten_either(run, monkeypatch):
    with open("five.csv") as table:
        monkeypatch.setattr(sys, "stdin", table)
        assert "overwrite an input" in run("compare - --lam 1 --out five.csv").err


def test_json_has_null_for_what_is_not_finite(capsys):
    console.print_json({"runs": [{"objective": np.inf}], "errors": np.array([1.0, np.nan])})
    assert json.loads(capsys.readouterr().out) == {"runs": [{"objective": None}], "errors": [1.0, None]}


def test_advice_is_spelled_in_options():
    advice = "lam=0.1 is slow: raise time_limit, try effort=2.5, skip=True or prove=False. See 'n_jobs'."
    spelled = "--lam 0.1 is slow: raise --time-limit, try --effort 2.5, --skip or --no-prove. See 'n_jobs'."
    assert console.as_flags(advice) == spelled


@pytest.mark.parametrize(
    ("text", "present"),
    [
        ("x\n1\n\n2\n", [1, 0, 1]),
        ("x\n\n1\n2\n\n\n", [0, 1, 1]),
        ('x\n""\n1\n2\n""\n', [0, 1, 1, 0]),
        ("\n1\n\n2\n", [0, 1, 0, 1]),
        ("x,z\n1,0\n,\n2,0\n,\n", [1, 0, 1]),
        ("x,z\n1,0\n\n2,0\n", [1, 1]),
        ("x\n1,0\n2,0\n", [1, 1]),
    ],
)
def test_a_blank_row_gets_an_empty_prediction(run, text, present):
    run("fit five.csv --lam 1e-2 --out m.json")
    write("new.csv", text)
    predicted = run("predict m.json new.csv").frame.prediction
    assert predicted.notna().tolist() == present
    assert predicted.dropna().tolist() == pytest.approx(cr.load("m.json").predict([1, 2]))


def test_a_model_without_names_does_not_take_an_identifier_for_its_feature(run):
    cr.save(cr.fit([0, 1, 2], [0, 1, 4], 1e-2), "m.json")
    write("new.csv", "id,x\n1,0\n2,2\n")
    assert "--features" in run("predict m.json new.csv").err
    assert run("predict m.json new.csv --features x").numbers == cr.load("m.json").predict([0, 2]).tolist()


def test_certify_leaves_excluded_columns_out_for_a_model_without_names(run):
    table = pd.read_csv("five.csv")
    cr.save(cr.fit(table.x, table.y, 1e-2), "m.json")
    table.assign(note=3, spare=7)[["note", "x", "y", "spare"]].to_csv("t.csv", index=False)
    assert run("certify m.json t.csv --exclude note,spare").status == 0


def test_a_column_that_is_constant_up_to_rounding_moves_no_prediction(run):
    write("t.csv", "share,x,y\n0.30000000000000004,0,1\n0.3,1,3\n0.3,2,4\n0.30000000000000004,3,9\n")
    write("new.csv", "share,x\n0.3,2\n0.31,2\n")
    assert "ignored: share" in run("fit t.csv --lam 1e-2 --out m.json").out
    first, second = run("predict m.json new.csv").numbers
    assert first == second == pytest.approx(4, abs=0.5)


def test_a_model_predicts_its_own_table_as_pandas_reads_it(run):
    write("t.csv", "ok,code,y\nTRUE,1.0,1\nFALSE,2.0,3\nTRUE,2.0,4\nFALSE,1.0,9\nTRUE,1.0,2\n")
    run("fit t.csv --categorical code --lam 1e-2 --out m.json")
    assert cr.load("m.json").predict(pd.read_csv("t.csv")).tolist() == run("predict m.json t.csv").numbers


@pytest.mark.parametrize("command", ["verify", "certify"])
def test_reports_state_what_changes_the_claim(run, command):
    write("t.csv", "x,y,w\n0,1,2\n1,3,0\n2,2,1\n4,7,0\n5,3,0.5\n")
    run("fit t.csv --lam 1e-2 --weights w --free-biases --out m.json")
    text, report = run(f"{command} m.json t.csv").out, run(f"{command} m.json t.csv --json").json
    assert "3 of 5 rows count, with weights from 0.5 to 2" in text
    assert "free intercept, no linear term, free hidden biases" in text and "without scaling" not in text
    assert "scaled as the model file says; target = 1.57143" in text
    assert report["sample_weight"] == {"positive_rows": 3, "min": 0.5, "max": 2}
    assert (report["intercept"], report["skip"], report["free_biases"]) == ("free", False, True)
    assert report["scaling"]["center"] == pytest.approx([4.5 / 3.5])
    run("fit five.csv --lam 1e-2 --no-scale --out m.json")
    text, report = run(f"{command} m.json five.csv").out, run(f"{command} m.json five.csv --json").json
    assert "every row counts equally" in text and "no intercept, no linear term, penalised hidden" in text
    assert report["sample_weight"] is None and report["scaling"] is None


def test_certify_judges_a_hidden_layer_without_biases_on_its_own_problem(run):
    torch = pytest.importorskip("torch")
    torch.save({"0.weight": torch.ones(2, 1), "2.weight": torch.ones(1, 2)}, "net.pt")
    report = run("certify net.pt five.csv --lam 1e-2 --out m.json --json").json
    x, y = pd.read_csv("five.csv").to_numpy().T
    assert report["bias"] is False and cr.load("m.json").to_torch()[0].bias is None
    assert report["best"]["objective"] == pytest.approx(cr.fit(x, y, 1e-2, bias=False).objective, rel=2e-6)
    fitted = 2 * np.maximum(x, 0)
    assert report["implied_lam"] == pytest.approx(np.mean((y - fitted) * fitted))


def test_verify_writes_a_proof_that_the_checker_accepts(run):
    bound = run("fit kinds.csv --lam 1e-2 --out m.json --json").json["lower_bound"]
    assert "confirmed by the checker" in run("verify m.json kinds.csv --proof p.zip --time-limit 500").out
    with start(["-m", "convexrelu.checker"], "p.zip") as checker:
        out, _ = checker.communicate()
    assert checker.returncode == 0 and f"below {bound!r}" in out and out.endswith("proven\n")
    quick = run("verify m.json kinds.csv --quick")
    assert quick.status == 0 and "searched again" in quick.out
    assert "give proof or --quick" in run("verify m.json kinds.csv --quick --proof q.zip").err


@pytest.mark.parametrize("flags", ["--quick", "--proof p.zip"])
def test_verify_refutes_a_bound_that_only_a_search_can(run, flags):
    run("fit kinds.csv --lam 1e-2 --method sample --n-patterns 1 --out m.json")
    model = cr.load("m.json")
    certificate = replace(model.certificate, polar_bound=model.certificate.polar_bound / 2)
    cr.save(replace(model, certificate=certificate), "m.json")
    outcome = run(f"verify m.json kinds.csv {flags}")
    assert outcome.status == 1 and "refuted: a neuron scores" in outcome.out and not Path("p.zip").exists()


def test_verify_out_of_time_is_unfinished_and_writes_no_proof(run):
    run("fit kinds.csv --lam 1e-2 --out m.json")
    outcome = run("verify m.json kinds.csv --time-limit 1e-9 --proof p.zip --json")
    assert (outcome.status, outcome.json["outcome"], Path("p.zip").exists()) == (1, "unfinished", False)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("m.json", "overwrite an input"),
        ("five.csv", "overwrite an input"),
        ("kinds.csv", "proof.zip"),
        ("a/p.zip", "no folder"),
    ],
)
def test_a_proofs_path_is_checked_before_the_work(run, path, message):
    run("fit five.csv --lam 1e-2 --out m.json")
    outcome = run(f"verify m.json five.csv --proof {path}")
    assert outcome.status == 2 and message in outcome.err
