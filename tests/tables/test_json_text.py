"""Objects that are put together from pieces, against Python's own JSON."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamscope.profiler.tables.columns import NONE, take_known
from streamscope.profiler.tables.json_text import json_objects
from streamscope.profiler.tables.text_column import TextColumn

COLUMNS = {
    "flag": (st.booleans(), np.array),
    "byte": (st.integers(-128, 127), lambda values: np.array(values, np.int8)),
    "near": (st.integers(2**63 - 1010, 2**63 - 1), np.array),
    "wide": (st.integers(-2, 2) | st.integers(-(2**63), 2**63 - 1), np.array),
    "float": (st.floats(-1e9, 1e9), np.array),
    "text": (st.text(max_size=3), TextColumn.of),
}


@given(st.lists(st.fixed_dictionaries({key: of for key, (of, _) in COLUMNS.items()}), min_size=1))
def test_each_object_has_the_known_values_of_its_row(rows):
    columns = {key: make([row[key] for row in rows]) for key, (_, make) in COLUMNS.items()}
    assert list(map(json.loads, json_objects(columns, len(rows)).to_pylist())) == [
        {key: value for key, value in row.items() if value not in (NONE, "")} for row in rows
    ]


def test_a_column_of_many_texts_between_columns_of_few():
    ids = np.arange(3000)
    columns = {"a": ids % 3, "id": TextColumn.of([f"n{id}" for id in ids]), "b": ids % 2, "c": ids}
    assert list(map(json.loads, json_objects(columns, len(ids)).to_pylist())) == [
        {"a": id % 3, "id": f"n{id}", "b": id % 2, "c": id} for id in range(3000)
    ]


def test_only_unknown_rows_can_be_taken_from_an_empty_column():
    assert take_known(np.arange(0), np.array([NONE, NONE])).tolist() == [NONE, NONE]
    with pytest.raises(IndexError):
        take_known(np.arange(0), np.array([3, NONE]))
