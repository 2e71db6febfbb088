"""Makes the small table of each device's collectives, which is all that matching needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamscope.profiler.analysis import scope as scopes
from streamscope.profiler.analysis.breakdown import busy, computing
from streamscope.profiler.analysis.communication.activity import Activity, activities
from streamscope.profiler.analysis.communication.transits import stated_columns
from streamscope.profiler.analysis.devices import devices, workers
from streamscope.profiler.analysis.intervals import overlap
from streamscope.profiler.analysis.results import Row
from streamscope.profiler.analysis.scope import Scope
from streamscope.profiler.analysis.step_work import step_of
from streamscope.profiler.analysis.steps import steps
from streamscope.profiler.readers.typed_tables.collectives import rows_of
from streamscope.profiler.tables.columns import (
    NONE,
    Array,
    contiguous,
    dictionary_array,
    group_positions,
    to_numpy,
)
from streamscope.profiler.tables.long_arrays import Arrays, arrays_for_rows
from streamscope.profiler.tables.profile import (
    Profile,
    cached,
    column,
    count_timed,
    ends,
    lru_cached,
    sources,
    tracks,
    with_timestamps,
)
from streamscope.profiler.tables.schemas import Kind

POINT_TO_POINT = ("send", "recv", "send_recv")
_SAME_SIZE_ON_EACH_RANK = ("all_reduce", "broadcast", "reduce", "send", "recv")


class Channel(NamedTuple):
    """What the parts of one collective have in common on every rank."""

    group: str | None
    ranks: str | None
    operation: str | None  # "send" for a receive too; the kernel's name if no group is known
    peers: tuple[int, int] | None  # the sender and the receiver
    bytes: int | None
    is_numbered: bool  # the sequence numbers agree between the ranks

    @property
    def is_named(self) -> bool:
        """Return whether the trace says who takes part."""
        return bool(self.group or self.ranks or self.peers)


@dataclass(frozen=True)
class DeviceCollectives:
    """One device's collectives. Those outside the scope are kept, so that pairs do not shift."""

    device: str
    rank: int | None
    host: str | None
    worker: int  # tells apart the processes that have the same rank
    origin_ns: int
    rows: pa.Table  # the typed table's columns, with names, times and steps; ordered by end
    channels: dict[Channel, Array]  # the positions in `rows`
    activity: Activity | None  # in the scope's step and range; None if it has no work there

    def shifted(self, first_slice: int) -> "DeviceCollectives":
        """Return the table with the slice ids that it has once the traces are joined."""
        at, ids = self.rows.column_names.index("slice"), to_numpy(self.rows["slice"])
        return replace(self, rows=self.rows.set_column(at, "slice", pa.array(ids + first_slice)))


@lru_cached
def device_collectives(profile: Profile, scope: Scope) -> list[DeviceCollectives]:
    """Return the table of each device that has collectives."""
    if not column(profile, "communication").any():
        return []
    # Choosing one device must not hide what the others did at the same time.
    period = Scope(step=scope.step, start=scope.start, end=scope.end)
    chosen, activity = scopes.work_by_device(profile, scope), activities(profile, period)
    hosts = {row["source"]: row["host"] for row in profile.devices.to_pylist()}
    tables = []
    for device, work in devices(profile).items():
        if not len(ids := _collective_ids(profile, work)):
            continue
        track = tracks(profile)[column(profile, "track")[ids[0]]]
        rows = profile.arrays.keep(_rows(profile, ids, work, period, is_chosen=device in chosen))
        tables.append(
            DeviceCollectives(
                device,
                track.rank,
                hosts.get(track.source),
                workers(profile)[track.source],
                profile.metadata.origin_ns,
                rows,
                profile.arrays.keep(_channels(rows)),
                activity.get(device),
            )
        )
    return tables


def arrays_for(tables: Sequence[DeviceCollectives]) -> Arrays:
    """Return what makes arrays for the rows of all these tables. A large job's are in files."""
    return arrays_for_rows(sum(len(table.rows) for table in tables) if len(tables) > 1 else 0)


def _collective_ids(profile: Profile, work: Array) -> Array:
    """Return a device's collectives in the order of their ends, each of them once."""
    ids = with_timestamps(profile, work[column(profile, "communication")[work]])
    start, end = column(profile, "start_ns")[ids], ends(profile)[ids]
    # Ascend records a collective, and also the kernel that drives it.
    is_whole = column(profile, "kind")[ids] == Kind.COLLECTIVE
    ids = ids[is_whole | (overlap(busy(profile, ids[is_whole]), start, end) == 0)]
    return ids[np.argsort(ends(profile)[ids], kind="stable")]


@cached
def _first_events(profile: Profile) -> Array:
    """Return when each trace's first slice starts, apart from the profiler's own."""
    timed = slice(count_timed(profile))
    of_tracks = np.full(len(tracks(profile)), np.iinfo(np.int64).max)
    np.minimum.at(of_tracks, column(profile, "track")[timed], column(profile, "start_ns")[timed])
    first = np.full(tracks(profile)[-1].source + 1, np.iinfo(np.int64).max)
    for track, start in zip(tracks(profile), of_tracks, strict=True):
        if not track.derived:
            first[track.source] = min(first[track.source], start)
    return first


def _rows(profile: Profile, ids: Array, work: Array, period: Scope, is_chosen: bool) -> pa.Table:
    rows = rows_of(profile, ids)
    start, end = column(profile, "start_ns")[ids], ends(profile)[ids]
    step_names = [step.name for step in steps(profile)]
    step = step_of(profile)[ids] if step_names else np.full(len(ids), NONE)
    codes, at = np.unique(column(profile, "name")[ids], return_inverse=True)
    titles = contiguous(profile.slices["name"]).dictionary.take(codes)
    low, high = scopes.trimmed(start, end, period)
    in_period = np.isin(ids, scopes.within(profile, ids, period))
    more = {
        "name": dictionary_array(at.astype(np.int32), titles.cast(pa.string())),
        "start_ns": start,
        "end_ns": end,
        "exposed_ns": high - low - overlap(busy(profile, computing(profile, work)), low, high),
        "recorded_for_ns": start - _first_events(profile)[sources(profile)[ids]],
        "step": dictionary_array(step.astype(np.int32), step_names),
        "in_period": in_period,
        "in_scope": in_period & is_chosen,
        **stated_columns(profile, ids),
    }
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | more)


def _channels(rows: pa.Table) -> dict[Channel, Array]:
    keys = ("group", "group_ranks", "operation", "sender", "receiver", "bytes")
    is_numbered = to_numpy(rows["sequence"]) != NONE
    # Some names count the calls, and so tell nothing apart.
    name = np.where(is_numbered, NONE, to_numpy(rows["name"]))
    groups = group_positions(*(to_numpy(rows[key]) for key in keys), is_numbered, name)
    examples = rows.take([positions[0] for positions in groups]).to_pylist()
    channels: dict[Channel, list[Array]] = {}
    for positions, row in zip(groups, examples, strict=True):
        channels.setdefault(_channel(row), []).append(positions)
    return {channel: np.sort(np.concatenate(parts)) for channel, parts in channels.items()}


def _channel(row: Row) -> Channel:
    operation = "send" if row["operation"] == "recv" else row["operation"]
    peers = None if row["sender"] is None else (row["sender"], row["receiver"])
    if not (row["group"] or row["group_ranks"] or peers):
        return Channel(None, None, row["name"], None, None, is_numbered=False)
    # Each rank counts its own sends and receives, so their numbers differ between the two sides.
    is_numbered = row["sequence"] is not None and operation not in POINT_TO_POINT
    size = row["bytes"] if not is_numbered and operation in _SAME_SIZE_ON_EACH_RANK else None
    return Channel(row["group"], row["group_ranks"], operation, peers, size, is_numbered)


def replica_of(tables: list[DeviceCollectives]) -> list[str]:
    """Return which job each device is of. Two processes that have the same rank are of two jobs."""

    def has_repeats(places: set[tuple[str | None, int | None, int]]) -> bool:
        counts = Counter((host, rank) for host, rank, _ in places if rank is not None)
        return any(count > 1 for count in counts.values())

    if not has_repeats({(None, table.rank, table.worker) for table in tables}):
        return [""] * len(tables)
    if not has_repeats({(table.host, table.rank, table.worker) for table in tables}):
        return [table.host or "" for table in tables]
    return [f"{table.rank}/{table.worker}" for table in tables]
