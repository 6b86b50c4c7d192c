from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.values.fingerprints import fingerprint
from policies.values.json_values import decode_json


def of(text):
    return fingerprint("tool", decode_json(text.encode(), what="it", max_depth=64))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('{"a": 1, "b": {"c": 2, "d": 3}}', '{"b": {"d": 3, "c": 2}, "a": 1}'),
        ("20", "20.0"),
        ("20", "2e1"),
        ("0", "-0.0"),
        ("0.10", "0.1"),
        ("1" + "0" * 30, "1e30"),
        ('"é"', '"\\u00e9"'),
    ],
)
def test_spelling_makes_no_difference(one, other):
    assert of(one) == of(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1", "true"),
        ("1", '"1"'),
        ("0.1", '"0.1"'),
        ("[1, 2]", "[2, 1]"),
        ('{"a": null}', "{}"),
        ("1" * 40, "1" * 39 + "2"),
        ("0." + "1" * 40, "0." + "1" * 39 + "2"),
    ],
)
def test_values_do(one, other):
    assert of(one) != of(other)


numbers = st.builds(
    lambda digits, exponent: Decimal(f"{digits}e{exponent}"),
    st.integers(-(10**35), 10**35) | st.sampled_from([1, 10, 100, 10**18, 10**19]),
    st.integers(-20, 20),
)


@given(numbers, numbers, st.integers(0, 5))
def test_numbers_are_twins_exactly_when_they_are_equal(one, other, zeros):
    sign, digits, exponent = one.as_tuple()
    padded = Decimal((sign, digits + (0,) * zeros, exponent - zeros))
    assert fingerprint(one) == fingerprint(padded)
    assert (fingerprint(one) == fingerprint(other)) == (one == other)
