"""Tests how batches of columns become slices and JSON arguments."""

import json

import numpy as np
import pyarrow as pa

from streamscope.profiler.readers.databases.slices import SliceBatches, Strings
from streamscope.profiler.readers.reader import Reading
from streamscope.profiler.readers.text import no_progress
from streamscope.profiler.readers.trace import Lane
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.json_text import json_lists, json_objects
from streamscope.profiler.tables.text_column import TextColumn


def test_objects_escape_text_and_leave_out_unknown_values():
    text = 'a "b" \\ \n\0 算子'
    columns = {
        "count": np.array([2**62 + 1, -1]),
        'the "name"': TextColumn.of([text, ""]),
        "share": pa.array([1e-9, float("nan")]),
        "grid": json_lists(np.array([1, 2]), pa.array([0, -1])),
        "flag": pa.array([False, None]),
    }
    assert [json.loads(row) for row in json_objects(columns, 2).to_pylist()] == [
        {"count": 2**62 + 1, 'the "name"': text, "share": 1e-9, "grid": [1, 0], "flag": False},
        {},
    ]
    assert json_objects({}, 2).to_pylist() == ["{}", "{}"]


def test_an_unknown_id_has_no_text():
    names = Strings(np.array([7, 3]), pa.array(["seven", "three"]))[np.array([3, 9, 7, -1, 5])]
    assert names.to_arrow().to_pylist() == ["three", "", "seven", "", ""]


def test_batches_become_one_trace(tmp_path):
    batches = SliceBatches(Reading({}, ArgumentStore(tmp_path), no_progress))
    epoch = 1_700_000_000_000_000_001
    for threads, names, starts in (([5, 4], ["b", "a"], [10, 0]), ([4], ["b"], [20])):
        start = np.array(starts) + epoch
        ids = batches.add(
            lane=batches.lanes(lambda thread: Lane("1", str(thread)), np.array(threads)),
            start=start,
            end=start + 3,
            name=TextColumn.of(names),
            arguments={"thread": np.array(threads)},
        )
    trace = batches.trace(tmp_path / "x.db", "Test")
    assert trace.pick(ids, "thread")[0].to_pylist() == ["4"]
    profile = trace.build()
    assert profile.metadata.origin_ns == epoch
    assert profile.tracks["name"].to_pylist() == ["Thread 4", "Thread 5"]
    assert profile.slices.select(["track", "name", "start_ns", "duration_ns"]).to_pydict() == {
        "track": [0, 0, 1],
        "name": ["a", "b", "b"],
        "start_ns": [0, 20, 10],
        "duration_ns": [3, 3, 3],
    }
