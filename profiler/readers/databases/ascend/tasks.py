"""Reads `TASK`, which lists all that ran on the streams, and the tables that describe tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from streamscope.profiler.readers.databases.ascend.pipe_metrics import PipeMetrics
from streamscope.profiler.readers.databases.ascend.source import (
    MultiIndex,
    Rows,
    Source,
    known,
    occurrences,
    take,
)
from streamscope.profiler.readers.databases.slices import SliceBatches, named_by
from streamscope.profiler.readers.producers.ascend import HARDWARE, KERNEL_TYPES
from streamscope.profiler.readers.trace import Lane
from streamscope.profiler.tables.columns import NONE, Array, distinct_rows, take_known
from streamscope.profiler.tables.json_text import (
    Column,
    json_members,
    json_objects,
    split_column,
)
from streamscope.profiler.tables.schemas import Kind
from streamscope.profiler.tables.text_column import TextColumn
from streamscope.profiler.workers import threaded_map

_BATCH = 16_384  # a kernel's arguments take about a kilobyte
_PLACE = ("deviceId", "streamId", "taskId")
# The columns that describe a kernel, and their titles in `kernel_details.csv`.
_KERNEL_TEXTS = {
    "opType": "Type",
    "opState": "OP State",
    "taskType": "Accelerator Core",
    "hf32Eligible": "HF32 Eligible",
    "inputShapes": "Input Shapes",
    "inputDataTypes": "Input Data Types",
    "inputFormats": "Input Formats",
    "outputShapes": "Output Shapes",
    "outputDataTypes": "Output Data Types",
    "outputFormats": "Output Formats",
    "attrInfo": "Attributes",
}
_KERNEL_COLUMNS = ("globalTaskId", "name", "blockDim", "blockNum", "mixBlockDim", "mixBlockNum")
_COPY_OPERATIONS = {
    0: "host to host",
    **dict.fromkeys((1, 6), "host to device"),
    **dict.fromkeys((2, 7), "device to host"),
    **dict.fromkeys((3, 5), "device to device"),
    4: "managed",
    NONE: "",
}


@dataclass(frozen=True)
class Tasks:
    """Holds the rows of `TASK` in order of time. `slice` has each one's id, once it is added."""

    rows: Rows

    @classmethod
    def read(cls, source: Source) -> "Tasks":
        ids = ("connectionId", "contextId", "modelId")
        rows = source.rows("TASK", "startNs", "endNs", "globalTaskId", "taskType", *_PLACE, *ids)
        count, start = len(rows["startNs"]), rows["startNs"]
        order = slice(None) if np.all(start[1:] >= start[:-1]) else np.argsort(start, kind="stable")
        for name, values in rows.items():
            rows[name] = known(values[order]) if name in ids else values[order]
        rows["deviceId"] = rows["deviceId"].clip(min=0)
        rows["run"] = occurrences(rows["globalTaskId"])
        rows["slice"] = np.full(count, NONE)
        return cls(rows)

    def records(self, global_ids: Array) -> Array:
        """Return each task's row in another table, which has these ids, or NONE.

        A replayed graph repeats an id. The other table has a row for each run, or one for all.
        """
        if not len(global_ids):
            return np.full(len(self.rows["run"]), NONE)
        index = MultiIndex(global_ids)
        first, count = index.find(self.rows["globalTaskId"])
        records = index.rows(first + np.minimum(self.rows["run"], count - 1))
        records[count == 0] = NONE
        return records

    def are_left(self) -> Array:
        """Return which tasks have not been added as slices."""
        return self.rows["slice"] == NONE

    def in_batches(self, chosen: Array) -> Iterator[tuple[Array, Rows]]:
        """Yield the positions and the rows of the chosen tasks."""
        positions = np.flatnonzero(chosen)
        for first in range(0, len(positions), _BATCH):
            batch = positions[first : first + _BATCH]
            yield batch, take(self.rows, batch)


def read_kernel_records(source: Source) -> Rows:
    tables = ("COMPUTE_TASK_INFO", "COMMUNICATION_SCHEDULE_TASK_INFO")
    return source.ids(tables, *_KERNEL_COLUMNS, *_KERNEL_TEXTS)


def add_kernels(
    source: Source, slices: SliceBatches, tasks: Tasks, described: Rows
) -> Callable[[], pa.Table]:
    """Add the tasks that are described as kernels. Return a function for their pipes' times.

    A task's own type does not tell: the parent of a collective's steps is an `AI_CORE` task too.
    """
    records = tasks.records(described.pop("globalTaskId"))
    metrics = PipeMetrics(source, tasks.rows["globalTaskId"][records != NONE])

    def describe(batch: tuple[int, tuple[Array, Rows]]) -> tuple[Array, Rows, TextColumn, pa.Array]:
        number, (positions, rows) = batch
        # A program runs the same kernels again and again, so each is described once.
        of_tasks = take(described, records[positions])
        examples, codes = distinct_rows(*of_tasks.values())
        kernels = take(of_tasks, examples)
        measured = metrics.arguments(slice(number * _BATCH, (number + 1) * _BATCH))
        descriptions = TextColumn(codes, _descriptions(source, kernels))
        objects = json_objects(measured | _arguments(source, rows), len(codes), descriptions)
        return positions, rows, source.strings[kernels["name"]][codes], objects

    batches = enumerate(tasks.in_batches(records != NONE))
    for positions, rows, name, objects in threaded_map(describe, batches):
        stored = slices.store_objects(objects)
        tasks.rows["slice"][positions] = _add(slices, rows, name, stored, Kind.KERNEL)
    names = source.strings[described["name"][records[records != NONE]]]
    durations = (tasks.rows["endNs"] - tasks.rows["startNs"])[records != NONE]
    return partial(metrics.pipe_totals, names, durations)


def _descriptions(source: Source, kernels: Rows) -> pa.Array:
    texts = source.values(np.concatenate([kernels[column] for column in _KERNEL_TEXTS]))
    columns: dict[str, Column] = {
        **split_column(texts, _KERNEL_TEXTS.values()),
        "Block Dim": np.maximum(kernels["blockDim"], kernels["blockNum"]),
        "Mix Block Dim": np.maximum(kernels["mixBlockDim"], kernels["mixBlockNum"]),
    }
    return json_members(columns, len(kernels["name"]))


def add_other_tasks(source: Source, slices: SliceBatches, tasks: Tasks, chosen: Array) -> None:
    """Add copies, waits and control tasks. Each is named by its type, as in the text form."""
    copies = source.rows("MEMCPY_INFO", "globalTaskId", "size", "memcpyOperation")
    records = tasks.records(copies["globalTaskId"])
    for positions, rows in tasks.in_batches(chosen):
        name = source.strings[rows["taskType"]]
        operation = take_known(copies["memcpyOperation"], records[positions])
        arguments: dict[str, Column] = {
            "size(B)": take_known(copies["size"], records[positions]),
            "operation": named_by(lambda code: _COPY_OPERATIONS.get(code, "other"), operation),
        }
        stored = slices.store_arguments(_arguments(source, rows) | arguments, len(positions))
        tasks.rows["slice"][positions] = _add(slices, rows, name, stored, Kind.OTHER)
        source.log.warn("undescribed-kernels", int(name.matching(KERNEL_TYPES).sum()))


def has_sub_tasks(tasks: Tasks) -> Array:
    """Return which tasks only enclose their sub-tasks, and so repeat their time.

    Task ids wrap around, so a sub-task must also overlap its parent in time.
    """
    rows = tasks.rows
    is_sub_task = rows["contextId"] != NONE
    if not is_sub_task.any():
        return is_sub_task
    time = np.where(is_sub_task, rows["endNs"], rows["startNs"])
    order = np.lexsort((is_sub_task, time, *(rows[name] for name in _PLACE)))
    last = len(order) - 1
    places = np.where(is_sub_task[order], np.arange(len(order)), last)
    following = np.empty_like(order)  # the first sub-task that ends after each task's start
    following[order] = order[np.minimum.accumulate(places[::-1])[::-1]]
    is_parent = ~is_sub_task & is_sub_task[following]
    for name in _PLACE:
        is_parent &= rows[name][following] == rows[name]
    return is_parent & (rows["startNs"][following] <= rows["endNs"])


def _arguments(source: Source, rows: Rows) -> dict[str, Column]:
    return {
        "Model Id": rows["modelId"],
        "Task Type": source.strings[rows["taskType"]],
        "Physic Stream Id": rows["streamId"],
        "Task Id": rows["taskId"],
        "Subtask Id": rows["contextId"],
        "connection_id": rows["connectionId"],
    }


def _add(slices: SliceBatches, rows: Rows, name: TextColumn, arguments: Array, kind: Kind) -> Array:
    return slices.add(
        lane=slices.lanes(_stream, rows["deviceId"], rows["streamId"]),
        start=rows["startNs"],
        end=rows["endNs"],
        name=name,
        kind=kind,
        correlation=rows["connectionId"],
        stored_arguments=arguments,
    )


def _stream(device: int, stream: int) -> Lane:
    return Lane("", "unknown" if stream == NONE else str(stream), HARDWARE, f"NPU {device}")
