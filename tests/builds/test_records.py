"""Stored JSON comes back as the named tuples that it was made from, or is refused."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omppd.abi.flow.operations import Procedure
from omppd.abi.types import Type
from omppd.manifest import PassRecord
from omppd.support.diagnostics import Location
from omppd.support.records import decoded

JSON = st.recursive(
    st.sampled_from([None, True, 0, 7, 0.5, "", "copy"]),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from(Type._fields), inner, max_size=4),
)


@pytest.mark.parametrize("kind", [Type, Procedure, PassRecord])
@settings(deadline=None, max_examples=50)
@given(data=st.data())
def test_what_is_stored_comes_back(kind, data):
    text = json.dumps(data.draw(st.from_type(kind).filter(holds_no_bytes)))
    value = decoded(json.loads(text), kind)
    assert type(value) is kind
    assert json.dumps(value) == text


def holds_no_bytes(value):
    """To Python, bytes are a sequence of numbers."""
    return not isinstance(value, bytes) and (not isinstance(value, tuple | list) or all(map(holds_no_bytes, value)))


@settings(deadline=None, max_examples=300)
@given(JSON)
def test_any_other_json_is_refused(stored):
    try:
        value = decoded(stored, Type)
    except ValueError:
        return
    assert type(value.kind) is str
    assert type(value.size) is int


@pytest.mark.parametrize("stored", [[], ["a.c", True], ["a.c", 1, 2, 3], {"line": 1}, {"file": "a.c", "row": 1}, "a.c"])
def test_a_wrong_type_or_number_of_fields_is_refused(stored):
    with pytest.raises(ValueError):
        decoded(stored, Location)
