"""Recognises an Ascend database, and reads its tables into a trace for the Ascend producer."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from streamscope.profiler.readers.csv_tables import device_memory, kernel_details
from streamscope.profiler.readers.databases.ascend import host, samples
from streamscope.profiler.readers.databases.ascend.communication import add_communication
from streamscope.profiler.readers.databases.ascend.links import link_pytorch
from streamscope.profiler.readers.databases.ascend.ranges import add_ranges
from streamscope.profiler.readers.databases.ascend.source import Source, known
from streamscope.profiler.readers.databases.ascend.tasks import (
    Tasks,
    add_kernels,
    add_other_tasks,
    has_sub_tasks,
    read_kernel_records,
)
from streamscope.profiler.readers.databases.slices import SliceBatches
from streamscope.profiler.readers.databases.sqlite import (
    Database,
    is_sqlite,
    open_database,
    table_names,
)
from streamscope.profiler.readers.producers import ascend
from streamscope.profiler.readers.producers.ascend_memory import DeviceSeries
from streamscope.profiler.readers.reader import FileKind, Reader, Reading
from streamscope.profiler.readers.trace import Trace
from streamscope.profiler.tables.columns import NONE, with_columns
from streamscope.profiler.tables.merge import with_part
from streamscope.profiler.tables.profile import Profile

_EVENT_TABLES = {"TASK", "CANN_API", "PYTORCH_API", "MSTX_EVENTS"}


def _is_main_database(file: Path) -> bool:
    tables = table_names(file)
    return "STRING_IDS" in tables and bool(tables & _EVENT_TABLES)


def _read(reading: Reading) -> Profile:
    with open_database(reading.files[DATABASE.name][0].absolute()) as database:
        source, models = Source(database, reading), _models(database)
        trace, pipe_totals = _trace(source, SliceBatches(reading), models)
        trace.rank, trace.host = _rank(source), _host(database)
        series = DeviceSeries(trace.rank, models)
        samples.add_memory(source, series)
        samples.add_counters(source, series)
        source.finish()
    pa.default_memory_pool().release_unused()  # building needs the room
    profile = trace.build()
    if sampled := series.build(profile.metadata):
        profile = with_part(profile, sampled)
    # A position counts the events of a text file. It would lead nowhere in a database.
    notices = with_columns(profile.notices, position=pa.nulls(len(profile.notices)))
    return replace(profile, notices=notices, pipe_totals=pipe_totals())  # large, and so made last


def _trace(
    source: Source, slices: SliceBatches, models: dict[int, str]
) -> tuple[Trace, Callable[[], pa.Table]]:
    """Return all slices, classified and linked, and the function that `add_kernels` returns."""
    with ThreadPoolExecutor(1) as thread:
        kernels = thread.submit(read_kernel_records, source)
        calls = thread.submit(host.read_calls, source)
        tasks = Tasks.read(source)
        pipe_totals = add_kernels(source, slices, tasks, kernels.result())
    is_step = add_communication(source, slices, tasks)
    halves = add_ranges(source, slices, tasks, is_free=tasks.are_left() & ~is_step)
    add_other_tasks(source, slices, tasks, tasks.are_left() & (is_step | ~has_sub_tasks(tasks)))
    del tasks, kernels  # the host's events need the room
    host.add_calls(source, slices, calls.result())
    events = host.add_pytorch(source, slices)

    path = source.database.path
    is_torch_npu = source.database.has("PYTORCH_API") or path.name.startswith("ascend_pytorch")
    trace = slices.trace(path, (ascend.TORCH_NPU if is_torch_npu else ascend.MSPROF).name)
    ascend.describe_database(trace, models)
    trace.link("mstx", *halves)
    link_pytorch(source, trace, events)
    return trace, pipe_totals


def _rank(source: Source) -> int | None:
    """Return the rank that the database states, or else that of its name or its folder."""
    ranks = set(known(source.rows("RANK_DEVICE_MAP", "rankId")["rankId"]).tolist()) - {NONE}
    if ranks:
        return ranks.pop() if len(ranks) == 1 else None
    path = source.database.path
    in_name = re.fullmatch(r"ascend_\w+_profiler_([0-9]{1,9})\.db", path.name)
    return int(in_name[1]) if in_name else ascend.rank_of(path)


def _models(database: Database) -> dict[int, str]:
    chips = database.select("NPU_INFO", ["id"], texts=["name"]).to_pylist()
    return {chip["id"]: chip["name"] for chip in chips if chip["name"] != "UNKNOWN"}


def _host(database: Database) -> str | None:
    names = database.select("HOST_INFO", texts=["hostName"])["hostName"].to_pylist()
    return names[0] or None if len(names) == 1 else None


DATABASE = FileKind(
    "Ascend database",
    re.compile(r".*\.db", re.I),
    starts=is_sqlite,
    confirm=_is_main_database,
    grouping="file",
    is_timeline=True,
    includes=tuple(kind.name for kind in kernel_details.READER.kinds + device_memory.READER.kinds),
)
READER = Reader((DATABASE,), _read)
