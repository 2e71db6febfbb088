"""Reads a trace's events into columns, without deciding yet what they mean."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler import limits, workers
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.chrome import times
from streamscope.profiler.readers.chrome.chunks import (
    OPTIONAL_FIELDS,
    REPEATED_FIELDS,
    join_batches,
    read_file,
)
from streamscope.profiler.readers.text import Progress
from streamscope.profiler.readers.trace import Lane
from streamscope.profiler.tables import arguments
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.columns import NONE, Array, contiguous, to_numpy
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.raw_fields import Fields
from streamscope.profiler.tables.text_column import TextColumn


@dataclass(frozen=True)
class Events:
    """Holds a column for each field of the events, in the order of the file."""

    path: Path
    header: dict[str, Any]
    log: NoticeLog
    store: ArgumentStore
    first_row: int  # of this file's arguments in the store
    phase: TextColumn
    category: TextColumn
    name: TextColumn
    id: TextColumn
    scope: TextColumn  # tells apart equal ids
    binding: TextColumn
    bind_id: TextColumn  # of a flow that a slice starts or ends itself
    flow_in: Array
    flow_out: Array
    exported: TextColumn  # what Streamscope's own export adds to an event
    lane: Array
    lanes: list[Lane]
    ts: times.Decimals
    dur: times.Decimals

    def pick(self, events: Array, *keys: str) -> list[pa.Array]:
        """Return, for each key, that argument of these events as text."""
        return self.store.pick(events + self.first_row, *keys)

    def arguments_of(self, events: Array) -> list[dict[str, Any]]:
        return list(arguments.decoded(self.store.table(), events + self.first_row))

    def sample_has(self, chosen: Array, key: str) -> bool:
        """Return whether one of the first 64 chosen events has this argument."""
        return any(key in args for args in self.arguments_of(np.flatnonzero(chosen)[:64]))


def read_events(files: Sequence[Path], store: ArgumentStore, progress: Progress) -> Events:
    """Read a trace, which its producer may have split over several files."""
    log, first_row = NoticeLog(), store.count
    header: dict[str, Any] = {}
    batches: list[pa.Table] = []
    with workers.worker_pool():
        for read in (read for file in files for read in read_file(file, store, progress)):
            log.extend(read.log, store.count - first_row)
            store.add(read.arguments)
            header = read.header | header
            batches += read.batches
            read.batches.clear()
    if not batches:
        raise StreamscopeError(
            f"{files[0]} holds no trace events. Check that the profiler was recording."
        )
    table = join_batches(batches)
    count, columns = len(table), dict(zip(table.column_names, table.columns, strict=True))
    del batches, table

    def column(key: str) -> pa.Array:  # one at a time, so that the table is never held twice
        return contiguous(columns.pop(key).unify_dictionaries())

    def optional_column(key: str) -> TextColumn:
        is_absent = key not in columns
        return (
            TextColumn(np.zeros(count, np.int8), pa.array([""]))
            if is_absent
            else _text_column(column(key))
        )

    with ThreadPoolExecutor(1) as thread:  # joining the many distinct ids takes as long as the rest
        optional = thread.map(optional_column, OPTIONAL_FIELDS)
        heads = column("head")
        head, fields = to_numpy(heads), Fields.of_heads(heads.dictionary, REPEATED_FIELDS)
        common = {key: _text_column(fields[key].dictionary_encode()) for key in REPEATED_FIELDS}
        lane, lanes = _lanes(common["pid"], common["tid"], files[0])
        ts, dur = (
            times.Decimals(to_numpy(column(key)), to_numpy(column(f"{key}_fraction")))
            for key in ("ts", "dur")
        )
        id1, id2, bind_id, scope, flow_in, flow_out, exported = optional
    ids = TextColumn(
        np.where(id1.among(""), id2.codes + np.int32(len(id1.texts)), id1.codes),
        pa.concat_arrays([id1.texts, id2.texts]),
    )
    events = Events(
        path=files[0],
        header=header,
        log=log,
        store=store,
        first_row=first_row,
        phase=common["ph"][head],
        category=common["cat"][head],
        name=common["name"][head],
        id=ids,
        scope=scope,
        binding=common["bp"][head],
        bind_id=bind_id,
        flow_in=flow_in.among("true", "1"),
        flow_out=flow_out.among("true", "1"),
        exported=exported,
        lane=lane[head],
        lanes=lanes,
        ts=ts,
        dur=dur,
    )
    _name_lanes(events)
    return events


def _text_column(raw: pa.DictionaryArray) -> TextColumn:
    """Return raw JSON values as text, decoding each distinct one once. 7 equals "7" then."""
    values = raw.dictionary
    # A null is a field that a whole batch lacks. It gets the code of the empty text.
    empty = values.index("").as_py() if raw.null_count else 0
    if empty == NONE:
        empty, values = len(values), pa.concat_arrays([values, pa.array([""])])
    codes = to_numpy(raw, empty)
    is_quoted = pc.starts_with(values, '"')
    unquoted = pc.binary_slice(values.view(pa.binary()), 1, -1)
    texts = pc.if_else(
        is_quoted, unquoted.view(pa.string()), pc.if_else(pc.equal(values, "null"), "", values)
    )
    escaped = pc.and_(is_quoted, pc.match_substring(texts, "\\"))
    unescaped = [_unescaped(text) for text in values.filter(escaped).to_pylist()]
    texts = pc.replace_with_mask(texts, escaped, pa.array(unescaped, pa.string()))
    if texts.equals(values) and len(texts) >= 128:  # as with the many ids that are numbers
        return TextColumn(codes, texts)
    distinct = texts.dictionary_encode()
    narrow = np.int8 if len(texts) < 128 else np.int32
    return TextColumn(to_numpy(distinct).astype(narrow)[codes], distinct.dictionary)


def _unescaped(text: str) -> str:
    return re.sub("[\ud800-\udfff]", "\ufffd", json.loads(text))


def _lanes(pid: TextColumn, tid: TextColumn, file: Path) -> tuple[Array, list[Lane]]:
    """Return the lane of each row, and the list of lanes."""
    pairs = pa.array(pid.codes.astype(np.int64) * len(tid.texts) + tid.codes).dictionary_encode()
    limits.check_lanes(len(pairs.dictionary), file)
    pids, tids = pid.texts.to_pylist(), tid.texts.to_pylist()
    codes = (divmod(pair, len(tids)) for pair in pairs.dictionary.to_pylist())
    return to_numpy(pairs), [Lane(pids[process], tids[thread]) for process, thread in codes]


_METADATA = {
    "process_name": ("process", "name"),
    "process_labels": ("label", "labels"),
    "process_sort_index": ("process_order", "sort_index"),
    "thread_name": ("thread", "name"),
    "thread_sort_index": ("thread_order", "sort_index"),
}


def _name_lanes(events: Events) -> None:
    """Give the lanes the names and the order that the metadata events state."""
    of_process: dict[str, dict[str, Any]] = {}
    rows = np.flatnonzero(events.phase.among("M") & events.name.among(*_METADATA))
    lanes, names = events.lane[rows].tolist(), events.name[rows].to_texts().to_pylist()
    for number, name, args in zip(lanes, names, events.arguments_of(rows), strict=True):
        lane = events.lanes[number]
        field, key = _METADATA[name]
        value = args.get(key)
        if key == "sort_index":
            value = float(str(value)) if re.fullmatch(r"-?\d{1,20}(\.\d*)?", str(value)) else 0
        else:
            value = "" if value is None else str(value).strip()
        if name.startswith("process"):
            of_process.setdefault(lane.pid, {})[field] = value
        else:
            setattr(lane, field, value)
    for lane in events.lanes:
        vars(lane).update(of_process.get(lane.pid, {}))
