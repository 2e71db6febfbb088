"""Turns flow events into links between the slices that they touch."""

import numpy as np

from streamscope.profiler.readers.chrome import pairs
from streamscope.profiler.readers.chrome.events import Events
from streamscope.profiler.readers.chrome.slices import Timing
from streamscope.profiler.readers.trace import Trace
from streamscope.profiler.tables.columns import MISSING, NONE, Array, narrowed, take_known
from streamscope.profiler.tables.packing import innermost_at, outermost_first
from streamscope.profiler.tables.schemas import LAUNCH, OPERATOR, Kind


def link_flows(trace: Trace, events: Events, timing: Timing, exact_time: Array) -> None:
    """Link the slices that flows join. `exact_time` has fractions where the slices do."""
    _link_bound_slices(trace, events, timing)
    ignored = [category for category, kind in trace.flow_kinds.items() if kind is None]
    is_flow = events.phase.among("s", "t", "f") & ~events.category.among(*ignored)
    rows = np.flatnonzero(is_flow & (timing.time != MISSING))
    touched = _touched(trace, events, rows, exact_time[rows])
    key = pairs.combine_codes(
        trace.process_of_tracks()[events.lane[rows]],  # the ranks of a merged trace repeat ids
        *(field.codes[rows] for field in (events.category, events.scope, events.id)),
    )
    phase = events.phase[rows]
    earlier, later = _consecutive(key, timing.time[rows], phase.among("s"), phase.among("f"))
    sources, targets = touched[earlier], touched[later]
    targets[sources == targets] = NONE
    category = events.category[rows[later]]
    for code in np.unique(category.codes):
        name = category.texts[code].as_py()
        kind = trace.flow_kinds.get(name) or ("flow" if name in ("", LAUNCH, OPERATOR) else name)
        chosen = category.codes == code
        trace.link(kind, sources[chosen], targets[chosen])


def _link_bound_slices(trace: Trace, events: Events, timing: Timing) -> None:
    """Link each `flow_in` slice to the latest `flow_out` slice that has the same `bind_id`."""
    is_flow = (events.flow_in | events.flow_out) & ~events.bind_id.among("")
    rows = np.flatnonzero(is_flow & (timing.time != MISSING))
    if not len(rows):
        return
    slices = np.full(len(is_flow), NONE, np.int32)
    slices[timing.begin] = slices[timing.close] = np.arange(len(timing.begin))
    key = events.bind_id.codes[rows].astype(np.int64)
    is_start, is_end = ~events.flow_in[rows], ~events.flow_out[rows]
    earlier, later = _consecutive(key, timing.time[rows], is_start, is_end)
    trace.link("flow", slices[rows[earlier]], slices[rows[later]])


def _consecutive(key: Array, time: Array, is_start: Array, is_end: Array) -> tuple[Array, Array]:
    """Return the pairs of points that follow one another in a flow."""
    # Device clocks drift, so a flow's only start comes first whatever its time says.
    only_start = is_start & (np.bincount(key, is_start)[key] == 1)
    order = np.lexsort((is_end, ~is_start, time, ~only_start, key))
    latest = np.maximum.accumulate(np.where(is_end[order], NONE, np.arange(len(key))))
    before = np.concatenate([[NONE], latest])[:-1]
    continues = ~is_start[order] & (before != NONE) & (key[order][before] == key[order])
    return order[before[continues]], order[continues]


def _touched(trace: Trace, events: Events, rows: Array, time: Array) -> Array:
    """Return the innermost slice around each flow event; for an end without `bp`, the next one."""
    starts = trace.start if trace.fine_start is None else trace.fine_start
    ends = starts + (trace.duration if trace.fine_duration is None else trace.fine_duration)
    to_next = events.phase[rows].among("f") & ~events.binding[rows].among("e")
    usable = (trace.start != MISSING) & (trace.kind != Kind.ASYNC)
    lane = np.where(usable, trace.lane, NONE)
    by_lane = np.argsort(narrowed(lane), kind="stable")
    first = np.searchsorted(lane[by_lane], np.arange(len(events.lanes) + 1))
    flow_lane = events.lane[rows]
    touched = np.full(len(rows), NONE)
    for number in np.unique(flow_lane):
        ids = outermost_first(by_lane[first[number] : first[number + 1]], starts, ends)
        here = np.flatnonzero(flow_lane == number)
        if len(ids):
            around = innermost_at(starts[ids], ends[ids], time[here])
            after = np.searchsorted(starts[ids], time[here])
            after[after == len(ids)] = NONE
            touched[here] = take_known(ids, np.where(to_next[here], after, around))
    return touched
