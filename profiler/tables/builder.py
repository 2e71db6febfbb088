"""Builds a Profile. Every reader and the simulation make theirs here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from streamscope.profiler import limits
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.assemble import assemble, links
from streamscope.profiler.tables.columns import (
    MISSING,
    NONE,
    Array,
    concat_tables,
    contiguous,
    dictionary_array,
    group_positions,
    look_up,
    make_table,
    nullable,
    run_edges,
    to_numpy,
    with_columns,
)
from streamscope.profiler.tables.devices import device_table
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.profile import Metadata, Profile, from_records
from streamscope.profiler.tables.schemas import (
    DIRECTIONS,
    KINDS,
    LAUNCH,
    SCHEMAS,
    TIME_COLUMNS,
    Direction,
    Kind,
    Track,
)
from streamscope.profiler.tables.text_column import TextColumn


class Builder:
    """Gathers tracks, slices, links and other rows in any order, and then builds the profile.

    The slices are NumPy columns, which may be changed until then. A slice's id is its position in
    them. An unknown start is MISSING, and any other unknown number is NONE.
    """

    def __init__(
        self, metadata: Metadata, store: ArgumentStore | None = None, log: NoticeLog | None = None
    ) -> None:
        self.metadata = metadata
        self.store = store
        self.log = log or NoticeLog()
        self.tracks: list[Track] = []
        self.rank: int | None = None  # of every track
        self.host: str | None = None
        self._tables: dict[str, list[pa.Table]] = {}
        self._clear_slices()

    def set_slices(
        self,
        *,
        track: Array,
        start: Array,
        duration: Array,
        name: TextColumn,
        kind: Array,
        category: TextColumn | None = None,
        direction: Array | None = None,
        size: Array | None = None,
        correlation: Array | None = None,
        communication: Array | None = None,
        arguments: Array | None = None,
    ) -> None:
        """Set the columns of all slices. Times are nanoseconds from the profile's origin."""

        def given_or(given: Array | None, default: object, dtype: type) -> Array:
            return np.full(len(track), default, dtype) if given is None else given

        self.track, self.start, self.duration = track, start, duration
        self.name, self.kind = name, kind
        self.category = category or TextColumn(np.zeros(len(track), np.int8), pa.array([""]))
        self.direction = given_or(direction, Direction.UNKNOWN, np.int8)
        self.bytes = given_or(size, NONE, np.int64)
        self.correlation = given_or(correlation, NONE, np.int64)
        self.communication = given_or(communication, False, bool)
        self.arguments = given_or(arguments, NONE, np.int32)  # rows of the arguments table
        # Instructions keep fractions of a nanosecond, and a prediction its critical path.
        self.fine_start: Array | None = None
        self.fine_duration: Array | None = None
        self.critical: Array | None = None

    def _clear_slices(self) -> None:
        none = np.arange(0)
        self.set_slices(track=none, start=none, duration=none, name=TextColumn.of([]), kind=none)

    def add_track(self, track: Track) -> int:
        """Add a track and return its number. Equal tracks become one in the profile."""
        limits.check_lanes(len(self.tracks) + 1, self.metadata.name)
        self.tracks.append(track)
        return len(self.tracks) - 1

    def add(self, name: str, rows: pa.Table | Mapping[str, Any] | Sequence[dict[str, Any]]) -> None:
        """Add rows to a table other than the slices: as a table, as columns or one by one."""
        if isinstance(rows, Sequence):
            rows = pa.Table.from_pylist(rows, SCHEMAS[name])
        self._tables.setdefault(name, []).append(make_table(name, rows))

    def pick(self, slices: Array, *keys: str) -> list[pa.Array]:
        """Return, for each key, that argument of the slices as text; empty where it is absent."""
        assert self.store
        return self.store.pick(self.arguments[slices], *keys)

    def link(self, kind: str, sources: Array, targets: Array) -> None:
        """Link slices in pairs. A pair with an unknown end is left out."""
        self.add("links", links(kind, sources, targets))

    def process_of_tracks(self) -> Array:
        """Return a number for each track's process. The tracks of one rank are one process."""
        numbers: dict[int | None, int] = {}
        return np.array([numbers.setdefault(t.rank, len(numbers)) for t in self.tracks], np.int32)

    def match_ids(self, slices: Array, wanted: Array, candidates: Array, ids: Array) -> Array:
        """Return, for each slice, the first candidate of its process with that id, or NONE."""
        process = self.process_of_tracks()
        if not process.any():
            return look_up(wanted, ids, candidates)
        matched, of_candidates = np.full(len(slices), NONE), process[self.track[candidates]]
        for at in group_positions(process[self.track[slices]]):
            same = of_candidates == process[self.track[slices[at[0]]]]
            matched[at] = look_up(wanted[at], ids[same], candidates[same])
        return matched

    def link_launches(self, on_device: Array) -> Array:
        """Link device work to the host call with its correlation id. Return each slice's call.

        An id belongs to its process, so give the tracks of each process their rank first.
        """
        calls = np.flatnonzero((self.kind == Kind.CALL) & ~on_device)
        work = np.flatnonzero(on_device)
        launch = np.full(len(self.kind), NONE)
        launch[work] = self.match_ids(work, self.correlation[work], calls, self.correlation[calls])
        self.link(LAUNCH, launch[work], work)
        return launch

    def build(self, order: Callable[[int], Any] | None = None) -> Profile:
        """Return the profile, with its tracks sorted by `order` of their numbers.

        This empties the builder, so that a large table is never held twice.
        """
        self.add("notices", from_records("notices", self.log.notices()))
        parts = {name: concat_tables(self._tables.pop(name)) for name in list(self._tables)}
        parts["slices"] = self._slice_table()
        self._clear_slices()
        if "links" in parts:
            parts["links"] = _without_repeats(parts["links"])
        if self.store:
            parts["arguments"] = self.store.table()
        numbers = sorted(range(len(self.tracks)), key=order or int)
        position = np.argsort(numbers).astype(np.int32)
        for name in TIME_COLUMNS.keys() & parts.keys():
            parts[name] = with_columns(parts[name], track=position[to_numpy(parts[name]["track"])])
        tracks = [self.tracks[number] for number in numbers]
        if self.rank is not None:
            tracks = [replace(track, rank=self.rank) for track in tracks]
        profile = assemble(self.metadata, tracks, parts)
        limits.check_rows(to_numpy(profile.slices["depth"]).max(initial=0) + 1, self.metadata.name)
        used = [Track(**row) for row in profile.tracks.to_pylist()]
        return replace(profile, devices=device_table(used, self.host))

    def _slice_table(self) -> pa.Table:
        is_untimed = self.start == MISSING
        direction = np.where(self.kind == Kind.COPY, self.direction, NONE)
        columns = {
            "track": self.track,
            "start_ns": pa.array(self.start, mask=is_untimed),
            "duration_ns": self.duration,
            "name": self.name.to_arrow(),
            "category": self.category.to_arrow(),
            "kind": dictionary_array(self.kind, KINDS),
            "direction": dictionary_array(direction, DIRECTIONS),
            "bytes": nullable(self.bytes),
            "communication": self.communication,
            "correlation": nullable(self.correlation),
            "arguments": nullable(self.arguments),
        }
        if self.fine_start is not None:
            columns["fine_start_ns"] = pa.array(self.fine_start, mask=is_untimed)
            columns["fine_duration_ns"] = self.fine_duration
        if self.critical is not None:
            columns["critical"] = self.critical
        return make_table("slices", columns)


def _without_repeats(links: pa.Table) -> pa.Table:
    """Keep each link once. A file may state a launch twice, by id and by flow; the first counts."""
    kind, source, target = (to_numpy(links[name]) for name in ("kind", "source", "target"))
    is_launch = kind == contiguous(links["kind"]).dictionary.index(LAUNCH).as_py()
    keys = (kind, np.where(is_launch, 0, source), target)
    order = np.lexsort(keys)
    return links.take(order[run_edges(*(key[order] for key in keys))[:-1]])
