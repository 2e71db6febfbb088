"""Decodes a run of whole events. Of events that repeat each other, only the first is parsed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Raw

from streamscope.profiler.readers.text import BLOCK_SIZE
from streamscope.profiler.tables import json_templates
from streamscope.profiler.tables.columns import Array, to_numpy
from streamscope.profiler.tables.raw_fields import (
    ABSENT,
    Fields,
    binary_array,
    byte_ranges,
    text_and_edges,
)
from streamscope.profiler.tables.text_column import TextColumn

UNDECODABLE = (msgspec.DecodeError, RecursionError)
_VARYING_FIELDS = ("ts", "dur", "id", "args")
_LONGEST_PAUSE = 16  # batches
LARGEST_BATCH = 6 * BLOCK_SIZE  # a larger one has more repeats, but overflows the processor's cache


class Event(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """Holds an event's fields undecoded, so no type is wrong and no time passes through a float.

    Most traces have no other fields. Each field costs time in every event, even if it is absent.
    """

    ph: Raw = ABSENT
    cat: Raw = ABSENT
    name: Raw = ABSENT
    pid: Raw = ABSENT
    tid: Raw = ABSENT
    bp: Raw = ABSENT
    ts: Raw = ABSENT
    dur: Raw = ABSENT
    id: Raw = ABSENT
    s: Raw = ABSENT  # the scope of an instant, which is not used
    args: Raw = ABSENT


class FullEvent(Event, forbid_unknown_fields=False):
    """Holds the rarer fields too, and passes over those that mean nothing to us."""

    scope: Raw = ABSENT
    flow_in: Raw = ABSENT
    flow_out: Raw = ABSENT
    id2: Raw = ABSENT
    bind_id: Raw = ABSENT
    streamscope: Raw = ABSENT


_EVENTS: msgspec.json.Decoder[Any] = msgspec.json.Decoder(list[Event])
_FULL_EVENTS = msgspec.json.Decoder(list[FullEvent])


@dataclass
class Batch:
    """Holds a run of events. One parsed event may stand for many that differ in a few fields."""

    parsed: list[Event]  # all of one type
    source: Array | None = None  # the parsed event that stands for each event, unless all are there
    varying: Mapping[str, pa.Array] = field(default_factory=dict)  # of each event
    argument_templates: TextColumn | None = None  # with `{}` for absent arguments

    def __len__(self) -> int:
        return len(self.parsed if self.source is None else self.source)

    @cached_property
    def _fields(self) -> Fields:
        return Fields.of(self.parsed, self.parsed[0].__struct_fields__)

    def has(self, key: str) -> bool:
        """Return whether any event has this field."""
        return self._fields.has(key)

    def __getitem__(self, key: str) -> pa.Array:
        """Return a field of each event as JSON text, which is empty where the field is absent."""
        return self.varying[key] if key in self.varying else self._for_each(self._fields[key])

    def heads(self, count: int) -> pa.DictionaryArray:
        """Return the first `count` fields of each event as one value. See `Fields.heads`."""
        return self._for_each(self._fields.heads(count).dictionary_encode())

    def _for_each(self, of_parsed: pa.Array) -> pa.Array:
        return of_parsed if self.source is None else of_parsed.take(self.source)


class BatchDecoder:
    """Decodes the batches of one file, and learns which way suits that file."""

    def __init__(self, batch_size: int = BLOCK_SIZE) -> None:
        self.batch_size = batch_size  # the characters that it is best given next
        self._decoder = _EVENTS
        self._pause = self._waited = 0  # batches until templates are tried again

    def decode(self, events: str) -> Batch | None:
        """Decode events that are each followed by a comma. Return None if the text is not that."""
        text = events.encode()
        self._waited += 1
        if self._waited > self._pause:
            batch = self._decode_by_template(text)
            self._pause = 0 if batch else min(2 * self._pause + 1, _LONGEST_PAUSE)
            self._waited = 0
            self.batch_size = min(2 * self.batch_size, LARGEST_BATCH) if batch else BLOCK_SIZE
            if batch:
                return batch
        parsed = self._parse(text)
        return None if parsed is None else Batch(parsed)

    def _decode_by_template(self, text: bytes) -> Batch | None:
        events = _split(np.frombuffer(text, np.uint8))
        if not (templates := json_templates.find(events)):
            return None
        offsets = json_templates.value_offsets(templates.texts, _VARYING_FIELDS, suffix=b",")
        if offsets is None:
            return None
        ranges = offsets.take(templates.codes, axis=0) + text_and_edges(events)[1][:-1, None, None]
        source = to_numpy(_without(events, ranges).dictionary_encode())
        # Codes count up in the order in which they first occur.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(source), prepend=-1))
        if not (parsed := self._parse(text_and_edges(events.take(firsts))[0].tobytes())):
            return None
        varying = {
            key: json_templates.values_at(events, ranges[:, at])
            for at, key in enumerate(_VARYING_FIELDS)
        }
        at_arguments = offsets[:, _VARYING_FIELDS.index("args")]
        of_arguments = json_templates.templates_of_values(templates, at_arguments, absent="{}")
        return Batch(parsed, source, varying, of_arguments)

    def _parse(self, events: bytes) -> list[Event] | None:
        """Parse events in full, or return None. Once one has a rare field, expect more such."""
        try:
            return self._decoder.decode(b"[%b]" % events.rstrip(b" \t\r\n").removesuffix(b","))
        except msgspec.ValidationError:
            if self._decoder is _FULL_EVENTS:
                return None
            self._decoder = _FULL_EVENTS
            return self._parse(events)
        except UNDECODABLE:
            return None


def _split(text: Array) -> pa.Array:
    """Cut the text before each outermost brace.

    A lone brace in a string leads to a wrong cut, but then some part is not valid JSON.
    """
    at = np.flatnonzero(text.view(np.int8) >= ord("{"))
    opens, closes = text[at] == ord("{"), text[at] == ord("}")
    depth = np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int32)
    starts = at[opens & (depth == 1)]
    return binary_array(text, np.concatenate([[0], starts[1:], [len(text)]]))


def _without(events: pa.Array, ranges: Array) -> pa.Array:
    """Return the text of each event without these ranges of it."""
    text, edges = text_and_edges(events)
    cuts = np.column_stack([edges[:-1], np.sort(ranges.reshape(len(events), -1)), edges[1:]])
    parts = byte_ranges(pa.py_buffer(text), cuts[:, 0::2].ravel(), cuts[:, 1::2].ravel())
    kept, part_edges = text_and_edges(parts)
    return binary_array(kept, part_edges[:: ranges.shape[1] + 1])
