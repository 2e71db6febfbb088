"""Reads a Chrome trace: the JSON event format that most profilers write."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from streamscope.profiler.readers.chrome import counters, exported, times
from streamscope.profiler.readers.chrome.bounds import is_trace
from streamscope.profiler.readers.chrome.events import Events, read_events
from streamscope.profiler.readers.chrome.flows import link_flows
from streamscope.profiler.readers.chrome.header import json_start
from streamscope.profiler.readers.chrome.slices import Timing, make_trace
from streamscope.profiler.readers.producers import GENERIC, recognise
from streamscope.profiler.readers.reader import JSON_NAMES, FileKind, Reader, Reading
from streamscope.profiler.readers.trace import Trace, move_async_spans
from streamscope.profiler.tables.columns import MISSING, Array
from streamscope.profiler.tables.profile import Profile
from streamscope.profiler.tables.schemas import Kind


def read(reading: Reading) -> Profile:
    files = [file.absolute() for file in reading.files[TRACE.name]]
    events = read_events(files, reading.store, reading.progress)
    pa.default_memory_pool().release_unused()  # from here on, NumPy needs the room
    if exported.matches(events) and exported.is_intact(events):
        return exported.read(events)
    trace = _classify(events)
    del events  # building needs the room
    return trace.build()


def _classify(events: Events) -> Trace:
    """Return the events as a trace, with the kinds, tracks and links that its producer means."""
    producer = GENERIC if exported.matches(events) else recognise(events)
    trace, timing = make_trace(events, producer.name, producer.unit_ns)
    memory = counters.memory_events(events, timing.time)
    with ThreadPoolExecutor(1) as thread:  # both work mostly outside the GIL
        allocations = thread.submit(counters.read_allocations, events, timing.time, memory)
        producer.describe(trace)
    move_async_spans(trace)
    unknown = np.flatnonzero(~events.phase.among("", *"XBEiIRCstfbenSTpFM"))
    events.log.about(unknown, "info", "unknown-phase")
    nameless = np.flatnonzero(events.phase.among("") & (events.ts.whole != MISSING))
    events.log.about(nameless, "warning", "no-phase")

    _add_instants(trace, events, timing, leave_out=memory)
    counters.add_counters(trace, events, timing.time)
    counters.add_allocations(trace, allocations.result())
    exact_time = timing.time
    if np.any(trace.kind == Kind.INSTRUCTION):
        exact_time = times.fine(events.ts, producer.unit_ns, timing.origin_ns)
        _set_fine_times(trace, events, timing, exact_time, producer.unit_ns)
    link_flows(trace, events, timing, exact_time)
    return trace


def _add_instants(trace: Trace, events: Events, timing: Timing, leave_out: Array) -> None:
    chosen = events.phase.among(*"iIRnTp") & (timing.time != MISSING)
    chosen[timing.unpaired] = True
    chosen[leave_out] = False
    rows = np.flatnonzero(chosen)
    columns = {
        "track": events.lane[rows],
        "time_ns": timing.time[rows],
        "name": events.name[rows].to_arrow(),
        "category": events.category[rows].to_arrow(),
        "arguments": rows + events.first_row,
    }
    trace.add("instants", columns)


def _set_fine_times(trace: Trace, events: Events, timing: Timing, time: Array, unit: int) -> None:
    begin, close = timing.begin, timing.close
    stated = np.where(events.dur.whole == MISSING, 0, times.fine(events.dur, unit))[begin]
    trace.fine_start = time[begin]
    trace.fine_duration = np.where(begin == close, stated, time[close] - time[begin]).clip(min=0)


TRACE = FileKind(
    "trace",
    JSON_NAMES,
    starts=lambda head: is_trace(head[json_start(head) :]),
    grouping="file",
    is_timeline=True,
)
READER = Reader((TRACE,), read)
