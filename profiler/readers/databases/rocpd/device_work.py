"""Reads rocpd's kernels, copies and allocations."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.databases.rocpd.run import Run
from streamscope.profiler.readers.databases.slices import SliceBatches, Strings, latest_before
from streamscope.profiler.readers.producers.launches import DIRECTION_WORDS
from streamscope.profiler.tables.columns import NONE, Array, to_numpy
from streamscope.profiler.tables.json_text import json_lists
from streamscope.profiler.tables.schemas import Direction, Kind

_PLACE = ("start", "end", "pid", "stream_id", "queue_id", "event_id")
_GRID, _BLOCK = ([f"{name}_size_{axis}" for axis in "xyz"] for name in ("grid", "workgroup"))


def add_kernels(run: Run, batches: SliceBatches) -> None:
    symbols = run.select("info_kernel_symbol", "id", texts=("display_name", "kernel_name"))
    shown = symbols["display_name"]
    names = Strings(
        to_numpy(symbols["id"]), pc.if_else(pc.equal(shown, ""), symbols["kernel_name"], shown)
    )
    column, prefix = ("queue_id", "queue ") if _has_only_queues(run) else ("stream_id", "")
    columns = (*_PLACE, *_GRID, *_BLOCK, "agent_id", "kernel_id", "group_segment_size")
    for rows in run.batches("kernel_dispatch", *columns, "private_segment_size"):
        device, correlation = run.devices(rows["agent_id"]), run.correlations(rows["event_id"])
        stream = rows[column].clip(min=0)
        grid = (_blocks(rows[items], rows[size]) for items, size in zip(_GRID, _BLOCK, strict=True))
        batches.add(
            lane=run.lanes.streams(run.process_keys(rows["pid"]), device, stream, prefix),
            start=rows["start"],
            end=rows["end"],
            name=names[rows["kernel_id"]],
            category="kernel",
            kind=Kind.KERNEL,
            correlation=correlation,
            arguments={
                "grid": json_lists(*grid),
                "block": json_lists(*(rows[size] for size in _BLOCK)),
                "shared memory": rows["group_segment_size"],
                "scratch memory per thread": rows["private_segment_size"],
                "stream": rows["stream_id"],
                "queue": rows["queue_id"],
                "correlation": correlation,
            },
        )


def _has_only_queues(run: Run) -> bool:
    """Return whether the kernels name one stream but several queues, as when HIP is not traced."""
    if not run.database.has(run.table("kernel_dispatch"), "stream_id", "queue_id"):
        return False
    test = "COUNT(DISTINCT stream_id) < 2 AND COUNT(DISTINCT queue_id) > 1"
    return any(batch[0][0].as_py() for batch in run.query("kernel_dispatch", test))


def _blocks(work_items: Array, block: Array) -> Array:
    """Return a grid's size in blocks. rocpd counts it in work-items."""
    return np.where((work_items >= 0) & (block > 0), -(-work_items // block.clip(min=1)), NONE)


def add_copies(run: Run, batches: SliceBatches) -> None:
    columns = (*_PLACE, "name_id", "size", "src_agent_id", "dst_agent_id")
    for rows in run.batches("memory_copy", *columns):
        name, correlation = run.strings[rows["name_id"]], run.correlations(rows["event_id"])
        source, destination = run.devices(rows["src_agent_id"]), run.devices(rows["dst_agent_id"])
        direction = np.select(
            list(map(name.matching, DIRECTION_WORDS)), [*DIRECTION_WORDS.values()]
        )
        is_between_gpus = (source != destination) & (source != NONE) & (destination != NONE)
        direction[is_between_gpus] = Direction.P2P
        process, stream = run.process_keys(rows["pid"]), rows["stream_id"].clip(min=0)
        device = np.where(source == NONE, destination, source)
        batches.add(
            lane=run.lanes.streams(process, device, stream),
            start=rows["start"],
            end=rows["end"],
            name=name,
            category="gpu_memcpy",
            kind=Kind.COPY,
            direction=direction,
            size=rows["size"],
            correlation=correlation,
            arguments={
                "bytes": rows["size"],
                "source device": source,
                "destination device": destination,
                "correlation": correlation,
            },
        )


def read_allocations(run: Run) -> pa.Table:
    """Return the allocations and frees of real GPU memory, with times on the file's clock."""
    columns = ("start", "pid", "tid", "agent_id", "address", "size")
    events = run.select("memory_allocate", *columns, texts=("type", "level"))
    events = events.filter((pc.field("level") == "REAL") & (pc.field("start") != NONE))
    made = events.filter(pc.field("type") == "ALLOC").select(columns)
    # A free states only its address, so it takes its device and size from the allocation.
    frees = events.filter(pc.field("type") == "FREE").select(["start", "pid", "tid", "address"])
    freed = latest_before(frees, made.drop_columns("tid"), "start", ["pid", "address"])
    rows = {name: np.append(to_numpy(made[name]), to_numpy(freed[name])) for name in columns}
    size = rows["size"].clip(min=0) * np.repeat([1, -1], [len(made), len(freed)])
    device = run.devices(rows["agent_id"])
    kept = device != NONE
    return pa.table(
        {
            "track": run.threads(rows["pid"][kept], rows["tid"][kept]),
            "time_ns": rows["start"][kept],
            "device": device[kept],
            "address": rows["address"][kept].view(np.uint64),
            "bytes": size[kept],
        }
    )
