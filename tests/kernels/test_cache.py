"""The disk cache gives the machine code of today's sources, or none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import convexrelu

KERNEL = """
from ..constants import FACTOR
from ..kernels.jit import kernel

@kernel
def scaled(x):
    return FACTOR * x
"""
CALL = "from convexrelu.search.sample import scaled as f; print(f(1), len(f.stats.cache_misses))"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "


@pytest.fixture
def package(tmp_path):
    """Our compiler under one tiny kernel, whose constant lives in a file with no compiled code."""
    root = tmp_path / "convexrelu"
    kernels = Path(convexrelu.__file__).parent / "kernels"
    shutil.copytree(kernels, root / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in {
        "__init__": "",
        "constants": "FACTOR = 2",
        "search/sample": KERNEL,
        "cli/a": "",
    }.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / f"{name}.py").write_text(text)
    assert run(root) == (2, "compiled")
    return root


def run(package, setup=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-c", setup + CALL]
    value, misses = map(int, subprocess.check_output(command, cwd=package.parent, env=environment).split())
    return value, "compiled" if misses else "loaded"


def test_only_a_change_that_can_reach_a_kernel_compiles_it_again(package):
    (package / "cli/a.py").write_text("changed = True")
    assert run(package) == (2, "loaded")
    (package / "constants.py").write_text("FACTOR = 3")
    assert run(package) == (3, "compiled")
    for name in ("linking", "references"):
        with (package / f"kernels/{name}.py").open("a") as file:
            file.write("changed = True\n")
        assert run(package) == (3, "compiled")


def test_a_failed_write_does_not_bring_back_the_previous_version(package):
    pytest.importorskip("resource")
    (package / "search/sample.py").write_text(KERNEL.replace("FACTOR * x", "FACTOR + x"))
    assert [run(package, FULL_DISK), run(package), run(package)] == [
        (3, "compiled"),
        (3, "compiled"),
        (3, "loaded"),
    ]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:-1] + b"\0"]
)
def test_a_damaged_file_is_compiled_again_and_replaced(package, damage):
    (path,) = (package.parent / "cache").rglob("*.nb?")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(package), run(package)] == [(2, "compiled"), (2, "loaded")]
