"""Reads Ascend's `kernel_details.csv` and `op_summary_*.csv`, alone or into their trace."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.csv_tables.capture_tables import csv_kind, read_concatenated
from streamscope.profiler.readers.csv_tables.csv_parts import convert_in_parts
from streamscope.profiler.readers.csv_tables.csv_table import CsvTable
from streamscope.profiler.readers.csv_tables.pipe_totals import pipe_times_of_calls
from streamscope.profiler.readers.csv_tables.row_arguments import RowArguments, is_measurement
from streamscope.profiler.readers.csv_tables.time_columns import nanoseconds, timestamps
from streamscope.profiler.readers.producers.ascend import KERNEL_TABLE, rank_of
from streamscope.profiler.readers.producers.launches import first_number, stream_track
from streamscope.profiler.readers.reader import Reader, Reading
from streamscope.profiler.tables import arguments
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.builder import Builder
from streamscope.profiler.tables.columns import (
    MISSING,
    NONE,
    Array,
    concat_tables,
    group_positions,
    look_up,
    narrowed,
    nullable,
    to_numpy,
    with_columns,
)
from streamscope.profiler.tables.profile import (
    Metadata,
    Profile,
    column,
    of_kind,
    tracks,
    with_timestamps,
)
from streamscope.profiler.tables.schemas import Kind, Track
from streamscope.profiler.tables.text_column import TextColumn

_NAMES = ("name", "op name")
_TIMES = ("start time(us)", "task start time(us)", "duration(us)", "task duration(us)")
_BATCH_ROWS = 2**13


def _names(table: CsvTable) -> TextColumn:
    return table.column(*_NAMES).merged()


def _streams(table: CsvTable) -> TextColumn:
    """Return the streams' ids. pandas saves 2 as `2.0` if another cell of the column is missing."""
    ids = table.column("stream id")
    return TextColumn.of(pc.replace_substring_regex(ids.texts, r"\.0+$", ""))[ids.codes]


def _is_collective(table: CsvTable) -> Array:
    cores = table.column("accelerator core", "task type")
    is_named = _names(table).matching("(?i)^hcom_")
    return cores.matching("(?i)^(HCCL|COMMUNICATION)$") | (is_named & cores.among(""))


def _batches(count: int) -> list[Array]:
    return np.split(np.arange(count), range(_BATCH_ROWS, count, _BATCH_ROWS))


def _is_float(name: str) -> bool:
    return is_measurement(name) and name not in _TIMES  # a time never passes through a float


class _Calls(NamedTuple):
    """Holds what some rows of the table become."""

    file: Path
    kernels: pa.Table
    pipe_times: pa.Table
    arguments: pa.Array


def _calls(table: CsvTable) -> _Calls:
    start, length = timestamps(table, *_TIMES[:2]), nanoseconds(table, *_TIMES[2:])
    table.log.warn("row-without-duration", int((length < 0).sum()), file=table.path.name)
    names = _names(table)
    kernels = {
        "start": start,
        "duration": length.clip(min=0),
        "name": names.to_arrow(),
        "device": table.column("device_id").merged().to_arrow(),
        "stream": _streams(table).to_arrow(),
        "is_collective": _is_collective(table),
    }
    objects = RowArguments(table, leave_out=(*_NAMES, *_TIMES)).objects()
    return _Calls(table.path, pa.table(kernels), pipe_times_of_calls(table, names), objects)


def _read(reading: Reading) -> Profile | None:
    """Return a timeline of the table's kernels and collectives."""
    return convert_in_parts(reading, READER.kinds, _is_float, _calls, partial(_profile, reading))


def _profile(reading: Reading, parts: Iterator[_Calls]) -> Profile:
    store = reading.store
    tables, first_row = [], store.count
    with store.filling() as file, store.spilled.writing("pipe_totals") as add_pipe_times:
        for part in parts:
            file.append(part.arguments)
            add_pipe_times(part.pipe_times)
            tables.append(part.kernels)
            path = part.file  # all parts name the first file that could be read
    kernels = concat_tables(tables)
    start, is_collective = to_numpy(kernels["start"]), to_numpy(kernels["is_collective"])
    origin = int(start[start != MISSING].min()) if np.any(start != MISSING) else 0
    builder = Builder(Metadata(path.name, KERNEL_TABLE.name, origin_ns=origin), store)
    builder.rank = rank_of(path.absolute())
    builder.set_slices(
        track=_add_tracks(builder, kernels),
        start=np.where(start == MISSING, MISSING, start - origin),
        duration=to_numpy(kernels["duration"]),
        name=TextColumn.of(kernels["name"]),
        kind=np.where(is_collective, Kind.COLLECTIVE, Kind.KERNEL),
        communication=is_collective,
        arguments=np.arange(first_row, store.count, dtype=np.int32),
    )
    return replace(builder.build(), pipe_totals=store.spilled["pipe_totals"])


def _add_tracks(builder: Builder, kernels: pa.Table) -> Array:
    """Add a track for each stream and each device's collectives. Return the track of each row."""
    devices, streams = TextColumn.of(kernels["device"]), TextColumn.of(kernels["stream"])
    is_collective = to_numpy(kernels["is_collective"])
    places = {
        (devices.at(rows[0]) or None, streams.at(rows[0]) or None, is_collective[rows[0]]): rows
        for rows in group_positions(narrowed(devices.codes), narrowed(streams.codes), is_collective)
    }
    track = np.empty(len(kernels), np.int32)
    for place in sorted(places, key=str):
        track[places[place]] = builder.add_track(_track(*place))
    return track


def _track(device: str | None, stream: str | None, is_collective: bool) -> Track:
    number = first_number(device) or 0
    if is_collective:
        return Track(f"NPU {number}", "Collectives", "communication", device=number)
    return stream_track(f"NPU {number}", number, stream or "unknown")


def _break_ties(trace: Profile, ids: Array, table: CsvTable, matched: Array) -> None:
    """Match rows by stream and name where several tasks start at the same time."""
    starts = column(trace, "start_ns")
    _, at, counts = np.unique(starts[ids], return_inverse=True, return_counts=True)
    tied, by_start = ids[counts[at] > 1], defaultdict(list)
    for id in tied.tolist():
        by_start[starts[id]].append(id)
    streams, titles = _streams(table), _names(table)
    for row in np.flatnonzero(np.isin(matched, tied)).tolist():
        matched[row] = max(
            by_start[starts[matched[row]]],
            key=lambda id: (
                tracks(trace)[column(trace, "track")[id]].stream == (streams.at(row) or None),
                trace.slices["name"][id].as_py() == titles.at(row),
            ),
        )


def _prepare_join(reading: Reading) -> Callable[[Profile], Profile]:
    if not (table := read_concatenated(reading, *READER.kinds)):
        return lambda trace: trace
    start = timestamps(table, *_TIMES[:2])
    cells = RowArguments(table, leave_out=(*_NAMES, *_TIMES))
    pipe_times = pipe_times_of_calls(table, _names(table))

    def join(trace: Profile) -> Profile:
        matched = _matched_tasks(trace, table, start)
        slices = with_columns(trace.slices, arguments=_merged(trace, matched, cells, reading.store))
        return replace(trace, slices=slices, pipe_totals=pipe_times)

    return join


def _matched_tasks(trace: Profile, table: CsvTable, start: Array) -> Array:
    """Return the task that starts when each row does, give or take a nanosecond, or NONE."""
    is_timed = start != MISSING
    start = start - trace.metadata.origin_ns
    matched = np.full(len(table), NONE)
    is_collective = _is_collective(table)  # it shares its start with its first step
    for kind, chosen in ((Kind.KERNEL, ~is_collective), (Kind.COLLECTIVE, is_collective)):
        ids = with_timestamps(trace, of_kind(trace, kind))
        for rounding in (0, 1, -1):
            wanted = chosen & (matched == NONE) & is_timed
            matched[wanted] = look_up(start[wanted] + rounding, column(trace, "start_ns")[ids], ids)
        _break_ties(trace, ids, table, matched)
    if missing := int((matched == NONE).sum()):
        table.log.inform("row-not-in-trace", missing, file=table.path.name)
    return matched


def _merged(trace: Profile, matched: Array, cells: RowArguments, store: ArgumentStore) -> pa.Array:
    """Store each task's arguments with those of its row. Return the slices' rows of arguments."""
    rows, old = np.flatnonzero(matched != NONE), column(trace, "arguments").copy()
    before = store.table()
    of_tasks = old[matched[rows]]
    for at in _batches(len(rows)):
        merged = cells.added_to(arguments.texts(before, of_tasks[at]), rows[at])
        old[matched[rows[at]]] = store.append(merged)
    return nullable(old)


def _beside_trace(trace: Path) -> Iterable[Path]:
    is_ascends = re.fullmatch(r"trace_view\.json.*|msprof_.*", trace.name)
    return trace.parent.glob("*.csv") if is_ascends else ()


_DETAILS = csv_kind(
    "kernel_details",
    ("name", "start time(us)", "duration(us)"),
    latest_only=True,
    beside=_beside_trace,
)
_SUMMARY = csv_kind(
    "op_summary",
    ("op name", "task start time(us)", "task duration(us)"),
    latest_only=True,
    repeats=_DETAILS.name,
    beside=_beside_trace,
)
READER = Reader((_DETAILS, _SUMMARY), _read, prepare_join=_prepare_join)
