"""Divides a profile into the timeline's groups, lanes and rows.

A lane's key is `t<track>`, or `e<group>.<engine>` when a device is shown by engine. A group's
key, `g<group>`, stands for its activity strip and for all its lanes. `o<name>` is a line of the
overview. Keys come from the URL, which people edit, so `check_key` refuses invalid ones.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from streamscope.profiler.analysis.selection import Selection, between
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.tables.columns import Array, run_edges, to_numpy
from streamscope.profiler.tables.long_arrays import arrays_like
from streamscope.profiler.tables.packing import outermost_first, pack
from streamscope.profiler.tables.profile import (
    Profile,
    cached,
    column,
    count_timed,
    exact_times,
    tracks,
)
from streamscope.profiler.tables.schemas import Direction, Kind

_ROLE_ORDER = {"stream": 0, "pipe": 0, "communication": 1, "thread": 2, "other": 3, "counter": 4}
MAX_COUNTERS_BESIDE_WORK = 2
ENGINES = (
    "Kernels", "Communication kernels", "H2D", "D2H", "D2D", "P2P", "H2H",
    "Copies, direction unknown", "Fills", "Waits and control",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Row:
    """A row holds events that do not overlap, in time order. Instants' ids follow the slices'."""

    ids: Array
    starts: Array
    ends: Array

    @cached_property
    def busy_before(self) -> Array:
        busy = arrays_like(self.ends).zeros(len(self.ends) + 1, float)
        np.subtract(self.ends, self.starts, out=busy[1:])
        return np.cumsum(busy, out=busy)


@cached
def groups(profile: Profile) -> list[list[int]]:
    """Return the tracks of each group: devices first, then host threads, then the rest.

    Many counters beside a device's streams would fill the screen, so they become a group of
    their own. Those groups are numbered last, because saved URLs hold the numbers of the others.
    """
    all_tracks = tracks(profile)
    by_name: dict[str, list[int]] = {}
    for number, track in enumerate(all_tracks):
        by_name.setdefault(track.group, []).append(number)
    main_groups = sorted(
        by_name.values(),
        key=lambda group: min(_ROLE_ORDER[all_tracks[index].role] for index in group),
    )
    counter_groups = []
    for group in main_groups:
        counters = [index for index in group if all_tracks[index].role == "counter"]
        if MAX_COUNTERS_BESIDE_WORK < len(counters) < len(group):
            group[:] = [index for index in group if all_tracks[index].role != "counter"]
            counter_groups.append(counters)
    return main_groups + counter_groups


@cached
def track_bounds(profile: Profile, table: str) -> Array:
    """Return where each track's rows begin in a table, and where the last track's end."""
    track = to_numpy(getattr(profile, table)["track"])
    track = track[: count_timed(profile)] if table == "slices" else track
    return np.searchsorted(track, np.arange(len(profile.tracks) + 1, dtype=np.int32))


def rows_of(profile: Profile, table: str, track: int) -> slice:
    return slice(*track_bounds(profile, table)[track : track + 2].tolist())


def slices_on(profile: Profile, numbers: list[int]) -> Array:
    ranges = [rows_of(profile, "slices", track) for track in numbers]
    return np.concatenate([np.arange(0), *(np.arange(span.start, span.stop) for span in ranges)])


@cached
def slices_by_engine(profile: Profile, group: int) -> dict[int, Array]:
    """Return the ids of the slices on a group's streams, for each index into `ENGINES`."""
    streams = [track for track in groups(profile)[group] if tracks(profile)[track].role == "stream"]
    ids = slices_on(profile, streams)
    kind, direction = column(profile, "kind")[ids], column(profile, "direction")[ids]
    is_kernel = kind == Kind.KERNEL
    conditions = [
        is_kernel & ~column(profile, "communication")[ids],
        is_kernel,
        *(direction == known for known in Direction if known),
        kind == Kind.COPY,
        kind == Kind.FILL,
    ]
    engine = np.select(conditions, list(range(len(conditions))), len(conditions))
    return {number: ids[engine == number] for number in np.unique(engine).tolist()}


def check_key(profile: Profile, key: str) -> str:
    """Return a lane's or group's key, or raise an error if the profile has no such key."""
    match = re.fullmatch(r"([tge])([0-9]{1,9})(?:\.([0-9]{1,2}))?", key)
    if match and int(match[2]) < len(profile.tracks if match[1] == "t" else groups(profile)):
        is_engine = match[3] and int(match[3]) in slices_by_engine(profile, int(match[2]))
        if is_engine if match[1] == "e" else not match[3]:
            return key
    raise StreamscopeError(f"This profile has no lane {key!r}.")


def members(profile: Profile, key: str) -> tuple[list[int], Array]:
    """Return the tracks and the slice ids that a lane or group stands for."""
    if check_key(profile, key)[0] == "e":
        group, engine = map(int, key[1:].split("."))
        return [], slices_by_engine(profile, group)[engine]
    numbers = groups(profile)[int(key[1:])] if key[0] == "g" else [int(key[1:])]
    return numbers, slices_on(profile, numbers)


def select(profile: Profile, keys: list[str] | None, start: float, end: float) -> Selection:
    """Return the events in a time range on the given lanes, or on all lanes."""
    if keys is None:
        return between(profile, start, end)
    lane_members = [members(profile, key) for key in keys]
    ids = np.concatenate([np.arange(0), *(ids for _, ids in lane_members)])
    return between(
        profile, start, end, ids, tuple(track for numbers, _ in lane_members for track in numbers)
    )


@cached
def _ids(profile: Profile) -> Array:
    return profile.arrays.in_batches(
        len(profile.slices), lambda some: np.arange(some.start, some.stop, dtype=np.int32)
    )


@cached
def rows(profile: Profile, key: str) -> list[Row]:
    """Return a lane's rows from top to bottom. Instants have a last row of their own."""
    starts, ends = exact_times(profile)
    if key[0] == "e":
        ids = members(profile, key)[1]
        ids = outermost_first(ids, starts, ends)
        depth = pack(starts[ids], ends[ids])[0]
        in_rows = np.split(
            ids[np.argsort(depth, kind="stable")], np.cumsum(np.bincount(depth))[:-1]
        )
        return [Row(row, starts[row], ends[row]) for row in in_rows]

    track_rows = rows_of(profile, "slices", int(key[1:]))
    edges = track_rows.start + run_edges(column(profile, "depth")[track_rows])
    result = [
        Row(_ids(profile)[low:high], starts[low:high], ends[low:high])
        for low, high in pairwise(edges)
    ]
    instants = rows_of(profile, "instants", int(key[1:]))
    if instants.stop > instants.start:
        time = to_numpy(profile.instants["time_ns"])[instants].astype(float)
        result.append(
            Row(np.arange(instants.start, instants.stop) + len(profile.slices), time, time)
        )
    return result


def locate(profile: Profile, id: int, by_engine: bool) -> dict[str, Any] | None:
    """Return where a slice or instant is drawn, or None if it has no usable time."""
    count = len(profile.slices)
    if count_timed(profile) <= id < count or id >= count + len(profile.instants):
        return None
    if id >= len(profile.slices):
        track = int(profile.instants["track"][id - len(profile.slices)].as_py())
    else:
        track = int(column(profile, "track")[id])
    keys = [f"t{track}"]
    if by_engine and tracks(profile)[track].role == "stream":
        group = next(index for index, numbers in enumerate(groups(profile)) if track in numbers)
        keys = [f"e{group}.{engine}" for engine in slices_by_engine(profile, group)]
    for key in keys:
        for depth, row in enumerate(rows(profile, key)):
            position = np.flatnonzero(row.ids == id) if key[0] == "e" else [id - int(row.ids[0])]
            if len(position) and 0 <= position[0] < len(row.ids):
                start, end = float(row.starts[position[0]]), float(row.ends[position[0]])
                return {"id": id, "lane": key, "row": depth, "start": start, "end": end}
    return None
