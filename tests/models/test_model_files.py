"""Models and their files. Nothing here solves anything: a file keeps any numbers, true or not."""

import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from convexrelu import Column, Fit, Model, ModelSet, Network, Problem, Scaling, Status, load, save
from convexrelu.models.files import checksum
from convexrelu.search.certificate import Certificate

TABLE = pd.DataFrame({"größe": [1.5, 2.25, 7.0, 3.0], "kind": ["a", "b", "b", "a"]})
X = np.array([[1.5, 1, 0], [2.25, 0, 1], [7.0, 0, 1], [3.0, 1, 0]])
Y = np.array([1.0, -1.0, 1.0, -1.0])
NETWORK = Network([[1 / 3, -0.0, 5e-324], [-0.1, 0.7, 0.2]], [0.3, math.pi], [2.0, -0.5], 0.25, [0.1, 0, 0])
SCALING = Scaling.from_data(X, 10 * Y + 3)


def made_up_fit(network=NETWORK, objective=0.1 + 0.2, **settings):
    certificate = Certificate(Y / 7, 0.01, "boxes", 1234)
    return Fit(Problem(X, Y, **settings), network, objective, 0.2, 1e-6, Status.BUDGET, certificate, "", ())


@pytest.fixture
def model():
    return Model.from_fit(
        made_up_fit(lam=0.01, skip=True, sample_weight=[1, 2, 0.1, 4]),
        scaling=SCALING,
        columns=[Column("größe"), Column("kind", ("a", "b"))],
        target="price",
    )


@pytest.fixture
def path(model, tmp_path):
    save(model, tmp_path / "model.json")
    return tmp_path / "model.json"


def test_predictions_are_in_the_users_units(model):
    assert model.predict(X) == pytest.approx(10 * NETWORK.predict(SCALING.transform(X)) + 3)
    assert np.array_equal(Model.from_fit(made_up_fit(lam=1)).predict(X), NETWORK.predict(X))


def test_any_number_of_rows_is_predicted_in_order(model):
    assert model.predict(np.tile(X, (20_001, 1))) == pytest.approx(np.tile(model.predict(X), 20_001))
    assert model.predict(X[:0]).shape == (0,)


def test_a_data_frame_is_matched_by_name_and_its_levels_are_encoded(model):
    assert np.array_equal(
        model.predict(TABLE.assign(other="x")[["other", "kind", "größe"]]), model.predict(X)
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[["kind"]], "no columns named 'größe'"),
        (TABLE[["größe", "kind", "kind"]], "2 columns named 'kind'"),
        (TABLE.assign(kind=["a", "b", "c", "a"]), "'kind' has the unseen level 'c' in row 2"),
        (TABLE.assign(größe=[1, None, 2, 3]), "'größe' must be finite, but row 1 is NaN"),
    ],
)
def test_a_data_frame_that_does_not_match_is_refused(model, table, message):
    with pytest.raises(ValueError, match=message):
        model.predict(table)


def test_truncation_clips_predictions_and_is_not_dropped_on_export(model):
    truncated = replace(model, truncation=5.0)
    assert np.array_equal(truncated.predict(X), np.clip(model.predict(X), -5, 5))
    assert not np.array_equal(truncated.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="clips"):
        truncated.to_torch()


def test_export_to_torch_folds_the_scaling_in(model):
    torch = pytest.importorskip("torch")
    plain = replace(model, network=Network(NETWORK.hidden, NETWORK.bias, NETWORK.output))
    assert plain.to_torch()(torch.tensor(X)).detach().numpy().ravel() == pytest.approx(
        plain.predict(X), abs=1e-12
    )


def test_probabilities_are_the_logistic_of_the_score(model):
    classifier = Model.from_fit(made_up_fit(lam=1, loss="logistic"), classes=["no", "yes"])
    second = 1 / (1 + np.exp(-NETWORK.predict(X)))
    assert classifier.predict_proba(X) == pytest.approx(np.column_stack((1 - second, second)))
    with pytest.raises(ValueError, match="logistic"):
        model.predict_proba(X)


def test_a_round_trip_changes_no_bit(model, path):
    loaded = load(path)
    assert loaded.network.hidden.tobytes() == NETWORK.hidden.tobytes()
    assert loaded.certificate.dual.tobytes() == model.certificate.dual.tobytes()
    assert loaded.predict(TABLE).tobytes() == model.predict(TABLE).tobytes()
    assert (loaded.objective, loaded.settings, loaded.columns) == (0.1 + 0.2, model.settings, model.columns)
    save(loaded, path.with_name("again.json"))
    assert path.with_name("again.json").read_bytes() == path.read_bytes()


def test_a_failed_interpolation_of_width_zero_is_standard_json(path):
    save(made_up_fit(Network(np.empty((0, 3)), [], []), objective=math.inf), path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    loaded = load(path)
    assert (loaded.objective, loaded.network.hidden.shape, loaded.lam) == (math.inf, (0, 3), None)


@pytest.mark.parametrize("labels", [[0, 1], [False, True], [0.5, 2.0], ["0", "1"]])
def test_labels_keep_their_type(labels, path):
    classifier = Model.from_fit(made_up_fit(lam=1, loss="logistic"), classes=np.array(labels))
    save(SimpleNamespace(to_model=lambda: classifier), path)
    assert repr(load(path).classes) == repr(tuple(labels))


def with_one_value_changed(value):
    if isinstance(value, dict):
        yield from ({**value, key: new} for key in value for new in with_one_value_changed(value[key]))
    elif isinstance(value, list):
        for k, item in enumerate(value):
            yield from ([*value[:k], new, *value[k + 1 :]] for new in with_one_value_changed(item))
    elif isinstance(value, float):
        yield math.nextafter(value, math.inf)
    else:
        yield value + "x" if isinstance(value, str) else not value


def test_any_changed_value_fails_the_checksum(path):
    edits = list(with_one_value_changed(json.loads(path.read_text())))
    assert len(edits) > 50
    for edited in edits:
        path.write_text(json.dumps(edited))
        expected = (
            "fails its checksum" if edited["format"] == "convexrelu model" else "not a convexrelu model"
        )
        with pytest.raises(ValueError, match=expected):
            load(path)


def test_spacing_key_order_and_a_byte_order_mark_do_not_matter(model, path):
    text = json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True, ensure_ascii=False)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load(path).columns == model.columns


def test_a_file_cut_off_anywhere_is_refused(path):
    whole = path.read_bytes().rstrip()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut off"):
            load(path)


@pytest.mark.parametrize("content", [b"[1, 2]", b"{}", b"\x80\x04cos\nsystem\n", b"[" * 100_000], ids=len)
def test_other_files_are_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"not a (convexrelu )?model file"):
        load(path)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("version", 3, "newer format version 3.*upgrade"),
        ("version", 0, "no format version 0"),
        ("network", {}, "it has no 'hidden'"),
        ("network", 5, "not a valid model file"),
        ("n_features", 2, "n_features"),
        ("settings", {"lam": -1}, "lam must be positive"),
        ("columns", [{"name": "x"}], "columns give 1 features"),
        ("scaling", {"center": [0], "factor": [1]}, "scaling has 1 features"),
        ("status", "splendid", "splendid"),
        ("certified", "yes", "certified"),
        ("classes", ["a", "a"], "2 different"),
    ],
)
def test_a_malformed_file_with_a_right_checksum_is_refused(key, value, message, path):
    document = {**json.loads(path.read_text()), key: value}
    path.write_text(json.dumps({**document, "checksum": checksum(document)}))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        save(made_up_fit(lam=1), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions and links")
def test_saving_keeps_a_private_file_private_and_a_link_a_link(path):
    path.chmod(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    save(made_up_fit(lam=7), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, load(path).lam) == (True, 0o600, 7)


def test_what_cannot_be_saved_is_named(model, tmp_path):
    with pytest.raises(TypeError, match="not Network"):
        save(NETWORK, tmp_path / "model.json")
    with pytest.raises(ValueError, match="not a regular file"):
        save(model, tmp_path)
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        save(model, tmp_path / "missing" / "model.json")


def test_predicting_from_a_file_loads_no_heavy_library(path):
    script = (
        "import sys, convexrelu; convexrelu.load(sys.argv[1]).predict([[1, 1, 0]]);"
        "sys.exit(sorted({'sklearn', 'pandas', 'numba', 'scipy', 'torch', 'cvxpy'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_far_outside_refuses_the_wrong_number_of_features_without_a_scaling():
    with pytest.raises(ValueError, match="X has 1 features, but the model takes 3"):
        Model.from_fit(made_up_fit(lam=0.01)).far_outside(X[:, :1])


def test_a_set_with_an_unnamed_target_gives_no_name_to_the_wrong_column(model):
    assert ModelSet((replace(model, target="cost"), model)).targets == ("cost", "price")
    assert ModelSet((replace(model, target=None), model)).targets == ()
