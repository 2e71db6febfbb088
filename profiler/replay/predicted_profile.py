"""Makes the profile that a replay predicts. Its slices keep their ids, and only move in time."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamscope.profiler.replay.prediction import Replay
from streamscope.profiler.tables.columns import (
    NONE,
    Array,
    dictionary_array,
    group_positions,
    run_edges,
    with_columns,
)
from streamscope.profiler.tables.long_tables import long_column
from streamscope.profiler.tables.profile import (
    Profile,
    column,
    count_timed,
    ends,
    linked_from,
    names,
    tracks,
)
from streamscope.profiler.tables.schemas import INSIDE, SCHEMAS, TIME_COLUMNS

# A replay does not look inside kernels or links. In its result, these would pass for predictions.
_NOT_PREDICTED = ("pipe_totals", "metrics", "trials", "transits", "link_traffic")


class _Clock(NamedTuple):
    """Pairs of a measured and a predicted time. Both ascend."""

    measured: Array
    predicted: Array

    def moved(self, times: Array) -> Array:
        """Return the predicted times. Between two pairs, time is stretched evenly."""
        at = (np.searchsorted(self.measured, times, "right") - 1).clip(min=0)
        following = (at + 1).clip(max=len(self.measured) - 1)
        old, new = (side[following] - side[at] for side in self)
        since = times - self.measured[at]
        stretch = np.where((since >= 0) & (old > 0), new / old.clip(min=1), 1)
        return self.predicted[at] + (since * stretch).astype(np.int64)


def predicted_profile(run: Replay) -> Profile:
    """Return the run as it would be. What is not in the graph moves with its thread or stream."""
    profile, arrays, clocks = run.profile, run.profile.arrays, _clocks(run)
    timed = count_timed(profile)
    track = column(profile, "track")[:timed]
    start, end = arrays.copy(column(profile, "start_ns")), arrays.copy(ends(profile))
    for times in (start, end):
        times[:timed] = arrays.map(partial(_moved, clocks), track, times[:timed])
    work = run.graph.work
    start[work], end[work] = run.starts(work), run.ends(work)
    _move_with_kernels(profile, start, end)

    # A launch that is made sooner than the capture's first moment would lie before time zero.
    shift = -min(0, start[:timed].min())

    def shifted(track: Array, times: Array) -> Array:
        return shift + _moved(clocks, track, times)

    moved = {}
    for name, time in TIME_COLUMNS.items():
        if name != "slices" and len(rows := getattr(profile, name)):
            places = (long_column(arrays, rows[key]) for key in ("track", time))
            moved[name] = with_columns(rows, **{time: arrays.map(shifted, *places)})
    is_untimed = arrays.zeros(len(start), bool)
    is_untimed[timed:] = True
    slices = with_columns(
        profile.slices,
        start_ns=pa.array(arrays.map(lambda times: times + shift, start), mask=is_untimed),
        duration_ns=arrays.map(np.subtract, end, start),
        name=_with_pinned_names(profile, run.pinned),
    )
    name = f"{profile.metadata.name} (what if)"
    metadata = replace(profile.metadata, name=name, evidence="predicted")
    left_out = {name: SCHEMAS[name].empty_table() for name in _NOT_PREDICTED}
    changed: dict[str, Any] = moved | left_out
    return replace(profile, metadata=metadata, slices=slices, **changed)


def _moved(clocks: list[_Clock | None], track: Array, times: Array) -> Array:
    """Return the predicted times of rows that are in the order of their tracks."""
    moved, edges = times.copy(), run_edges(track)
    for low, high in pairwise(edges):
        if clock := clocks[track[low]]:
            moved[low:high] = clock.moved(times[low:high])
    return moved


def _clocks(run: Replay) -> list[_Clock | None]:
    """Return each track's clock: its own, or that of the busiest track of its device or host."""
    arrays, graph, track = run.profile.arrays, run.graph, column(run.profile, "track")

    def clock(nodes: Array) -> _Clock:
        nodes = nodes[np.lexsort((run.times[nodes], graph.measured[nodes]))]
        return arrays.keep(_Clock(graph.measured[nodes], np.maximum.accumulate(run.times[nodes])))

    own: dict[int, _Clock] = {}
    for numbers, nodes in graph.threads:
        own |= dict.fromkeys(numbers.tolist(), clock(nodes))
    for same in group_positions(arrays.take(track, graph.work)):
        starts = graph.start_node[graph.work[same]]
        own[int(track[graph.work[same[0]]])] = clock(np.concatenate([starts, starts + 1]))

    # A stream's ranges move with it, and a collective's steps with that. Any other lane of a
    # device moves with its busiest stream.
    keys = [
        [
            *[(t.source, t.rank, t.device, t.stream)] * (t.stream is not None),
            (t.source, t.rank, t.device, t.role == "communication"),
            (t.source, t.rank, t.device),
            t.source,
        ]
        for t in tracks(run.profile)
    ]
    busiest = {
        key: own[number]
        for number in sorted(own, key=lambda number: len(own[number].measured))
        for key in keys[number]
    }
    return [
        own.get(number) or next((busiest[key] for key in of_track if key in busiest), None)
        for number, of_track in enumerate(keys)
    ]


def _move_with_kernels(profile: Profile, start: Array, end: Array) -> None:
    """Stretch the blocks and moves of a simulated kernel as the kernel itself was."""
    ids = profile.arrays.positions(lambda kernel: kernel != NONE, linked_from(profile, INSIDE))
    kernel, old = linked_from(profile, INSIDE)[ids], column(profile, "start_ns")
    stretch = (end[kernel] - start[kernel]) / column(profile, "duration_ns")[kernel].clip(min=1)
    start[ids], end[ids] = (
        start[kernel] + ((times[ids] - old[kernel]) * stretch).astype(np.int64)
        for times in (old, ends(profile))
    )


def _with_pinned_names(profile: Profile, copies: Array) -> pa.Array:
    """Return the slices' names, in which these copies are no longer called pageable."""
    if not len(copies):
        return profile.slices["name"]
    codes = profile.arrays.copy(column(profile, "name"))
    numbers = {name: code for code, name in enumerate(names(profile).to_pylist())}
    old, at = np.unique(codes[copies], return_inverse=True)
    renamed = (
        name.replace("Pageable", "Pinned").replace("pageable", "pinned")
        for name in names(profile).take(old).to_pylist()
    )
    codes[copies] = np.array([numbers.setdefault(name, len(numbers)) for name in renamed])[at]
    return dictionary_array(codes, list(numbers))
