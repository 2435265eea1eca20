"""Each test runs the command in a folder of its own, beside the examples' tables."""

import io
import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

from convexrelu.cli import main

# The optimum at lam = 1e-3, from Clarabel over all patterns, is 0.01212076.
FIVE = "x,y\n-2,2.6835\n-1,1.6440\n0,2.1723\n1,0.1517\n2,-6.6143\n"
KINDS = "kind,x,y\nred,1,5\nblue,2,7\nred,3,4\nblue,5,1\nred,8,2\nblue,4,3\n"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    @property
    def numbers(self):
        return [float(line) for line in self.out.split()[1:]]

    @property
    def frame(self):
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for table in (Path(__file__).parents[2] / "examples").glob("*.csv"):
        shutil.copy(table, tmp_path)
    Path("five.csv").write_text(FIVE)
    Path("kinds.csv").write_text(KINDS)


@pytest.fixture
def run(capsys, folder):
    def run(command):
        try:
            status = main(shlex.split(command))
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
