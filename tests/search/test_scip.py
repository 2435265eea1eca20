"""The searches against a mixed-integer solver, if it is installed. `tests/scip.py` runs larger cases."""

import pytest
from scip import TOLERANCE, compare
from soundness import SEARCHES


def test_scip_finds_the_same_polar_value():
    pytest.importorskip("pyscipopt")
    low, high, agreeing = compare(0, 16, 3)
    assert 1 - TOLERANCE < low <= 1 and abs(high - 1) < TOLERANCE
    assert agreeing == SEARCHES
