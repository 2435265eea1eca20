import pandas as pd
import pytest

import convexrelu as cr

pytest.importorskip("torch")


def test_test_data_is_matched_to_the_training_frame_by_name():
    X, y = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 3, -1]}), [0, 2, 1, 5]
    small = {"optimizers": "lbfgs", "widths": 2, "seeds": 1, "steps": 2, "y_test": y}
    comparison = cr.compare(X, y, 1e-2, X_test=X[["b", "a"]], **small)
    optimum = comparison.optimum
    assert comparison.runs.test_error.iloc[-1] == pytest.approx(optimum.problem.data_loss(optimum.network))
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        cr.compare(X, y, 1e-2, X_test=X.rename(columns={"b": "c"}), **small)
