"""`raw_fields.py` relies on msgspec copying a Raw field into MessagePack as it is."""

import json
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamscope.profiler.tables.arguments import pick
from streamscope.profiler.tables.raw_fields import ABSENT, Fields
from tests.traces import span

VALUES = st.none() | st.integers() | st.text() | st.lists(st.text(), max_size=2)


@pytest.mark.parametrize("width", [1, 15, 16, 20])
@given(data=st.data())
def test_each_field_comes_back_as_its_own_json_text(width, data):
    keys = [f"key{at}" for at in range(width)]
    rows = data.draw(st.lists(st.dictionaries(st.sampled_from(keys), VALUES), max_size=20))
    row_type = msgspec.defstruct("Row", [(key, msgspec.Raw, ABSENT) for key in keys])
    structs = msgspec.json.decode(json.dumps(rows, ensure_ascii=False), type=list[row_type])
    fields = Fields.of(structs, keys)
    for key in keys:
        expected = [json.dumps(row[key], ensure_ascii=False) if key in row else "" for row in rows]
        assert fields[key].to_pylist() == expected


@pytest.mark.parametrize("key", ["k" * 31, "k" * 32, "größe"])
def test_an_argument_is_picked_whatever_its_key(load, key):
    texts = [json.dumps({key: 5, "other": "a"}), "{}"]
    profile = replace(load([span("a", 0, 1)]), arguments=pa.table({"json": texts}))
    picked = pick(profile, np.arange(2), "other", key)
    assert [values.to_pylist() for values in picked] == [["a", ""], ["5", ""]]
