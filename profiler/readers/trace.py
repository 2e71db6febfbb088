"""Holds a timeline as its file states it, so that a producer can classify it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.builder import Builder
from streamscope.profiler.tables.columns import Array
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.profile import Metadata, Profile
from streamscope.profiler.tables.schemas import Direction, Kind, Track
from streamscope.profiler.tables.text_column import TextColumn
from streamscope.profiler.wording import natural_key


@dataclass
class Lane:
    """Describes a thread of a process, with the names and the order that the file gives it."""

    pid: str
    tid: str
    process: str = ""
    label: str = ""
    thread: str = ""
    process_order: float = 0
    thread_order: float = 0


class Trace(Builder):
    """Builds a profile whose first tracks are the file's lanes, whatever the file's format."""

    def __init__(
        self,
        metadata: Metadata,
        store: ArgumentStore,
        log: NoticeLog,
        path: Path,
        lanes: list[Lane],
        header: dict[str, Any],
    ) -> None:
        super().__init__(metadata, store, log)
        self.path, self.lanes, self.header = path, lanes, header
        self.tracks = [host_track(lane) for lane in lanes]
        self.lane: Array = np.arange(0)  # of each slice, wherever the slice is moved later
        self.position: Array = np.arange(0)  # of each slice among the file's events
        self.flow_kinds: dict[str, str | None] = {}  # by a flow's category; None ignores it
        self.counter_labels: tuple[str, ...] = ()  # counter arguments that name a series
        self._lane_of_track: dict[int, int] = {}

    def set_metadata(self, **changes: Any) -> None:
        self.metadata = replace(self.metadata, **changes)

    def on(self, test: Callable[[Lane], object]) -> Array:
        """Return which slices lie on a lane that passes the test. Async spans lie on none."""
        passes = np.array([bool(test(lane)) for lane in self.lanes])
        return passes[self.lane] & (self.kind != Kind.ASYNC)

    def classify(self, kinds: Mapping[str, Kind]) -> None:
        """Give slices their kind by a pattern for their category, in any letter case."""
        for pattern, kind in kinds.items():
            matches = self.category.matching(f"(?i)^({pattern})$")
            self.kind[matches & (self.kind != Kind.ASYNC)] = kind

    def set_directions(
        self, chosen: Array, texts: TextColumn, patterns: Mapping[str, Direction]
    ) -> None:
        """Give each chosen slice the direction of the last pattern that its text matches."""
        ids = np.flatnonzero(chosen)
        for pattern, direction in patterns.items():
            self.direction[ids[texts.matching(pattern)]] = direction

    def add_track_beside(self, track: Track, neighbour: int) -> int:
        """Add a track that is shown next to another, and return its number."""
        self._lane_of_track[len(self.tracks)] = self._lane_of_track.get(neighbour, neighbour)
        return self.add_track(track)

    def move(self, chosen: Array, place: Callable[[Track], Track]) -> None:
        """Move the chosen slices to new tracks, which `place` makes from their present ones."""
        old, at = np.unique(self.track[chosen], return_inverse=True)
        new = [self.add_track_beside(place(self.tracks[track]), track) for track in old.tolist()]
        self.track[chosen] = np.array(new, np.int32)[at]

    def build(self, order: Callable[[int], Any] | None = None) -> Profile:
        self.lane = self.position = np.arange(0)  # building needs the room
        return super().build(order or self._display_order)

    def _display_order(self, number: int) -> tuple[object, ...]:
        """Sort as the file asks, with streams by number and counters after slices."""
        track, lane = self.tracks[number], self.lanes[self._lane_of_track.get(number, number)]
        is_counter = track.role == "counter"
        return (
            track.rank or 0,
            lane.process_order if track.device is None and track.core is None else -np.inf,
            natural_key(track.group),
            is_counter,
            natural_key(track.stream or ""),
            track.derived,
            0 if is_counter else lane.thread_order,
            natural_key(track.name),
        )


def host_track(lane: Lane) -> Track:
    """Return the track of a lane that is a thread of the host."""
    process = lane.process or "Process"
    group = process if lane.pid in ("", *process.split()) else f"{process} {lane.pid}"
    if not lane.process and not lane.pid.lstrip("-").isdecimal():
        group = lane.pid or "Trace"
    thread = f"Thread {lane.tid}" if lane.tid.lstrip("-").isdecimal() else lane.tid or "Events"
    if lane.thread and lane.tid not in lane.thread:
        return Track(group, f"{lane.thread} {lane.tid}", "thread")
    return Track(group, lane.thread or thread, "thread")


def move_async_spans(trace: Trace) -> None:
    """Give async spans a track for each category, since they belong to a process, not a thread."""
    spans = trace.kind == Kind.ASYNC
    for code in np.unique(trace.category.codes[spans]):
        name = f"{trace.category.texts[code].as_py()} (async)".strip()
        trace.move(spans & (trace.category.codes == code), _renamed(name))


def _renamed(name: str) -> Callable[[Track], Track]:
    return lambda track: replace(track, name=name, role="other", stream=None, pipe=None)
