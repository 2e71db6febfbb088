"""Works out by when device work must have ended, from the host calls that waited for it."""

from typing import NamedTuple

import numpy as np

from streamscope.profiler.readers.typed_tables.call_names import DEVICE_SYNC, STREAM_SYNC
from streamscope.profiler.readers.typed_tables.launches import NEVER, Process, named, processes
from streamscope.profiler.tables.columns import NONE, Array, group_positions
from streamscope.profiler.tables.profile import (
    Profile,
    cached,
    column,
    count_timed,
    ends,
    linked_from,
    tracks,
)
from streamscope.profiler.tables.schemas import LAUNCH, WAITED, Kind, Track

# The clocks of sound traces start up to 25 µs apart, and drift by up to 20 µs a second.
_JITTER_NS, _DRIFT, _MAX_TOLERANCE_NS = 50_000, 50e-6, 500_000


class LaunchedWork(NamedTuple):
    """Holds the work of one device that has a launch, and the first call that waited for each."""

    stream: Track  # any one of the device's
    work: Array
    launch: Array
    sync: Array  # NONE where no call is known to have waited
    likely_sync: Array  # also calls that do not say which stream they waited for


@cached
def clock_tolerance(profile: Profile) -> int:
    """Return by how many nanoseconds the clocks of host and device may disagree without a fault."""
    last_start = int(column(profile, "start_ns")[: count_timed(profile)].max(initial=0))
    return min(_JITTER_NS + round(_DRIFT * last_start), _MAX_TOLERANCE_NS)


def deadlines(profile: Profile, syncs: Array) -> Array:
    """Return when each of these calls returned; NEVER where there is none."""
    return np.where(syncs == NONE, NEVER // 2, ends(profile)[syncs])


@cached
def launched_work(profile: Profile) -> list[LaunchedWork]:
    """Return the launched work of each device of each process."""
    launch, track = linked_from(profile, LAUNCH), column(profile, "track")
    device = np.array([row.device or 0 for row in tracks(profile)])
    result = []
    for process in processes(profile):
        work = process.work[launch[process.work] != NONE]
        work = work[launch[work] < count_timed(profile)]
        if not len(work):
            continue
        sync = _device_syncs(profile, process, work, device[track[work]])
        sync = _earlier(profile, sync, _stated_syncs(profile, process, work))
        likely = _earlier(profile, sync, _stream_syncs(profile, process, work))
        for at in group_positions(device[track[work]]):
            first = tracks(profile)[track[work[at[0]]]]
            columns = (work[at], launch[work[at]], sync[at], likely[at])
            result.append(LaunchedWork(first, *columns))
    return result


def _earlier(profile: Profile, first: Array, second: Array) -> Array:
    return np.where(deadlines(profile, first) <= deadlines(profile, second), first, second)


def _next_call(profile: Profile, calls: Array, work: Array) -> Array:
    """Return, for each piece of work, the first of the calls that began after its launch."""
    if not len(calls):
        return np.full(len(work), NONE)
    launched = ends(profile)[linked_from(profile, LAUNCH)[work]]
    return np.append(calls, NONE)[np.searchsorted(column(profile, "start_ns")[calls], launched)]


def _device_syncs(profile: Profile, process: Process, work: Array, device: Array) -> Array:
    """Return the device synchronisation that waited for each piece of work, or NONE."""
    syncs = named(profile, process.calls, DEVICE_SYNC)
    if not np.ptp(device):
        return _next_call(profile, syncs, work)
    # The call does not name its device, but a thread that uses only one must mean that one.
    thread = column(profile, "track")[linked_from(profile, LAUNCH)[work]]
    result = np.full(len(work), NONE)
    for at in group_positions(thread):
        if not np.ptp(device[at]):
            on_thread = syncs[column(profile, "track")[syncs] == thread[at[0]]]
            result[at] = _next_call(profile, on_thread, work[at])
    return result


def _stated_syncs(profile: Profile, process: Process, work: Array) -> Array:
    """Return the call that the trace links to each piece of work as waiting for it, or NONE."""
    awaited = linked_from(profile, WAITED)
    calls = process.calls[awaited[process.calls] != NONE][::-1]  # so that the first call wins
    result = np.full(len(awaited), NONE, np.int32)
    result[awaited[calls]] = calls
    return result[work]


def _stream_syncs(profile: Profile, process: Process, work: Array) -> Array:
    """Return the stream synchronisation that is likely to have waited for each piece of work.

    With several streams, that is known only for a copy whose thread synchronises right after it.
    """
    track = column(profile, "track")
    sync = _next_call(profile, named(profile, process.calls, STREAM_SYNC), work)
    if not np.ptp(track[process.work]):
        return sync
    follows_copy = (column(profile, "kind")[work] == Kind.COPY) & (
        track[sync] == track[linked_from(profile, LAUNCH)[work]]
    )
    return np.where(follows_copy & (sync == _next_call(profile, process.calls, work)), sync, NONE)
