"""Values that are found through templates are those that a JSON parser finds."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamscope.profiler.tables import arguments, json_templates
from streamscope.profiler.tables.argument_store import ArgumentFile, ArgumentStore
from streamscope.profiler.tables.arguments import pick
from streamscope.profiler.tables.json_templates import MIN_OBJECTS
from tests.traces import span

KEYS = ["size", "External id", "größe"]
SCALARS = st.none() | st.integers() | st.floats(-1e30, 1e30) | st.text('01./"\\{}:aü')
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.sampled_from(KEYS), SCALARS)


def found(texts, keys, suffix=b""):
    """Return the text of each key's value in each object, or None if templates do not serve."""
    templates = json_templates.find(pa.array(["skipped", *texts])[1:])
    if (offsets := json_templates.value_offsets(templates.texts, keys, suffix)) is None:
        return None
    return [
        [text.encode()[start:end].decode() for start, end in offsets[code]]
        for text, code in zip(texts, templates.codes, strict=True)
    ]


@given(st.lists(st.dictionaries(st.sampled_from([*KEYS, "x"]), VALUES), min_size=1, max_size=9))
def test_each_value_is_found_in_each_object(rows):
    rows = [{"n": 37 * at} | rows[at % len(rows)] for at in range(MIN_OBJECTS)]
    texts = [json.dumps(row, ensure_ascii=False) for row in rows]
    assert found(texts, KEYS) == [
        [json.dumps(row[key], ensure_ascii=False) if key in row else "" for key in KEYS]
        for row in rows
    ]


@pytest.mark.parametrize(
    ("sound", "invalid"), [("107", "007"), ("-17", "-07"), ("11.5", "01.5"), ("1.5", "1./")]
)
def test_an_invalid_number_does_not_hide_among_sound_ones(sound, invalid):
    texts = [f'{{"size": {sound}}}'] * MIN_OBJECTS
    assert found(texts, ["size"]) == [[sound]] * MIN_OBJECTS
    assert found([*texts, f'{{"size": {invalid}}}'], ["size"]) is None


def test_each_object_must_have_the_suffix():
    texts = ['{"size": 1} ,\n'] * MIN_OBJECTS
    assert found(texts, ["size"], b",") == [["1"]] * MIN_OBJECTS
    assert found([*texts, '{"size": 1}'], ["size"], b",") is None


@pytest.fixture(params=[0, 2**30], ids=["remembered", "found each time"])
def with_arguments(load, monkeypatch, request):
    """Return a function that makes a profile with these arguments."""
    monkeypatch.setattr(arguments, "_LEAST_REMEMBERED", request.param)
    return lambda texts: replace(load([span("a", 0, 1)]), arguments=pa.table({"json": texts}))


@pytest.mark.parametrize("padding", [lambda at: "", lambda at: "x" * at], ids=["alike", "varied"])
def test_one_profile_is_asked_for_several_keys_in_turn(with_arguments, padding):
    objects = [{"size": at, f"mte{at % 2}": -at, "note": padding(at)} for at in range(1000)]
    profile = with_arguments(list(map(json.dumps, objects)))
    for keys in (["size"], ["mte1", "note", "size"], ["absent", "mte0"]):
        for rows in (np.arange(1000), np.arange(999, 200, -1), np.array([7])):
            assert [values.to_pylist() for values in pick(profile, rows, *keys)] == [
                [str(objects[row].get(key, "")) for row in rows] for key in keys
            ]


@pytest.mark.parametrize(
    ("key", "spelt", "other"), [("grid2", "grid2", "grid3"), ("ts", r"\u0074s", r"\u0075s")]
)
def test_keys_that_differ_only_in_digits_are_told_apart(with_arguments, key, spelt, other):
    texts = [f'{{"{spelt}": 5}}', f'{{"{other}": 6}}'] * MIN_OBJECTS
    (values,) = pick(with_arguments(texts), np.arange(len(texts)), key)
    assert values.to_pylist() == ["5", ""] * MIN_OBJECTS


@pytest.mark.parametrize("at_once", range(1, 14))
def test_a_leading_zero_is_seen_wherever_the_masking_pauses(monkeypatch, at_once):
    monkeypatch.setattr(json_templates, "_MASKED_AT_ONCE", at_once)
    texts = [f'{{"size": {100 + at}}}' for at in range(MIN_OBJECTS)]
    assert len(json_templates.find(pa.array(texts)).texts) == 1
    assert found([*texts, '{"size": 012}'], ["size"]) is None


@pytest.mark.parametrize("key", ["size", "grid2"])
def test_a_store_picks_with_the_templates_that_it_was_given(tmp_path, key):
    objects = [{key: 7 * at} if at % 3 else {"other": "x"} for at in range(2 * MIN_OBJECTS)]
    store = ArgumentStore(tmp_path)
    with ArgumentFile(store.new_file()) as file:
        for first in (0, MIN_OBJECTS):
            texts = pa.array(map(json.dumps, objects[first : first + MIN_OBJECTS]))
            file.append(texts, json_templates.find(texts))
    store.add(file)
    rows = [400, 2, 2, -1, 3, 256, 255, 400]
    (values,) = store.pick(np.array(rows), key)
    assert values.to_pylist() == ["2800", "14", "14", "", "", "1792", "", "2800"]
