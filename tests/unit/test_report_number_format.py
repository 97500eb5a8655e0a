"""The formatting of numbers in the report."""

from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.report import number_format
from mixcount.storage.schema import Estimate


@settings(derandomize=True)
@given(st.floats(-1e6, 1e6), st.integers(-30, 30))
def test_measurement_is_rounded_at_the_second_digit_of_its_uncertainty(multiple, exponent):
    uncertainty = 3 * 10.0**exponent
    text = number_format.format_measurement(multiple * uncertainty, uncertainty)
    assert abs(float(text.replace(",", "")) - multiple * uncertainty) <= uncertainty / 50 and len(text) < 20


def test_integer_sets_proportions_and_probabilities_are_formatted():
    assert number_format.format_integer_set([7, 1, 3, 4, 5, 8]) == "1, 3\N{EN DASH}5, 7, 8"
    shares = [
        Estimate(value=0.604, low=0.52, high=0.68),
        Estimate(value=0.9999, low=0.99, high=1),
        Estimate(value=1e-6, low=0, high=0.034),
        Estimate(value=1, low=1 - 1e-16, high=1),
    ]
    assert [number_format.format_proportion_estimate(share)[:2] for share in shares] == [
        ("60%", "52 to 68"),
        (">99.9%", "99.0 to 100.0"),
        ("<0.1%", "0.0 to 3.4"),
        ("100%", ""),
    ]
    assert [number_format.format_probability(p) for p in (0.0, 0.271, 1.0)] == ["<0.01", "0.27", ">0.99"]
