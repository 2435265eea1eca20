"""Input is copied when that protects it, and only then."""

import numpy as np
import pandas as pd
import pytest

from convexrelu import Problem
from convexrelu.core.validation import as_floats


def test_validated_data_is_not_copied_again():
    first = Problem(np.arange(6.0).reshape(3, 2), [1, 2, 3], 1.0)
    second = Problem(first.X, first.y, 2.0)
    assert np.shares_memory(first.X, second.X) and np.shares_memory(first.y, second.y)


def test_a_read_only_view_of_memory_that_can_change_is_copied():
    owner = np.zeros(4)
    view = owner[:]
    view.flags.writeable = False
    kept = as_floats(view, "x")
    owner += 1
    assert not kept.any()


def test_data_that_is_only_read_is_neither_copied_nor_frozen():
    mine = np.zeros(4)
    assert np.shares_memory(as_floats(mine, "x", keep=False), mine) and mine.flags.writeable


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_a_frame_of_booleans_and_numbers_is_read_and_its_faults_are_placed(value, word):
    frame = pd.DataFrame({"a": [True, False], "b": [1, 2], "c": [0.5, 0.25]})
    assert as_floats(frame, "X").tolist() == [[1, 1, 0.5], [0, 2, 0.25]]
    with pytest.raises(ValueError, match=f"row 1, column 2 is {word}"):
        as_floats(frame.assign(c=[0.5, value]), "X")
