"""A model finds its columns and levels in a DataFrame, however pandas read it."""

import io

import numpy as np
import pandas as pd
import pytest

import convexrelu as cr
from convexrelu.models.columns import columns_of, encode


def test_a_saved_fit_of_a_frame_predicts_from_its_columns_in_any_order(tmp_path):
    X = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 3, -1]})
    result = cr.fit(X, [0, 2, 1, 5], 1e-2)
    cr.save(result, tmp_path / "m.json")
    model = cr.load(tmp_path / "m.json")
    assert np.array_equal(model.predict(X[["b", "a"]]), result.network.predict(X))
    with pytest.raises(ValueError, match="no columns named 'b'"):
        model.predict(X.rename(columns={"b": "c"}))


@pytest.mark.parametrize(
    ("levels", "written"),
    [
        (("FALSE", "TRUE"), "TRUE FALSE"),
        (("false", "true"), "TRUE FALSE"),
        (("1", "2"), "2.0 1.0"),
        (("01", "02"), "02 01"),
        (("1.50", "2e3"), "2e3 1.50"),
        (("Male", "male"), "male Male"),
        (("blue", "rosé"), "rose\u0301 Blue"),
    ],
)
def test_levels_are_recognised_after_pandas_has_read_them(levels, written):
    cells = pd.read_csv(io.StringIO("\n".join(["k", *written.split()]))).k
    for column in (cells, cells.astype("category"), cells.to_numpy(), cells.convert_dtypes()):
        assert cr.Column("k", levels).encode(column).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("levels", "cell", "message"),
    [
        (("01", "1"), 1, "unseen level '1'"),
        (("1.1", "1.2"), "1.10", "unseen level '1.10'"),
        (("Male", "male"), "MALE", "unseen level 'MALE'"),
        (("NA", "nan"), np.nan, "keep_default_na=False"),
        (("NA", "Pave"), pd.NA, "keep_default_na=False"),
    ],
)
def test_a_cell_that_could_be_another_level_or_none_is_refused(levels, cell, message):
    with pytest.raises(ValueError, match=message):
        cr.Column("k", levels).encode([cell])


def test_a_frame_is_encoded_as_pandas_makes_dummies():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, 2, 3], "Int64"),
            "flag": [True, False, True],
            "digits": pd.Series(["1.5", 2, "3"], dtype=object),
            "text": ["b", "a", "b"],
            "size": pd.Categorical([2, 1, 1], [3, 2, 1]),
        }
    )
    columns, expected = columns_of(frame), pd.get_dummies(frame.astype({"digits": float}), prefix_sep="=")
    assert [name for column in columns for name in column.feature_names] == list(expected)
    assert np.array_equal(encode(columns, frame.iloc[:, ::-1]), expected.astype(float))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "?"], r"mostly numbers, but holds '\?'"),
        ([f"name {k}" for k in range(30)], "30 different texts"),
        (["a", None, "None"], "in row 1.*missing"),
        (pd.array([1, None], "Int64"), "row 1"),
        (pd.to_datetime(["2020-01-01"]), "real numbers"),
    ],
)
def test_a_doubtful_column_is_refused_by_name(cells, message):
    frame = pd.DataFrame({"k": cells})
    with pytest.raises(ValueError, match=f"column 'k' .*{message}"):
        encode(columns_of(frame), frame)
