"""Reads what the host did: CANN's calls, PyTorch's operators and Python frames, and the steps."""

from collections import deque
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.databases.ascend.source import (
    MultiIndex,
    Rows,
    Source,
    known,
    take,
)
from streamscope.profiler.readers.databases.slices import SliceBatches, named_by
from streamscope.profiler.readers.trace import Lane
from streamscope.profiler.tables.columns import NONE, Array
from streamscope.profiler.tables.json_text import Column
from streamscope.profiler.tables.text_column import TextColumn

# The text form puts the level of a call before its name.
_LEVELS = {20000: "AscendCL@", 15000: "Model@", 10000: "Node@", 5500: "Hccl@", 5000: "Runtime@"}
_CATEGORIES = ["cpu_op", "python_function", "mstx", "enqueue", "dequeue"]
_PYTHON_TYPE, _MSTX_TYPE = 50003, 50004
_PYTORCH_COLUMNS = (
    "startNs", "endNs", "globalTid", "connectionId", "name", "sequenceNumber", "fwdThreadId",
    "inputDtypes", "inputShapes", "callchainId", "type",
)  # fmt: skip
_BATCH = 16_384  # a call stack takes kilobytes
_ORDER = {"Python": 0, "MSTX": 1, "CANN": 2}


def thread(process: str, global_id: int) -> Lane:
    """Return the lane of a thread in one layer of the software."""
    pid, tid = divmod(max(global_id, 0), 2**32)
    return Lane(str(pid), str(tid), process, "CPU", f"Thread {tid}", _ORDER[process], tid != pid)


def read_calls(source: Source) -> deque[Rows]:
    columns = ("startNs", "endNs", "type", "globalTid", "connectionId", "name")
    return deque(source.batches("CANN_API", *columns))


def add_calls(source: Source, slices: SliceBatches, batches: deque[Rows]) -> None:
    """Add CANN's calls. This empties `batches`, to free their memory."""
    while batches:
        rows = batches.popleft()
        name = source.strings[rows["name"]]
        slices.add(
            lane=slices.lanes(partial(thread, "CANN"), rows["globalTid"]),
            start=rows["startNs"],
            end=rows["endNs"],
            name=named_by(partial(_call_name, name.texts), rows["type"], name.codes),
            correlation=known(rows["connectionId"]),
            arguments={"connection_id": known(rows["connectionId"])},
        )


def _call_name(names: pa.Array, level: int, code: int) -> str:
    name = str(names[code].as_py())
    return name if "@" in name else _LEVELS.get(level, "") + name


def add_pytorch(source: Source, slices: SliceBatches) -> Rows:
    """Add operators, the task queue, Python frames and steps. Return those that links need."""
    stacks = _CallStacks(source)
    connected = {name: [np.arange(0)] for name in ("slice", "id", "sequence", "is_forward")}
    step_names: set[str] = set()
    for batch in source.batches("PYTORCH_API", *_PYTORCH_COLUMNS):
        for first in range(0, len(batch["name"]), _BATCH):
            rows = {name: values[first : first + _BATCH] for name, values in batch.items()}
            name = source.strings[rows["name"]]
            ids = slices.add(
                lane=slices.lanes(partial(thread, "Python"), rows["globalTid"]),
                start=rows["startNs"],
                end=rows["endNs"],
                name=name,
                category=_categories(name, rows["type"]),
                arguments=_arguments(source, rows) | {"Call stack": stacks[rows["callchainId"]]},
            )
            step_names.update(
                name.texts.filter(pc.starts_with(name.texts, "ProfilerStep#")).to_pylist()
            )
            columns = (ids, rows["connectionId"], rows["sequenceNumber"], rows["fwdThreadId"] == 0)
            is_needed = (rows["connectionId"] != NONE) | (rows["sequenceNumber"] >= 0)
            for parts, values in zip(connected.values(), columns, strict=True):
                parts.append(values[is_needed])
    _add_missing_steps(source, slices, step_names)
    return {name: np.concatenate(parts) for name, parts in connected.items()}


def _categories(name: TextColumn, types: Array) -> TextColumn:
    """Return each row's category. The queue is told by name, since early files have no types."""
    tests = [
        types == _PYTHON_TYPE,
        types == _MSTX_TYPE,
        *map(name.matching, ("^Enqueue", "^Dequeue")),
    ]
    return TextColumn(np.select(tests, list(range(1, len(_CATEGORIES)))), pa.array(_CATEGORIES))


def _arguments(source: Source, rows: Rows) -> dict[str, Column]:
    shapes, dtypes = rows["inputShapes"], rows["inputDtypes"]
    # Some versions of torch_npu write each of the two into the other's column.
    has_words = [source.strings[ids].matching("[A-Za-z]") for ids in (shapes, dtypes)]
    is_swapped = has_words[0] & ~has_words[1]
    return {
        "Sequence number": rows["sequenceNumber"],
        "Fwd thread id": rows["fwdThreadId"],
        "Input Dims": source.strings[np.where(is_swapped, dtypes, shapes)],
        "Input type": source.strings[np.where(is_swapped, shapes, dtypes)],
    }


class _CallStacks:
    """Gives the call stacks of operators as text, with the innermost frame first."""

    def __init__(self, source: Source) -> None:
        rows = source.ids(["PYTORCH_CALLCHAINS"], "id", "stack", "stackDepth")
        order = np.argsort(rows.pop("stackDepth"), kind="stable")
        self._index, self._frames = MultiIndex(rows.pop("id")[order]), rows["stack"][order]
        self._strings = source.strings

    def __getitem__(self, ids: Array) -> pa.Array:
        rows, count = self._index.all_rows(ids)
        frames = self._strings[self._frames[rows]]
        offsets = np.append(0, np.cumsum(count)).astype(np.int32)
        stacks = pa.ListArray.from_arrays(offsets, frames.texts.take(frames.codes))
        return pc.binary_join(stacks, ";\r\n")


def _add_missing_steps(source: Source, slices: SliceBatches, present: set[str]) -> None:
    """Add the steps that have no operator, as when only the device was recorded."""
    steps = source.rows("STEP_TIME", "id", "startNs", "endNs")
    names = TextColumn.of([f"ProfilerStep#{number}" for number in steps["id"].tolist()])
    if (is_missing := ~names.among(*present)).any():
        steps = take(steps, is_missing)
        slices.add(
            lane=slices.lane(Lane("", "Steps", "Python", "CPU")),
            start=steps["startNs"],
            end=steps["endNs"],
            name=names[is_missing],
            category="user_annotation",
        )
