"""The lanes of the timeline, in groups.

A lane's key is `t<track>`, or `e<group>.<engine>` when a device is shown by engine. A group's
key, `g<group>`, stands for its activity strip and for all its lanes. `o<paint>` is a line of the
overview. Keys come from the address, which people edit: `checked` refuses the wrong ones.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from profiler.analysis.intervals import busy, extent
from profiler.analysis.selection import Selection, between
from profiler.errors import StreamscopeError
from profiler.tables.columns import Array, numbers, runs
from profiler.tables.packing import pack
from profiler.tables.profile import (
    Profile,
    column,
    exact_times,
    of_kind,
    remembered,
    timed,
    tracks,
)
from profiler.tables.schemas import DEVICE_WORK, Direction, Kind
from profiler.wording import counted

_ROLE_ORDER = {"stream": 0, "pipe": 0, "communication": 1, "thread": 2, "other": 3, "counter": 4}
_MAIN_ROLES = {
    "stream",
    "pipe",
    "communication",
    "thread",
}  # groups with none of these begin collapsed
_STRIPS = {"stream": "kernel0", "pipe": "kernel0", "communication": "communication"}
ENGINES = (
    "Kernels", "Communication kernels", "H2D", "D2H", "D2D", "P2P", "H2H",
    "Copies, direction unknown", "Fills", "Waits and control",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Row:
    """Items that do not overlap, in time order. An instant's id follows the last slice's."""

    ids: Array
    starts: Array
    ends: Array

    @cached_property
    def busy_before(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.ends - self.starts)])


@remembered
def groups(profile: Profile) -> list[list[int]]:
    """The tracks of each group: devices first, then host threads, then the rest."""
    every = tracks(profile)
    found: dict[str, list[int]] = {}
    for number, track in enumerate(every):
        found.setdefault(track.group, []).append(number)
    return sorted(found.values(), key=lambda own: min(_ROLE_ORDER[every[at].role] for at in own))


@remembered
def track_bounds(profile: Profile, table: str) -> Array:
    """Where each track's rows begin in a table, and where the last one's end."""
    track = numbers(getattr(profile, table)["track"])
    track = track[: timed(profile)] if table == "slices" else track
    return np.searchsorted(track, np.arange(len(profile.tracks) + 1, dtype=np.int32))


def rows_of(profile: Profile, table: str, track: int) -> slice:
    return slice(*track_bounds(profile, table)[track : track + 2].tolist())


def slices_on(profile: Profile, numbers: list[int]) -> Array:
    ranges = [rows_of(profile, "slices", track) for track in numbers]
    return np.concatenate([np.arange(0), *(np.arange(each.start, each.stop) for each in ranges)])


@remembered
def _by_engine(profile: Profile, group: int) -> dict[int, Array]:
    streams = [at for at in groups(profile)[group] if tracks(profile)[at].role == "stream"]
    ids = slices_on(profile, streams)
    kind, direction = column(profile, "kind")[ids], column(profile, "direction")[ids]
    is_kernel = kind == Kind.KERNEL
    tests = [
        is_kernel & ~column(profile, "communication")[ids],
        is_kernel,
        *(direction == each for each in Direction if each),
        kind == Kind.COPY,
        kind == Kind.FILL,
    ]
    engine = np.select(tests, list(range(len(tests))), len(tests))
    return {number: ids[engine == number] for number in np.unique(engine).tolist()}


def checked(profile: Profile, key: str) -> str:
    found = re.fullmatch(r"([tge])([0-9]{1,9})(?:\.([0-9]{1,2}))?", key)
    if found and int(found[2]) < len(profile.tracks if found[1] == "t" else groups(profile)):
        is_engine = found[3] and int(found[3]) in _by_engine(profile, int(found[2]))
        if is_engine if found[1] == "e" else not found[3]:
            return key
    raise StreamscopeError(f"This profile has no lane {key!r}.")


def members(profile: Profile, key: str) -> tuple[list[int], Array]:
    """The tracks and the slices that a lane or group stands for."""
    if checked(profile, key)[0] == "e":
        group, engine = map(int, key[1:].split("."))
        return [], _by_engine(profile, group)[engine]
    own = groups(profile)[int(key[1:])] if key[0] == "g" else [int(key[1:])]
    return own, slices_on(profile, own)


def select(profile: Profile, keys: list[str] | None, start: float, end: float) -> Selection:
    """What lies in a range on some lanes, or on all."""
    if keys is None:
        return between(profile, start, end)
    found = [members(profile, key) for key in keys]
    ids = np.concatenate([np.arange(0), *(ids for _, ids in found)])
    return between(profile, start, end, ids, tuple(track for own, _ in found for track in own))


@remembered
def rows(profile: Profile, key: str) -> list[Row]:
    starts, ends = exact_times(profile)
    if key[0] == "e":
        ids = members(profile, key)[1]
        ids = ids[np.lexsort((-ends[ids], starts[ids]))]
        depth = pack(starts[ids], ends[ids])[0]
        in_rows = np.split(
            ids[np.argsort(depth, kind="stable")], np.cumsum(np.bincount(depth))[:-1]
        )
        return [Row(own, starts[own], ends[own]) for own in in_rows]

    own = rows_of(profile, "slices", int(key[1:]))
    edges = own.start + runs(column(profile, "depth")[own])
    found = [
        Row(np.arange(low, high, dtype=np.int32), starts[low:high], ends[low:high])
        for low, high in pairwise(edges)
    ]
    marks = rows_of(profile, "instants", int(key[1:]))
    if marks.stop > marks.start:
        time = numbers(profile.instants["time_ns"])[marks].astype(float)
        found.append(Row(np.arange(marks.start, marks.stop) + len(profile.slices), time, time))
    return found


def locate(profile: Profile, id: int, by_engine: bool) -> dict[str, Any] | None:
    """Where a slice or instant is drawn; None if it has no usable time."""
    count = len(profile.slices)
    if timed(profile) <= id < count or id >= count + len(profile.instants):
        return None
    if id >= len(profile.slices):
        track = int(profile.instants["track"][id - len(profile.slices)].as_py())
    else:
        track = int(column(profile, "track")[id])
    keys = [f"t{track}"]
    if by_engine and tracks(profile)[track].role == "stream":
        group = next(at for at, own in enumerate(groups(profile)) if track in own)
        keys = [f"e{group}.{engine}" for engine in _by_engine(profile, group)]
    for key in keys:
        for depth, row in enumerate(rows(profile, key)):
            at = np.flatnonzero(row.ids == id) if key[0] == "e" else [id - int(row.ids[0])]
            if len(at) and 0 <= at[0] < len(row.ids):
                start, end = float(row.starts[at[0]]), float(row.ends[at[0]])
                return {"id": id, "lane": key, "row": depth, "start": start, "end": end}
    return None


def layout(profile: Profile, by_engine: bool) -> dict[str, Any]:
    """All that the timeline needs before it asks for a window."""
    every = tracks(profile)
    has_work = any(track.role in _MAIN_ROLES for track in every)
    found = []
    for number, own in enumerate(groups(profile)):
        roles = {every[at].role for at in own}
        lanes = []
        if by_engine and "stream" in roles:
            lanes = [_engine_lane(profile, number, each) for each in _by_engine(profile, number)]
            own = [at for at in own if every[at].role != "stream"]
        lanes += [_track_lane(profile, at) for at in own]
        found.append(
            {
                "key": f"g{number}",
                "name": every[groups(profile)[number][0]].group,
                "collapsed": has_work and not roles & _MAIN_ROLES,
                "paint": next((_STRIPS[role] for role in _STRIPS if role in roles), "control"),
                "lanes": [lane for lane in lanes if lane["rows"]],
            }
        )
    return {
        "groups": found,
        "extent": extent(profile),
        "firstView": _first_view(profile),
        "clockMhz": profile.metadata.clock_mhz,
        "hasCriticalPath": bool(column(profile, "critical").any()),
    }


def _engine_lane(profile: Profile, group: int, engine: int) -> dict[str, Any]:
    key = f"e{group}.{engine}"
    return _slice_lane(profile, key, ENGINES[engine]) | {"role": "stream", "derived": False}


def _track_lane(profile: Profile, number: int) -> dict[str, Any]:
    track = tracks(profile)[number]
    lane = {"key": f"t{number}", "name": track.name, "role": track.role, "derived": track.derived}
    if track.role != "counter":
        return lane | _slice_lane(profile, f"t{number}", track.name)
    values = numbers(profile.counters["value"])[rows_of(profile, "counters", number)]
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    about = counted(len(values), "sample")
    return lane | {"rows": 1, "unit": track.unit, "low": low, "high": high, "about": about}


def _slice_lane(profile: Profile, key: str, name: str) -> dict[str, Any]:
    own = rows(profile, key)
    about = counted(sum(len(row.ids) for row in own), "event")
    return {"key": key, "name": name, "rows": len(own), "about": about}


def _first_view(profile: Profile) -> tuple[float, float]:
    """Everything, unless the device's work fills only a part of it."""
    start, end = extent(profile)
    work = busy(profile, of_kind(profile, *DEVICE_WORK))
    if not work.span or work.span > 0.9 * (end - start):
        return start, end
    return float(work.starts[0]), float(work.ends[-1])
