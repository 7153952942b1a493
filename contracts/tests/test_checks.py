import numpy as np
import pytest

from unisim_contracts.checks import Tolerance, Violation, expect_close, expect_refusal, expect_same


def test_nan_is_close_to_nothing():
    values = {"view": np.array([[np.nan]])}
    with pytest.raises(Violation):
        expect_same("NaN", values, values, tolerance=Tolerance(1e9, 1))


def test_a_relative_tolerance_follows_the_expected_values_not_the_actual():
    expect_close("Near", [10.5, 0.5], [10, 0], Tolerance(0, 0.06))
    with pytest.raises(Violation, match=r"expected: \[1\]\nactual: +\[100\]"):
        expect_close("Far", [100], [1], Tolerance(0, 1))


def test_a_refusal_must_name_its_cause():
    with pytest.raises(Violation, match="must name 'row'"), expect_refusal("", ValueError, "row"):
        raise ValueError("No.")
