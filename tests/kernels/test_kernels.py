"""The hand-vectorised building blocks, against NumPy and exact arithmetic."""

import os
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from convexrelu.kernels import tiles
from convexrelu.kernels.jit import kernel
from convexrelu.kernels.lanes import own_zeros, padded
from convexrelu.search.rounding import accurate_dot, eliminates


@kernel
def tile_products(rows, first, second, count, order, moments, transposed, combined):
    tiles.moments(moments, rows, first, second, count, order)
    tiles.transpose(transposed, rows, 16, order)
    tiles.combine(combined, rows, rows, 16, order)


@kernel
def is_definite(A, order):
    return eliminates(A, order)


@kernel
def dot(x, y):
    return accurate_dot(x, y)


@pytest.mark.parametrize("order", range(2, 17))
def test_tile_products_match_numpy_at_every_size(order):
    values = np.random.default_rng(order).integers(-5, 6, size=(37, 18)).astype(np.float32)
    rows, first, second = padded(values[:, :16], np.float32), values[:, 16].copy(), values[:, 17].copy()
    rows[:, order:] = 0
    moments, transposed, combined = np.full((3, 37, 16), np.nan, np.float32)
    tile_products(rows, first, second, 37, order, moments, transposed, combined)
    assert np.array_equal(moments[:order], ((rows.T * second) @ rows)[:order])
    assert np.array_equal(moments[16], first @ rows)
    assert np.array_equal(transposed[16 : 16 + order], rows[16:32, :order].T)
    assert np.array_equal(combined[:order], rows[:order, :order].T @ rows[16 : 16 + order])


@pytest.mark.parametrize("order", [1, 3, 8, 9, 30])
def test_elimination_accepts_exactly_the_definite_matrices(order):
    A = np.cov(np.random.default_rng(order).normal(size=(order, 50))).reshape(order, order)
    least = np.linalg.eigvalsh(A)[0] * np.eye(order)
    assert is_definite(padded(A - 0.999 * least), order)
    assert not is_definite(padded(A - 1.001 * least), order)
    A[0, -1] = np.nan
    assert not is_definite(padded(A), order)


def test_the_accurate_dot_product_survives_cancellation():
    x, y = np.random.default_rng(0).normal(size=(2, 101))
    y[-1] = -(x[:-1] @ y[:-1]) / x[-1]
    exact = float(sum(Fraction(a) * Fraction(b) for a, b in zip(x, y, strict=True)))
    assert dot(padded(x), padded(y)) == pytest.approx(exact, rel=1e-9, abs=0)


def test_compiling_is_announced_once_and_only_on_the_first_run(tmp_path):
    code = "import convexrelu; convexrelu.fit([0, 1], [0, 1], 0.1)"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, check=True)
        for _ in "12"
    ]
    assert [run.stderr.count(b"compiling") for run in runs] == [1, 0]


def test_a_cache_left_by_an_older_version_is_ignored(tmp_path):
    def run(code):
        subprocess.run([sys.executable, "-c", f"import convexrelu; {code}"], cwd=tmp_path, check=True)

    package = tmp_path / "convexrelu"
    shutil.copytree(Path(tiles.__file__).parents[1], package, ignore=shutil.ignore_patterns("__pycache__"))
    run("convexrelu.fit([0, 1], [0, 1], 0.1)")
    for path in package.glob("solver/**/*.py"):  # the cached signatures now name a class that is gone
        path.write_text(path.read_text(encoding="utf-8").replace("Lasso", "Renamed"), encoding="utf-8")
    run("assert convexrelu.fit([0, 1], [0, 1], 0.1).certified")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.int64, np.float64])
def test_scratch_arrays_share_no_cache_line_with_other_memory(dtype):
    for length in range(1, 140):
        array = own_zeros(length, dtype=dtype)
        assert (array.shape, array.dtype, array.any()) == ((length,), dtype, False)
        start, owned_until = array.ctypes.data, array.base.ctypes.data + array.base.nbytes
        assert start % 128 == 0
        assert start + -(-array.nbytes // 128) * 128 <= owned_until
