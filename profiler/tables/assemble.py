"""Sorts a profile's tables into their fixed order, and gives each slice its row and parent."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import (
    NONE,
    Array,
    concat_tables,
    dictionary_array,
    inverse_permutation,
    make_table,
    narrowed,
    nullable,
    run_edges,
    take_known,
    to_numpy,
    with_columns,
)
from streamscope.profiler.tables.packing import nearest_ancestor, outermost_first, pack
from streamscope.profiler.tables.profile import Metadata, Profile, from_records, linked_from
from streamscope.profiler.tables.schemas import (
    DEVICE_WORK,
    IN_KERNEL,
    LAUNCH,
    OPERATOR,
    SCHEMAS,
    TIME_COLUMNS,
    Kind,
    Track,
)

# Simulators write float32 times, so instructions that touch can seem to overlap by this share.
FINE_NOISE = 2e-7
_THREADED_FROM = 10_000  # slices on a track, on average


def assemble(metadata: Metadata, tracks: Sequence[Track], parts: dict[str, pa.Table]) -> Profile:
    """Return a profile of these tables, with merged tracks, laid-out slices and sorted rows.

    Unused tracks are dropped. This empties `parts`, so that the memory of each unsorted table is
    freed as soon as it is sorted.
    """
    tables = {name: make_table(name, parts.pop(name, None)) for name in SCHEMAS}
    used = np.zeros(len(tracks), bool)
    for name in TIME_COLUMNS:
        used[to_numpy(tables[name]["track"])] = True
    kept = dict.fromkeys(track for track, is_used in zip(tracks, used, strict=True) if is_used)
    number = {track: at for at, track in enumerate(kept)}
    renumbered = np.array([number.get(track, NONE) for track in tracks], np.int32)
    tables["tracks"] = from_records("tracks", list(kept))

    for name, time in TIME_COLUMNS.items():
        tables[name] = with_columns(tables[name], track=renumbered[to_numpy(tables[name]["track"])])
        if name != "slices":
            tables[name] = _by_track_and_time(tables[name], time)
    tables["slices"], new_id = _lay_out_slices(tables.pop("slices"))
    tables |= renumber_slices(new_id, tables["links"], tables["accesses"])
    return _with_enclosing_operators(Profile(metadata, **tables))


def _by_track_and_time(rows: pa.Table, time: str) -> pa.Table:
    track, times = to_numpy(rows["track"]), to_numpy(rows[time], np.iinfo(np.int64).max)
    return rows.take(np.lexsort((times, narrowed(track))))


def renumber_slices(new_id: Array, links: pa.Table, accesses: pa.Table) -> dict[str, pa.Table]:
    """Return the tables that refer to slices, after the slices have been given new ids."""
    ends = {end: new_id[to_numpy(links[end])] for end in ("source", "target")}
    users = new_id[to_numpy(accesses["slice"])]
    return {"links": with_columns(links, **ends), "accesses": with_columns(accesses, slice=users)}


def _extent(slices: pa.Table) -> tuple[Array, Array]:
    """Return the start and end of each slice, with fractions of a nanosecond where it has them."""
    starts = to_numpy(slices["start_ns"])
    ends = starts + to_numpy(slices["duration_ns"])
    if slices["fine_start_ns"].null_count == len(slices):
        return starts, ends
    fine = to_numpy(slices["fine_start_ns"], np.nan)
    fine_ends = (fine + to_numpy(slices["fine_duration_ns"], np.nan)) * (1 - FINE_NOISE)
    coarse = np.isnan(fine)
    return np.where(coarse, starts, fine), np.where(coarse, ends, np.fmax(fine, fine_ends))


def _lay_out_slices(slices: pa.Table) -> tuple[pa.Table, Array]:
    """Return the slices in their final order, with depth and parent, and the new id of each."""
    starts, ends = _extent(slices)
    timed = to_numpy(pc.is_valid(slices["start_ns"]))
    track = to_numpy(slices["track"])
    track = narrowed(np.where(timed, track, track.max(initial=0) + 1))
    order = np.argsort(track, kind="stable")
    depth = np.full(len(slices), NONE, np.int32)
    parent = np.full(len(slices), NONE, np.int32)
    edges = run_edges(track[order[: timed.sum()]])

    def lay_out(on_track: Array) -> None:
        ids = outermost_first(on_track, starts, ends)
        depth[ids], enclosing = pack(starts[ids], ends[ids])
        parent[ids] = take_known(ids, enclosing)
        on_track[:] = ids[np.argsort(narrowed(depth[ids]), kind="stable")]

    with ThreadPoolExecutor(2) as threads:  # NumPy sorts outside the GIL
        use_threads = len(slices) > _THREADED_FROM * len(edges)
        map_tracks = threads.map if use_threads else map
        list(map_tracks(lay_out, (order[low:high] for low, high in pairwise(edges))))

    # A kernel that runs within another's time is not part of it.
    independent = (*DEVICE_WORK, *IN_KERNEL, Kind.WAIT, Kind.CONTROL)
    kind = to_numpy(slices["kind"])
    parent[np.isin(kind, independent) & np.isin(kind[parent], independent)] = NONE

    new_id = inverse_permutation(order)
    slices = with_columns(
        slices, depth=nullable(depth), parent=nullable(take_known(new_id, parent))
    )
    for name in slices.column_names:  # one at a time, so that the table is never held twice
        if slices[name].null_count < len(slices):
            slices = with_columns(slices, **{name: slices[name].take(order)})
    return slices, new_id


def links(kind: str, sources: Array, targets: Array) -> pa.Table:
    """Return a table of links of one kind. A link with an unknown end is left out."""
    known = (sources != NONE) & (targets != NONE)
    kinds = dictionary_array(np.zeros(known.sum(), np.int32), [kind])
    return make_table("links", {"source": sources[known], "target": targets[known], "kind": kinds})


def _with_enclosing_operators(profile: Profile) -> Profile:
    """Link device work that has no operator yet to the operator around its launch."""
    launch = linked_from(profile, LAUNCH)
    work = np.flatnonzero((launch != NONE) & (linked_from(profile, OPERATOR) == NONE))
    is_operator = to_numpy(profile.slices["kind"]) == Kind.OPERATOR
    operators = nearest_ancestor(to_numpy(profile.slices["parent"]), launch[work], is_operator)
    return replace(profile, links=concat_tables([profile.links, links(OPERATOR, operators, work)]))
