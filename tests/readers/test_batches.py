"""A batch holds the same fields, and refuses the same text, whether or not templates are used."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamscope.profiler.readers.chrome.batches import BatchDecoder

FIELDS = ("ph", "name", "pid", "tid", "ts", "dur", "id", "args")


def events(count=1200):
    """Return events whose names and threads differ only in their digits."""
    made = []
    for at in range(count):
        event = {"ph": "X", "name": f"layer{at % 7} {{lambda}} é", "pid": 1, "tid": 10 + at % 3}
        event |= {"ts": 1000.5 + 13 * at, "dur": at % 20}
        if at % 4:
            event["args"] = {"ts": at, "inner": [{"id": at}]}
        else:
            event = {"id": at} | event
        made.append(event)
    return made


def decoded(text):
    return BatchDecoder().decode(f"{text},")


def fields(batch):
    columns = [batch[key].to_pylist() for key in FIELDS]
    return [
        {key: json.loads(text) for key, text in zip(FIELDS, row, strict=True) if text}
        for row in zip(*columns, strict=True)
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_repeated_events_are_parsed_once_and_keep_their_own_fields(indent):
    batch = decoded(json.dumps(events(), indent=indent)[1:-1])
    assert fields(batch) == events()
    assert len(batch.parsed) <= 7 * 3 * 2 + 2  # the ends of the text have other white space


def test_a_rare_field_is_kept():
    given_events = events()
    given_events[700]["id2"], given_events[728]["id3"] = "0x1", "0x1"
    batch = decoded(json.dumps(given_events)[1:-1])
    assert [(at, text) for at, text in enumerate(batch["id2"].to_pylist()) if text] == [
        (700, '"0x1"')
    ]


@pytest.mark.parametrize("name", ["{", "}", '"}, {"ph": "X", "name": "', "\\", "😀"])
def test_a_name_cannot_mislead_the_cuts(name):
    given_events = events()
    given_events[500]["name"] = given_events[900]["name"] = name
    assert fields(decoded(json.dumps(given_events)[1:-1])) == given_events


def test_half_a_surrogate_pair_in_arguments_is_left_for_repair():
    given_events = events()
    given_events[501]["args"] = {"text": "\ud83d"}
    assert decoded(json.dumps(given_events)[1:-1]) is None


TEXT = json.dumps(events())[1:-1]


@given(st.integers(0, len(TEXT) - 1), st.sampled_from(["", *'0 ,:."{}[]e-\\']))
def test_one_wrong_character_is_refused_exactly_if_the_json_is_invalid(at, character):
    text = TEXT[:at] + character + TEXT[at + 1 :]
    batch = decoded(text)
    try:
        expected = json.loads(f"[{text}]")
    except ValueError:
        assert batch is None
    else:
        assert fields(batch) == [
            {key: event[key] for key in FIELDS if key in event} for event in expected
        ]
