import math
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from dtdsl.learning.thresholds import threshold_between


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.001, 0.003, 0.002),
        (70, 85, 80),
        (3, 4, 3.5),
        (1.4, 1.7, 1.5),
        (0.9, 1.3, 1),
        (0.7, 1.1, 0.9),
        (-1, 2, 0),
        (-0.003, -0.001, -0.002),
        (20240103, 20240104, 20240103.5),
        (1e-8, 3e-8, 2e-8),
        (1, math.nextafter(1, 2), 1),
        (-1.7e308, 1.7e308, 0),
    ],
)
def test_worked_cases(low, high, expected):
    assert threshold_between(float(low), float(high)) == expected


@given(st.integers(-1100, 1100), st.integers(1, 120), st.integers(-30, 30))
def test_it_is_the_best_of_all_decimals(start, gap, exponent):
    low, high = Fraction(start), Fraction(start + gap)
    middle, quarter = 50 * (2 * start + gap), (high - low) / 4
    hundredths = range(math.ceil((low + quarter) * 100), math.floor((high - quarter) * 100) + 1)
    best = min(hundredths, key=lambda h: (len(str(abs(h)).rstrip("0")), abs(h - middle), h))
    found = threshold_between(float(f"{start}e{exponent}"), float(f"{start + gap}e{exponent}"))
    assert found == float(f"{best}e{exponent - 2}")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_it_separates_any_two_floats(pair):
    low, high = sorted(pair)
    assume(low < high)
    assert low <= threshold_between(low, high) < high
