"""Reads Nsight's kernels, graphs, copies and fills. Names and arguments follow PyTorch's traces."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamscope.profiler.readers.databases.nsight.capture import CUPTI, NsightCapture, process_key
from streamscope.profiler.readers.databases.slices import integer_batches, named_by
from streamscope.profiler.tables.columns import NONE, Array, group_positions, look_up
from streamscope.profiler.tables.json_text import Column, json_lists
from streamscope.profiler.tables.schemas import Direction, Kind

Rows = dict[str, Array]

_PLACE = ("start", "end", "globalPid", "deviceId", "contextId", "streamId", "correlationId")
_GRID, _BLOCK, _CLUSTER = ([name + axis for axis in "XYZ"] for name in ("grid", "block", "cluster"))
_KERNEL_NAMES = ("demangledName", "shortName", "mangledName")
_RESOURCES = ("registersPerThread", "staticSharedMemory", "dynamicSharedMemory")
_COPY_KINDS = {
    1: ("HtoD", Direction.H2D),
    2: ("DtoH", Direction.D2H),
    3: ("HtoA", Direction.H2D),
    4: ("AtoH", Direction.D2H),
    5: ("AtoA", Direction.D2D),
    6: ("AtoD", Direction.D2D),
    7: ("DtoA", Direction.D2D),
    8: ("DtoD", Direction.D2D),
    9: ("HtoH", Direction.H2H),
    10: ("PtoP", Direction.P2P),
    11: ("HtoD", Direction.H2D),
    12: ("DtoH", Direction.D2H),
    13: ("DtoD", Direction.D2D),
}
_UNIFIED_COPIES = (11, 12, 13)
# These numbers are one less than CUPTI's own.
_MEMORIES = dict(
    enumerate(("Pageable", "Pinned", "Device", "Array", "Managed", "Device", "Managed"))
)


def add_kernels(capture: NsightCapture) -> None:
    columns = (*_KERNEL_NAMES, *_GRID, *_BLOCK, *_CLUSTER, *_RESOURCES, "localMemoryPerThread")
    for rows in _batches(capture, "KERNEL", *columns):
        names = [rows[key] for key in _KERNEL_NAMES]
        name = np.select([ids != NONE for ids in names], names, NONE)
        static, dynamic = rows["staticSharedMemory"], rows["dynamicSharedMemory"]
        arguments: dict[str, Column] = {
            "grid": json_lists(*(rows[key] for key in _GRID)),
            "block": json_lists(*(rows[key] for key in _BLOCK)),
            "cluster": json_lists(*(known_id(rows[key]) for key in _CLUSTER)),
            "registers per thread": rows["registersPerThread"],
            "shared memory": np.where(np.minimum(static, dynamic) < 0, NONE, static + dynamic),
            "local memory per thread": rows["localMemoryPerThread"],
        }
        _add(capture, rows, arguments, Kind.KERNEL, name=capture.strings[name], category="kernel")


def add_graphs(capture: NsightCapture) -> None:
    """Add the graphs that were recorded whole, without the work inside them."""
    for rows in _batches(capture, "GRAPH_TRACE"):
        name = named_by(lambda graph: f"CUDA graph {graph}".removesuffix(" -1"), rows["graphId"])
        _add(capture, rows, {}, Kind.KERNEL, name=name, category="graph")
        capture.log.warn("graphs-without-nodes", len(rows["start"]))


def add_copies(capture: NsightCapture) -> None:
    kinds = np.array(list(_COPY_KINDS))
    directions = np.array([direction for _, direction in _COPY_KINDS.values()])
    details = {"srcDeviceId": "source device", "dstDeviceId": "destination device"}
    columns = ("bytes", "copyKind", "srcKind", "dstKind", "copyCount", *details)
    for rows in _batches(capture, "MEMCPY", *columns):
        arguments: dict[str, Column] = {key: rows[column] for column, key in details.items()}
        arguments["copies in batch"] = np.where(rows["copyCount"] > 1, rows["copyCount"], NONE)
        _add(
            capture,
            rows,
            {"bytes": rows["bytes"]} | arguments,
            Kind.COPY,
            name=named_by(_copy_name, rows["copyKind"], rows["srcKind"], rows["dstKind"]),
            category="gpu_memcpy",
            direction=look_up(rows["copyKind"], kinds, directions).clip(min=Direction.UNKNOWN),
            size=rows["bytes"],
        )


def _copy_name(kind: int, source: int, destination: int) -> str:
    name = f"Memcpy {_COPY_KINDS[kind][0]}" if kind in _COPY_KINDS else "Memcpy"
    if kind in _UNIFIED_COPIES:  # the driver moves pages, which pinning would not speed up
        return f"{name} (Unified memory)"
    return f"{name} ({_MEMORIES.get(source, 'Unknown')} -> {_MEMORIES.get(destination, 'Unknown')})"


def add_fills(capture: NsightCapture) -> None:
    for rows in _batches(capture, "MEMSET", "bytes", "value", "memKind"):
        name = named_by(lambda kind: f"Memset ({_MEMORIES.get(kind, 'Unknown')})", rows["memKind"])
        arguments: dict[str, Column] = {"bytes": rows["bytes"], "value": rows["value"]}
        _add(
            capture,
            rows,
            arguments,
            Kind.FILL,
            name=name,
            category="gpu_memset",
            size=rows["bytes"],
        )


def known_id(ids: Array) -> Array:
    """Return ids with NONE for 0, which CUPTI writes where there is none."""
    return np.where(ids == 0, NONE, ids)


def _batches(capture: NsightCapture, table: str, *columns: str) -> Iterator[Rows]:
    return integer_batches(
        capture.database, CUPTI + table, *_PLACE, "graphId", "graphNodeId", *columns
    )


def _add(
    capture: NsightCapture, rows: Rows, arguments: dict[str, Column], kind: Kind, **columns: Any
) -> None:
    process, device, context = process_key(rows["globalPid"]), rows["deviceId"], rows["contextId"]
    for first in (same[0] for same in group_positions(process, context)):
        capture.devices[int(process[first]), int(context[first])] = int(device[first])
    correlation = known_id(rows["correlationId"])
    place: dict[str, Column] = {
        "device": device,
        "context": context,
        "stream": rows["streamId"],
        "correlation": correlation,
        "graph id": known_id(rows["graphId"]),
        "graph node": known_id(rows["graphNodeId"]),
    }
    capture.batches.add(
        lane=capture.lanes.streams(process, device, rows["streamId"]),
        start=rows["start"],
        end=rows["end"],
        kind=kind,
        correlation=correlation,
        arguments=arguments | place,
        **columns,
    )
