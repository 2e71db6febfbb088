"""Lists each collective's transit and waiting time, where the profiler itself has stated them."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.analysis import scope as scopes
from streamscope.profiler.analysis.devices import devices
from streamscope.profiler.analysis.results import FLOAT, INTEGER, TEXT, Column, Row, link, result
from streamscope.profiler.analysis.scope import EVERYTHING, Scope
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.tables.columns import (
    NONE,
    Array,
    distinct_rows,
    is_among,
    nullable,
    positions_by_key,
    to_numpy,
)
from streamscope.profiler.tables.long_tables import long_column
from streamscope.profiler.tables.profile import Profile, cached, column, names, of_kind, sources
from streamscope.profiler.tables.row_order import take_rows
from streamscope.profiler.tables.schemas import Kind
from streamscope.profiler.tables.text_column import TextColumn

LINK_BANDWIDTH = Column("link_bytes_per_s", FLOAT, "Link bandwidth", "bandwidth", optional=True)
TRANSIT = Column("transit_ns", INTEGER, "Transit", "duration", optional=True)
_COLUMNS = (
    Column("rank", TEXT, "Rank"),
    Column("step", INTEGER, "Step", "number"),
    Column("elapsed_ns", INTEGER, "Time", "duration"),
    TRANSIT,
    Column("wait_ns", INTEGER, "Wait", "duration"),
    Column("other_ns", INTEGER, "Other", "duration"),
    LINK_BANDWIDTH,
    Column("bytes", INTEGER, "Moved", "bytes"),
    Column("link", TEXT, "Link"),
    Column("name", TEXT, "Name", "name"),
    link("slice"),
)
_LEEWAY_NS = 2000  # between the stated time of a collective and its slice's; or a hundredth of it


def transit_table(profile: Profile, scope: Scope = EVERYTHING) -> pa.Table:
    """Return a row for each collective on each rank, with its time split as the profiler has it."""
    arrays, slices = profile.arrays, _slices(profile)
    chosen = arrays.arange(len(slices))
    if not devices(profile):
        numbered = profile.transits.select(["step"]).append_column("row", pa.array(chosen))
        chosen = to_numpy(of_numbered_step(profile, numbered, scope)["row"])
    elif scope != EVERYTHING:
        chosen = arrays.flatnonzero(is_among(slices, scopes.work(profile, scope, Kind.COLLECTIVE)))
    return arrays.table(len(chosen), lambda batch: _result(profile, chosen[batch]))


def _result(profile: Profile, chosen: Array) -> pa.Table:
    rows = take_rows(profile.transits, chosen)
    examples, owner = distinct_rows(to_numpy(rows["rank"]), TextColumn.of(rows["capture"]).codes)
    labels = pa.array(map(rank_label, rows.take(examples).to_pylist()), TEXT)
    other = pc.subtract(rows["elapsed_ns"], pc.add(rows["transit_ns"], rows["wait_ns"]))
    values = dict(zip(rows.column_names, rows.columns, strict=True)) | {
        "rank": labels.take(owner),
        "slice": nullable(_slices(profile)[chosen]),
        "other_ns": pc.max_element_wise(other, 0, skip_nulls=False),
        "link_bytes_per_s": _link_bandwidth(rows),
    }
    return result(_COLUMNS, values, empty="no-transits")


def rank_label(row: Row) -> str | None:
    """Return whose file a row is from: its rank, or else what tells that file from the others."""
    return row["capture"] if row["rank"] is None else f"Rank {row['rank']}"


def of_numbered_step(profile: Profile, rows: pa.Table, scope: Scope) -> pa.Table:
    """Return the rows in the scope of a profile that has no timeline, and so only step numbers."""
    if not len(rows):
        return rows
    scopes.work_by_device(profile, scope)  # refuses a device, since there is none
    if not scope.step:
        return rows
    numbers = rows["step"].cast(TEXT)
    if scope.step not in (known := numbers.drop_null().unique().to_pylist()):
        raise StreamscopeError(
            f"{profile.metadata.name} has no step {scope.step!r}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    return rows.filter(pc.equal(numbers, scope.step))


def stated_columns(profile: Profile, ids: Array) -> dict[str, pa.Array]:
    """Return the stated transit time and link bandwidth of these collectives, or else nulls."""
    at = _row_of_slices(profile)[ids] if len(profile.transits) else np.full(len(ids), NONE)
    rows = profile.transits.select(["transit_ns", "bytes", "link_ns"]).take(nullable(at))
    return {TRANSIT.name: rows["transit_ns"], LINK_BANDWIDTH.name: _link_bandwidth(rows)}


@cached
def _row_of_slices(profile: Profile) -> Array:
    slices, rows = _slices(profile), profile.arrays.full(len(profile.slices), NONE, np.int32)
    for batch in profile.arrays.batches(len(slices)):
        joined = np.flatnonzero(slices[batch] != NONE)
        rows[slices[batch][joined]] = joined + batch.start
    return rows


def _link_bandwidth(rows: pa.Table) -> pa.Array:
    size, time = (rows[name].cast(FLOAT, safe=False) for name in ("bytes", "link_ns"))
    return pc.divide(pc.multiply(size, 1e9), time)


@cached
def _slices(profile: Profile) -> Array:
    """Return the slice of each row of `transits`: that of the same trace, name and duration."""
    arrays, transits = profile.arrays, profile.transits
    slices = arrays.full(len(transits), NONE)
    if not len(slices) or not len(ids := of_kind(profile, Kind.COLLECTIVE)):
        return slices
    of_traces = positions_by_key(arrays.take(sources(profile), ids))
    for source, rows in positions_by_key(long_column(arrays, transits["source"])).items():
        if source in of_traces:
            stated = take_rows(transits.select(["name", "elapsed_ns"]), rows)
            slices[rows] = _slices_in_trace(profile, ids[of_traces[source]], stated)
    return slices


def _slices_in_trace(profile: Profile, ids: Array, stated: pa.Table) -> Array:
    # A replayed graph repeats its names, and two groups can have the same short number.
    candidates: dict[str, list[tuple[int, int]]] = defaultdict(list)
    ids = ids[np.argsort(column(profile, "duration_ns")[ids], kind="stable")]
    titles = names(profile).take(column(profile, "name")[ids]).to_pylist()
    durations = column(profile, "duration_ns")[ids].tolist()
    for title, duration, slice_id in zip(titles, durations, ids.tolist(), strict=True):
        candidates[title].append((duration, slice_id))
    slices = np.full(len(stated), NONE)
    rows = zip(stated["name"].to_pylist(), to_numpy(stated["elapsed_ns"]).tolist(), strict=True)
    for row, (name, elapsed) in enumerate(rows):
        after = bisect_left(candidates[name], (elapsed, NONE))
        if nearby := candidates[name][max(after - 1, 0) : after + 1]:
            duration, slice_id = min(nearby, key=lambda other: abs(other[0] - elapsed))
            if abs(duration - elapsed) <= max(_LEEWAY_NS, elapsed / 100):
                slices[row] = slice_id
                candidates[name].remove((duration, slice_id))
    return slices
