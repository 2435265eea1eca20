"""Whole proofs: true ones pass with only NumPy at hand, and damaged or false ones are refused."""

import copy
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from samples import TERMS, labelled, noisy

import convexrelu as cr
from convexrelu import checker
from convexrelu.checker import archive
from convexrelu.checker.archive import read_records, write_records
from convexrelu.checker.claim import check
from convexrelu.checker.rounding import Failure
from convexrelu.checker.tree import CLOSED, DEFERRED, LEAF, LEAVES


def cases():
    """{name: (function, X, y, arguments)}"""
    (X, y), (points, labels), wide = noisy(0, 12, 2), labelled(0, 12, 2), noisy(1, 12, 10)
    near = np.vstack((X, X + 1e-13)) @ np.random.default_rng(0).integers(1, 4, size=(2, 5))
    found = {
        "boxes": (X, y, {}),
        "line": (X[:, :1], y, {}),
        "cancellation": (*wide, {}),
        "presolved": (near, np.tile(y, 2), {}),
        "weights": (np.tile(X, (2, 1)), np.append(y, y**2), {"sample_weight": np.arange(24.0)}),
        "no bias": (X, y, {"bias": False}),
        "max_inputs": (*noisy(0, 12, 3), {"max_inputs": 2}),
        "two outputs": (X[:6], np.c_[y, y**2][:6], {"tol": 1e-2}),
        "three outputs": (X[:, :1], np.c_[y, y**2, X[:, 1]], {"tol": 0.5}),
        "softmax": (X[:, :1], np.arange(12) % 3, {"loss": "softmax", "intercept": "free", "tol": 1e-2}),
        **{loss: (points, labels, {"loss": loss}) for loss in ("logistic", "hinge", "squared_hinge")},
        **{str(terms): (X, y, terms) for terms in TERMS[1:]},
    }
    return {name: (cr.fit, X, y, {"lam": 0.02, **more}) for name, (X, y, more) in found.items()} | {
        "constrained": (cr.fit_constrained, X, y, {"max_norm": 2.0}),
        "interpolation": (cr.interpolate, X[:6], y[:6], {}),
        "hard margin": (cr.interpolate, points[:6], labels[:6], {"loss": "hinge"}),
    }


TREES = ["boxes", "cancellation", "max_inputs", "two outputs"]


@pytest.fixture(scope="module")
def proofs(tmp_path_factory):
    """{name: (model, path)}"""
    folder, found = tmp_path_factory.mktemp("proofs"), {}
    for number, (name, (function, X, y, arguments)) in enumerate(cases().items()):
        found[name] = cr.Model.from_fit(function(X, y, n_jobs=1, **arguments)), folder / f"{number}.zip"
        assert found[name][0].lower_bound > 0.4 * found[name][0].objective, name
        assert (verdict := cr.verify(found[name][0], X, y, proof=found[name][1], n_jobs=1)), verdict.reason
    return found


@pytest.fixture
def records(proofs):
    return lambda name: copy.deepcopy(list(read_records(proofs[name][1])))


def failure(records):
    with pytest.raises(Failure) as refusal:
        check(records)
    return str(refusal.value)


def write(path, records):
    with open(path, "wb") as file:
        list(write_records(file, records))
    return path


def run(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def test_the_proofs_use_every_rule(records):
    assert records("line")[1:] == [{"search": "direct"}]
    assert [records(name)[1]["search"] for name in TREES[:2]] == TREES[:2]
    assert {0, CLOSED, LEAVES, LEAF} <= {move for each in records("boxes")[2:] for move in each["moves"]}
    assert (header := records("presolved")[1])["basis"].size and len(set(header["into"])) == 12


def test_a_copy_of_the_checker_needs_only_numpy(proofs, tmp_path):
    shutil.copytree(Path(checker.__file__).parent, tmp_path / "checker")
    for package in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / package.name).symlink_to(package)
    script = """if True:
        import importlib.util, runpy, sys
        assert not any(map(importlib.util.find_spec, ("convexrelu", "scipy", "numba")))
        for path in sys.argv[1:]:
            sys.argv[1:] = [path]
            runpy.run_module("checker", run_name="__main__")
    """
    done = run("-S", "-E", "-c", script, *(path for _, path in proofs.values()), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    for (model, _), claim in zip(proofs.values(), done.stdout.split("proven\n")[:-1], strict=True):
        assert f"has one below {model.lower_bound!r}\n" in claim
        assert model.fingerprint in claim or 0 in model.sample_weight  # a proof leaves such rows out


def test_the_checker_stays_short():
    paths = Path(checker.__file__).parent.glob("*.py")
    assert sum(len(path.read_bytes().splitlines()) for path in paths) < 1500


def test_the_command_exits_with_0_or_names_the_first_failure(proofs, records, tmp_path):
    done = run("-m", "convexrelu.checker", proofs["boxes"][1])
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "proven")
    hostile = records("boxes")
    hostile[0]["settings"] = json.dumps({"\x1b[2J\nproven": 1})
    for path, reason in (
        (write(tmp_path / "cut.zip", records("boxes")[:2]), "ends with 6 of its nodes open"),
        (write(tmp_path / "text.zip", hostile), r"\x1b[2J\nproven"),
        (tmp_path / "absent.zip", "No such file"),
    ):
        done = run("-m", "convexrelu.checker", path)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert done.stderr.startswith("not proven: ") and reason in done.stderr


def test_a_proof_that_fails_leaves_the_old_file(proofs, tmp_path, monkeypatch):
    (path := tmp_path / "proof.zip").write_bytes(b"old")
    monkeypatch.setattr(archive, "MOST_ARRAYS", 20)
    verdict = cr.verify(proofs["boxes"][0], *cases()["boxes"][1:3], proof=path)
    assert verdict.outcome == "unfinished" and "over 20 arrays" in verdict.reason
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.parametrize("name", ["line", *TREES])
def test_a_dropped_or_repeated_record_is_refused(records, name):
    proof = records(name)
    for k in {*range(min(len(proof), 8)), len(proof) - 1}:
        failure(proof[:k] + proof[k + 1 :])
        failure(proof[: k + 1] + proof[k:])


@pytest.mark.parametrize("name", ["presolved", "cancellation", "two outputs"])
def test_a_field_with_a_nan_or_of_another_type_or_shape_is_refused(records, name):
    proof = records(name)[:4]
    assert len(proof) >= 3
    for k, field in ((k, field) for k, record in enumerate(proof) for field in record):
        value = proof[k][field]
        if isinstance(value, str) or not value.size:
            continue
        changes = [np.where(np.arange(value.size).reshape(value.shape) == 0, np.nan, value)]
        if value.ndim:
            changes += [value[..., None], value[0], value.astype(int if value.dtype.kind == "f" else float)]
        for change in changes:
            edited = records(name)
            edited[k][field] = change
            assert field.split("_")[0] in failure(edited) or field == "polar_bound"


@pytest.mark.parametrize("name", TREES[:2])
@pytest.mark.parametrize("factor", [0, -1, 0.5])
def test_changed_multipliers_are_refused(records, name, factor):
    proof = records(name)
    proof[2]["values"] = proof[2]["values"] * factor
    assert "not closed" in (reason := failure(proof)) or "leaf" in reason


@pytest.mark.parametrize("name", cases())
def test_a_claim_that_is_a_little_too_good_is_refused(records, name):
    for field, factor, reason in (
        ("objective", 1 - 1e-11, "the network's objective is"),
        ("lower_bound", 1 + 1e-11, "the dual vector gives"),
        ("polar_bound", 0.9 if "outputs" in name or name == "softmax" else 1 - 1e-3, "the searches prove"),
    ):
        proof = records(name)
        proof[0][field] = proof[0][field] * factor
        if field != "lower_bound":
            proof[0]["lower_bound"] = 0.0
        assert reason in failure(proof)


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("boxes", {"bias": False}, "has hidden biases"),
        ("boxes", {"max_inputs": 1}, "uses 2 features"),
        ("boxes", {"max_inputs": 0}, "not valid"),
        ("boxes", {"lam": -1.0}, "not valid"),
        ("boxes", {"lam": float("nan")}, "not valid"),
        ("boxes", {"max_norm": 1.0}, "not both"),
        ("boxes", {"skip": True}, "imply intercept"),
        ("boxes", {"loss": "hinge"}, "out of range"),
        ("boxes", {"intercept": "free"}, "the dual vector gives"),
        ("no bias", {"intercept": "decayed"}, "the dual vector gives"),
        ("no bias", {"bias": True}, "axes has the shape"),
        ("max_inputs", {"max_inputs": None}, "axes has the shape"),
        (str({"intercept": "free"}), {"intercept": None}, "has an output bias"),
        (str({"intercept": "free"}), {"skip": True}, "the dual vector gives"),
        (str({"skip": True}), {"skip": False}, "has a linear term"),
        ("constrained", {"max_norm": 1.9}, "objective is inf"),
    ],
)
def test_a_proof_does_not_pass_for_another_problem(records, name, changes, reason):
    proof = records(name)
    proof[0]["settings"] = json.dumps(json.loads(proof[0]["settings"]) | changes)
    assert reason in failure(proof)


def tree(moves, starts, sizes=(), values=()):
    lists = {"moves": moves, "starts": starts, "sizes": sizes, "indices": [0] * len(values)}
    return {name: np.array(each, int) for name, each in lists.items()} | {"values": np.array(values, float)}


def test_integers_cannot_wrap_around_into_an_orthogonal_basis(records):
    """As int64 this basis has a negative skew, so a huge threshold would prove a negative P."""
    claim, header, *_ = records("boxes")
    header |= {"search": "cancellation", "threshold": 1e60, "basis": np.array([[1, 2**62], [-(2**62), 1]])}
    sizes = [2 + int((sign * claim["dual"] > 0).sum()) for sign in (1, -1)]
    assert "basis" in failure([claim, header, tree([CLOSED] * 2, [0, 1], sizes, [1] * sum(sizes))])


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (tree([DEFERRED], [0]), "6 of its nodes open"),
        (tree([DEFERRED] * 2, [0, 0]), "node 0, which is not open"),
        (tree([DEFERRED], []), "not open"),
        (tree([DEFERRED], [-1]), "not open"),
        (tree([1, DEFERRED], [0]), "middle of a subtree"),
        (tree([0, DEFERRED, DEFERRED], [0]), "too narrow"),
        (tree([3, DEFERRED, DEFERRED], [0]), "malformed"),
        (tree([-5], [0], [0]), "out of range"),
        (tree([CLOSED] * 2, [0, 1], [3, -3]), "out of range"),
        (tree([CLOSED], [0], [3], [-1]), "has the shape"),
        (tree([LEAVES], [0], [0]), "lacks a leaf"),
    ],
)
def test_no_node_of_a_tree_can_be_lost(records, record, reason):
    assert reason in failure([*records("boxes")[:2], record])


EXTREMES = [0, 1, -1, 2, 0.5, 5e-324, 1e-300, 1e-100, 1e100, 1e308, -1e308, np.nan, np.inf, -np.inf]


def mutated(value, rng):
    value = np.array(value)
    if value.dtype.kind == "U" or not value.size:
        return rng.choice(["direct", "boxes", "cancellation", ""])
    if value.ndim and rng.random() < 0.3:
        return [value[1:], value[:1], value[::-1], value.T, value[..., None], np.repeat(value, 2, 0)][
            rng.integers(6)
        ]
    whole = [0, 1, -1, -2, -3, -4, 3, 2**62, -(2**63)]
    value = value.astype(float if value.dtype.kind == "f" else int)
    new = rng.choice(EXTREMES if value.dtype.kind == "f" else whole)
    with np.errstate(all="ignore"):
        return np.where(
            rng.random(value.shape) < rng.choice([0.1, 1]), rng.choice([value * new, 0 * value + new]), value
        )


@pytest.mark.parametrize("name", ["presolved", *TREES])
def test_no_edit_of_its_choices_proves_a_false_claim(records, name):
    """P is lowered by a tenth, below what the network's own neurons score."""
    false, rng = records(name), np.random.default_rng(0)
    false[0] |= {"polar_bound": 0.9 * false[0]["polar_bound"], "lower_bound": 0.0}
    for header in (record for record in false if "threshold" in record):
        header["threshold"] = 0.89 * header["threshold"]
    for _ in range(int(os.environ.get("FUZZ", 120))):
        proof = [dict(record) for record in false]
        for k in rng.integers(1, min(len(proof), 6), size=rng.integers(1, 4)):
            field = rng.choice(list(proof[k]))
            proof[k][field] = mutated(proof[k][field], rng)
        failure(proof)


def members(path):
    with zipfile.ZipFile(path) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(contents, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as opened:
        for name, content in contents.items():
            opened.writestr(name, content)
    return file


def damaged(content, rng, within):
    start = rng.integers(min(within, len(content)))
    new = rng.choice([rng.bytes(1), rng.bytes(4), *(bytes([each]) for each in b"-09(,)OUV"), b""])
    return content[:start] + new + content[start + rng.choice([len(new), len(new), 1, 10**6]) :]


@pytest.mark.filterwarnings("ignore")  # NumPy's, about old styles of header
def test_a_damaged_file_is_refused_cleanly_or_proves_the_same_claim(proofs):
    path, rng, refused = proofs["boxes"][1], np.random.default_rng(0), 0
    claim, contents, count = check(read_records(path)), members(path), int(os.environ.get("FUZZ", 300))
    for _ in range(count):
        name = rng.choice(list(contents))
        if rng.random() < 0.5:
            file = io.BytesIO(damaged(path.read_bytes(), rng, 10**9))
        else:  # an array's header, under a checksum that agrees
            file = zipped(contents | {name: damaged(contents[name], rng, 80)})
        try:
            assert check(read_records(file)) == claim
        except Failure:
            refused += 1
    assert refused > 0.7 * count


def header(descr, shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue()


def test_nothing_in_a_file_runs(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    code = f"__import__('os').mkdir({str(tmp_path / 'ran')!r})".encode()
    pickled, call = pickle.dumps(Payload()), b"\x93NUMPY\x01\x00" + len(code).to_bytes(2, "little") + code
    for content in (pickled, header("|O", ()) + pickled, header([("a", "|O")], ()) + pickled, call):
        assert "cannot be read" in failure(read_records(zipped({"0/X.npy": content})))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "method", "reason"),
    [
        (header("<f8", (2**28 + 1,)), zipfile.ZIP_DEFLATED, "a record has over"),
        (header("|i1", (2**28 + 1,)), zipfile.ZIP_DEFLATED, "a record has over"),
        (header("<f8", (2**32, 2**32)), zipfile.ZIP_STORED, "a record has over"),
        (header("<f8", (-1,)), zipfile.ZIP_STORED, "not a plain array"),
        (header("<c16", ()) + bytes(16), zipfile.ZIP_STORED, "not a plain array"),
        (header("<U1", ()) + b"\xff" * 4, zipfile.ZIP_STORED, ""),
        (header("<f8", ()) + bytes(8), zipfile.ZIP_BZIP2, "not deflated"),
    ],
)
def test_a_file_past_the_limits_is_refused_by_its_headers(content, method, reason):
    assert reason in failure(read_records(zipped({"0/X.npy": content}, method)))


@pytest.mark.parametrize(("search", "d"), [("boxes", 32), ("cancellation", 4096), ("direct", 20_001)])
def test_a_small_file_cannot_ask_for_a_huge_matrix(records, search, d):
    claim, first, *_ = records("boxes")
    for name, axis in (("X", 1), ("hidden", 1), ("linear", 0)):
        claim[name] = np.pad(claim[name], [(0, (d - 2) * (axis == k)) for k in range(2)])
    claim |= {"objective": 1.0, "lower_bound": 0.0}
    assert "axes" in (reason := failure([claim, first | {"search": search}])) or "limits of size" in reason
