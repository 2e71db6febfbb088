"""Finds which events make slices, and gives every event its time in nanoseconds."""

from typing import NamedTuple

import numpy as np

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.chrome import pairs, times
from streamscope.profiler.readers.chrome.events import Events
from streamscope.profiler.readers.trace import Trace
from streamscope.profiler.tables.columns import MISSING, Array
from streamscope.profiler.tables.profile import Metadata
from streamscope.profiler.tables.schemas import Kind

HOUR_NS = 3600 * 10**9


class Timing(NamedTuple):
    """Holds the time of every event, and the events that each slice came from."""

    origin_ns: int  # on the file's clock
    time: Array  # of every event, from the origin; MISSING where it is unusable
    begin: Array  # the event that opens each slice
    close: Array  # the event that closes it: the same for a complete event
    unpaired: Array  # begin and end events without a partner


def make_trace(events: Events, producer: str, unit_ns: int) -> tuple[Trace, Timing]:
    """Return the events' slices, not yet classified, and how they came from the events."""
    time, origin = _usable_times(events, unit_ns)
    complete = np.flatnonzero(events.phase.among("X"))
    lengths = times.Decimals(events.dur.whole[complete], events.dur.fraction[complete])
    duration = times.nanoseconds(lengths, unit_ns)
    events.log.about(complete[duration < 0], "warning", "no-duration")

    begins, ends, unpaired, is_async = _paired(events, time)
    begin = np.concatenate([complete, begins])
    kind = np.full(len(begin), Kind.OTHER, np.int8)
    kind[len(complete) :][is_async] = Kind.ASYNC
    rows = [complete + events.first_row, pairs.merge_arguments(events, begins, ends)]

    metadata = Metadata(events.path.name, producer, origin_ns=origin)
    trace = Trace(metadata, events.store, events.log, events.path, events.lanes, events.header)
    trace.lane, trace.position = events.lane[begin], begin
    trace.set_slices(
        track=trace.lane.copy(),
        start=time[begin],
        duration=np.concatenate([duration.clip(min=0), time[ends] - time[begins]]),
        name=events.name[begin],
        category=events.category[begin],
        kind=kind,
        arguments=np.concatenate(rows).astype(np.int32),
    )
    return trace, Timing(origin, time, begin, np.concatenate([complete, ends]), unpaired)


def _usable_times(events: Events, unit_ns: int) -> tuple[Array, int]:
    """Return each event's time from the origin, or MISSING, and the origin."""
    time = times.nanoseconds(events.ts, unit_ns)
    shown = events.phase.among(*"XBEiIRCbenSTF")
    if not shown.any():
        raise StreamscopeError(f"{events.path} holds no slices, instants or counters to show.")
    others = time[shown & (time != 0) & (time != MISSING)]
    if len(others) and others.min() > max(HOUR_NS, 10 * int(np.ptp(others))):
        time[time == 0] = MISSING  # a profiler that lost a timestamp writes zero
    usable = time != MISSING
    if not (shown & usable).any():
        raise StreamscopeError(
            f"{events.path} has no usable times: `ts` must be a number of microseconds."
        )
    events.log.about(np.flatnonzero(shown & ~usable), "warning", "no-time")
    origin = int(time[shown & usable].min())
    time[usable] -= origin
    return time, origin


def _paired(events: Events, time: Array) -> tuple[Array, Array, Array, Array]:
    """Return the begins, their ends, the events without a partner, and which pairs are async."""
    timed = time != MISSING
    rows = np.flatnonzero(events.phase.among("B", "E") & timed)
    threads = pairs.pair(rows, events.lane[rows], time[rows], events.phase[rows].among("B"))

    rows = np.flatnonzero(events.phase.among(*"beSF") & timed)
    pids = np.unique([lane.pid for lane in events.lanes], return_inverse=True)[1]
    # An id is global unless it says `local`; the older S and F always pair across processes.
    scope = np.where(events.id[rows].compact().matching('"local"'), pids[events.lane[rows]] + 1, 0)
    keys = (
        column.codes[rows] for column in (events.category, events.scope, events.id, events.name)
    )
    key = pairs.combine_codes(scope, *keys)
    spans = pairs.pair(rows, key, time[rows], events.phase[rows].among("b", "S"))

    begins, ends, unpaired = (np.concatenate(both) for both in zip(threads, spans, strict=True))
    events.log.about(unpaired, "warning", "unpaired-events")
    return begins, ends, unpaired, np.arange(len(begins)) >= len(threads[0])
