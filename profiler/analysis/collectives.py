"""Lists a job's collectives with their sizes, bandwidths and waiting times."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from streamscope.profiler.analysis.communication.job import Job, job_of
from streamscope.profiler.analysis.communication.transits import LINK_BANDWIDTH, TRANSIT
from streamscope.profiler.analysis.results import FLOAT, INTEGER, TEXT, Column, Row, link, result
from streamscope.profiler.analysis.scope import EVERYTHING, Scope
from streamscope.profiler.tables.columns import NONE, Array, nullable, positions_by_key, to_numpy
from streamscope.profiler.tables.profile import Profile
from streamscope.profiler.wording import device_title

_NAME = Column("name", TEXT, "Name", "name")
_OPERATION = Column("operation", TEXT, "Operation")
_SIZE = Column("bytes", INTEGER, "Size", "bytes")
_TIME = Column("time_ns", INTEGER, "Time", "duration")
_TOTAL_WAIT = Column("wait_ns", INTEGER, "Total wait", "duration")
_LAST = Column("last_to_arrive", TEXT, "Last to arrive", "device", optional=True)
_ALGORITHM = Column("bytes_per_s", FLOAT, "Algorithm bandwidth", "bandwidth")
_BUS = Column("bus_bytes_per_s", FLOAT, "Bus bandwidth", "bandwidth")
_COLUMNS = (
    _NAME,
    Column("start_ns", INTEGER, "Start", "timestamp"),
    _SIZE,
    Column("link", TEXT, "Link"),
    _TIME,
    TRANSIT,
    LINK_BANDWIDTH,
    _ALGORITHM,
    _LAST,
)
_DETAILS = (
    _BUS,
    _TOTAL_WAIT,
    _OPERATION,
    Column("group_name", TEXT, "Group"),
    Column("sequence", INTEGER, "Sequence", "number"),
    Column("ranks_seen", INTEGER, "Ranks seen", "number"),
    Column("ranks", INTEGER, "Ranks", "number"),
    link("slice"),
)
_STEP_COLUMNS = (
    Column("step", TEXT, "Step"),
    Column("device", TEXT, "Device", "device"),
    Column("wait_ns", INTEGER, "Wait", "duration"),
    Column("collectives", INTEGER, "Collectives", "number"),
    Column("matched", INTEGER, "Matched", "number"),
    link("slice"),
)


def collective_table(profile: Profile, scope: Scope = EVERYTHING) -> pa.Table:
    """Return a row for each collective, and with several devices a column for each one's wait."""
    job = job_of(profile, scope)
    if job is None or not len(job.listed):
        return result([*_COLUMNS, *_DETAILS], [], empty="no-collectives")
    values, waits = _values(job), _waits_by_device(job) if len(job.devices) > 1 else {}
    columns = [
        Column(f"{device}_wait_ns", INTEGER, f"Wait on {device_title(device)}", "duration")
        for device in waits
    ]
    values |= {column.name: wait for column, wait in zip(columns, waits.values(), strict=True)}
    return result(_titled(job, [*_COLUMNS, *columns, *_DETAILS]), values)


def by_time_waited(job: Job | None) -> pa.Table:
    """Return the collectives in the order of how long devices waited in them."""
    columns = (_TIME, TRANSIT, _TOTAL_WAIT, _LAST, _SIZE, LINK_BANDWIDTH, _BUS, _NAME)
    if job is None or not len(job.listed):
        return result(columns, [], empty="no-collectives")
    return result(_titled(job, columns), _values(job)).sort_by([("wait_ns", "descending")])


def _titled(job: Job, columns: Sequence[Column]) -> list[Column]:
    """Return the columns, with titles that say so if the bandwidths are only lower bounds."""
    bounds = (_ALGORITHM, _BUS) if job.may_include_waiting[job.listed].any() else ()
    return [replace(c, title=f"{c.title} ≥") if c in bounds else c for c in columns]


def _values(job: Job) -> dict[str, Any]:
    """Return the columns that describe each collective in the scope as a whole."""
    last, parts = job.last[job.listed], job.parts[job.listed]
    rows, ranks = job.rows.take(last), job.expected_parts[job.listed]
    size, time = to_numpy(rows["bytes"]), job.length[last]
    moving = np.where(job.transit[job.listed] == NONE, time, job.transit[job.listed])
    rate = np.where((size > 0) & (moving > 0), size * 1e9 / moving.clip(min=1), np.nan)
    waits = job.arrays.zeros(len(job.parts))
    waits = job.arrays.reduce_at(np.add, waits, job.collective, job.wait)[job.listed]
    values = dict(zip(rows.column_names, rows.columns, strict=True)) | {
        "group_name": rows["group"],
        "time_ns": time,
        "bytes_per_s": pa.array(rate, from_pandas=True),
        "bus_bytes_per_s": pa.array(rate * _bus_factor(job, last, ranks), from_pandas=True),
        "wait_ns": pa.array(waits, mask=parts == 1),
        "ranks_seen": parts,
        "ranks": nullable(ranks),
    }
    if all(rows[stated.name].null_count == len(rows) for stated in (TRANSIT, LINK_BANDWIDTH)):
        del values[TRANSIT.name], values[LINK_BANDWIDTH.name]
    if len(job.devices) > 1:
        labels = pa.array([table.device for table in job.devices])
        values["last_to_arrive"] = labels.take(pa.array(job.device[last], mask=waits == 0))
    return values


def _bus_factor(job: Job, parts: Array, ranks: Array) -> Array:
    """Return the ratio of bus bandwidth to algorithm bandwidth, as NCCL's tests define it."""
    remote_share = np.where(ranks > 0, 1 - 1 / ranks.clip(min=1), np.nan)
    factors = {
        ("all_reduce",): 2 * remote_share,
        ("all_gather", "reduce_scatter", "all_to_all"): remote_share,
        ("broadcast", "reduce", "send", "recv"): np.ones(len(parts)),
    }
    cases = [job.has_operation(*operations)[parts] for operations in factors]
    return np.select(cases, list(factors.values()), np.nan)


def _waits_by_device(job: Job) -> dict[str, pa.Array]:
    waits = {}
    for table, parts in zip(job.devices, job.parts_of_devices(), strict=True):
        wait = np.full(len(job.parts), NONE)
        wait[job.collective[parts]] = np.where(job.is_matched[parts], job.wait[parts], NONE)
        waits[table.device] = job.arrays.keep(nullable(wait[job.listed]))
    return waits


def waits_by_step(profile: Profile, scope: Scope = EVERYTHING) -> pa.Table:
    """Return how long each device waited in each step's collectives, with steps in time order."""
    if (job := job_of(profile, scope)) is None:
        return result(_STEP_COLUMNS, [], empty="no-collectives")
    slices = to_numpy(job.rows["slice"])
    by_step: dict[int, list[Row]] = defaultdict(list)
    starts: dict[int, int] = {}
    for table, own in zip(job.devices, job.parts_of_devices(), strict=True):
        chosen = np.flatnonzero(job.in_scope[own])
        for step, positions in positions_by_key(to_numpy(job.rows["step"][own])[chosen]).items():
            parts = own.start + chosen[positions]
            matched, start = int(job.is_matched[parts].sum()), int(job.start[parts].min())
            starts[step] = min(starts.get(step, start), start)
            by_step[step].append(
                {
                    "step": job.rows["step"][parts[0]].as_py(),
                    "device": table.device,
                    "wait_ns": int(job.wait[parts].sum()) if matched else None,
                    "collectives": len(parts),
                    "matched": matched,
                    "slice": int(slices[parts[job.wait[parts].argmax()]]),
                }
            )
    rows = [row for step in sorted(sorted(starts), key=starts.__getitem__) for row in by_step[step]]
    return result(_STEP_COLUMNS, rows, empty="no-collectives")
