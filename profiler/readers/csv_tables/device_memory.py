"""Reads torch_npu's `memory_record.csv` and `operator_memory.csv`."""

from collections.abc import Callable

import numpy as np

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.csv_tables.capture_tables import csv_kind, read_concatenated
from streamscope.profiler.readers.csv_tables.csv_table import CsvTable
from streamscope.profiler.readers.csv_tables.time_columns import timestamps
from streamscope.profiler.readers.producers.ascend import TORCH_NPU, rank_of
from streamscope.profiler.readers.producers.ascend_memory import DeviceSeries, MemoryEvents
from streamscope.profiler.readers.producers.launches import first_number
from streamscope.profiler.readers.reader import Reader, Reading
from streamscope.profiler.tables.columns import NONE, Array
from streamscope.profiler.tables.merge import with_part
from streamscope.profiler.tables.profile import Metadata, Profile

KB, MB = 2**10, 2**20


def _read(reading: Reading) -> Profile | None:
    record, operators = (read_concatenated(reading, kind) for kind in READER.kinds)
    if not (main_table := record or operators):
        return None
    series = DeviceSeries(rank_of(main_table.path.absolute()))
    if record:
        series.add_record(_events(record, "timestamp(us)"), record.column("component"))
    if operators:
        size = _bytes(operators, "size(kb)", KB)
        if unsized := int(np.sum(size == NONE)):
            operators.log.warn("row-without-size", unsized, file=operators.path.name)
        allocated = _events(operators, "allocation time(us)", "allocation ")
        released = _events(operators, "release time(us)", "release ")
        series.add_blocks(operators.column("name").merged(), size.clip(min=0), allocated, released)
    if not (profile := series.build(Metadata(main_table.path.name, TORCH_NPU.name))):
        raise StreamscopeError(
            f"{main_table.path} has no row with a usable time. If a spreadsheet has rounded the "
            "times, use the file that the profiler wrote."
        )
    return profile


def _prepare_join(reading: Reading) -> Callable[[Profile], Profile]:
    memory = _read(reading)
    return lambda trace: with_part(trace, memory) if memory else trace


def _events(table: CsvTable, time: str, prefix: str = "") -> MemoryEvents:
    devices = table.column("device type", "device_id")
    numbers = [first_number(cell) or 0 for cell in devices.texts.to_pylist()]
    return MemoryEvents(
        timestamps(table, time),
        np.array(numbers, np.int64)[devices.codes],
        _bytes(table, f"{prefix}total allocated(mb)", MB),
        _bytes(table, f"{prefix}total reserved(mb)", MB),
    )


def _bytes(table: CsvTable, name: str, unit: int) -> Array:
    sizes = np.rint(np.abs(table.floats(name)) * unit).clip(max=2**62)
    return np.nan_to_num(sizes, nan=NONE).astype(np.int64)


_RECORD = csv_kind(
    "memory_record", ("component", "timestamp(us)", "total allocated(mb)"), latest_only=True
)
_OPERATORS = csv_kind(
    "operator_memory", ("name", "size(kb)", "allocation time(us)"), latest_only=True
)
READER = Reader((_RECORD, _OPERATORS), _read, prepare_join=_prepare_join)
