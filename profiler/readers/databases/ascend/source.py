"""Gives the tables of an Ascend database as NumPy columns, and the texts that their ids name."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.databases.slices import Strings
from streamscope.profiler.readers.databases.sqlite import Database
from streamscope.profiler.readers.producers.ascend import NO_ID
from streamscope.profiler.readers.reader import Reading
from streamscope.profiler.tables.columns import NONE, Array, to_numpy
from streamscope.profiler.tables.text_column import TextColumn

Rows = dict[str, Array]

# Missing times have warnings of their own.
_NEEDED = {
    "STRING_IDS": ("id", "value"),
    "TASK": ("deviceId", "streamId", "globalTaskId", "taskType"),
    "COMPUTE_TASK_INFO": ("name", "globalTaskId"),
    "TASK_PMU_INFO": ("globalTaskId", "name", "value"),
    "MEMCPY_INFO": ("globalTaskId", "size", "memcpyOperation"),
    "COMMUNICATION_OP": ("opName",),
    "CANN_API": ("name", "globalTid"),
    "PYTORCH_API": ("name", "globalTid", "type"),
    "MEMORY_RECORD": ("component", "timestamp", "totalAllocated"),
    "OP_MEMORY": ("size", "allocationTime"),
}


class Source:
    """Reads tables by the column names of the current schema, and reports its progress."""

    def __init__(self, database: Database, reading: Reading) -> None:
        self.database, self.log = database, reading.log
        database.warn_of_missing(_NEEDED, self.log, _folded)
        self.strings = Strings.read(database, "STRING_IDS")
        self._progress, self._unreported = reading.progress, database.path.stat().st_size

    def batches(self, table: str, *integers: str, floats: Sequence[str] = ()) -> Iterator[Rows]:
        """Yield a table's rows in batches. A column that it lacks is NONE or NaN."""
        # Earlier versions write `time_stamp` for `timestamp`, and `block_dim` for `blockDim`.
        spellings = {_folded(name): name for name in self.database.columns.get(table, ())}
        wanted = dict.fromkeys(integers, NONE) | dict.fromkeys(floats, np.nan)
        stored = {name: spellings[_folded(name)] for name in wanted if _folded(name) in spellings}
        batches = self.database.batches(
            table,
            [stored[name] for name in integers if name in stored],
            [stored[name] for name in floats if name in stored],
        )
        for batch in _read_ahead(batches) if stored else ():
            self._report(batch.nbytes // 2)  # SQLite needs about four bytes for a number
            yield {
                name: to_numpy(batch[stored[name]])
                if name in stored
                else np.full(len(batch), unknown)
                for name, unknown in wanted.items()
            }

    def ids(self, tables: Sequence[str], *columns: str) -> Rows:
        """Return whole columns of these tables, each in the smallest type that holds it."""
        return _concatenated(
            columns,
            (
                {name: _in_smallest_type(values) for name, values in batch.items()}
                for table in tables
                for batch in self.batches(table, *columns)
            ),
        )

    def rows(self, table: str, *integers: str, floats: Sequence[str] = ()) -> Rows:
        """Return what `batches` yields as whole columns."""
        return _concatenated((*integers, *floats), self.batches(table, *integers, floats=floats))

    def values(self, ids: Array) -> TextColumn:
        """Return the texts of ids as a CSV reader would: without quotes, and empty for `N/A`."""
        return _as_cells(self.strings[ids])

    def enumerated(self, table: str, ids: Array) -> TextColumn:
        """Return the names of an enumeration's values. Without its table, they are string ids."""
        if not self.database.has(table):
            return self.values(ids)
        return _as_cells(Strings.read(self.database, table, text="name")[ids])

    def finish(self) -> None:
        self._report(self._unreported)

    def _report(self, count: int) -> None:
        count = min(count, self._unreported)
        self._unreported -= count
        self._progress(count)


def _read_ahead(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield each batch while a thread fetches the next. SQLite runs outside the GIL."""
    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(next, batches, None)
        while (batch := following.result()) is not None:
            following = thread.submit(next, batches, None)
            yield batch


def _concatenated(columns: Sequence[str], batches: Iterable[Rows]) -> Rows:
    parts: dict[str, list[Array]] = {name: [] for name in columns}
    for batch in batches:
        for name, values in batch.items():
            parts[name].append(values)
    return {name: np.concatenate(parts.pop(name) or [np.arange(0)]) for name in columns}


def _in_smallest_type(values: Array) -> Array:
    largest = max(int(values.max()), -int(values.min()))
    return values.astype(np.min_scalar_type(-largest - 1) if largest < 2**31 else np.int64)


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


def _as_cells(column: TextColumn) -> TextColumn:
    texts = pc.ascii_trim(column.texts, '"')
    return TextColumn.of(pc.if_else(pc.equal(texts, "N/A"), "", texts))[column.codes]


def known(ids: Array) -> Array:
    """Return the ids with NONE in place of the number that Ascend writes for none."""
    return np.where((ids == NO_ID) | (ids < 0), NONE, ids)


def take(rows: Rows, chosen: Array) -> Rows:
    return {name: values[chosen] for name, values in rows.items()}


def occurrences(ids: Array) -> Array:
    """Return, for each position, how many earlier positions hold the same id."""
    if np.all(ids[1:] > ids[:-1]):
        return np.zeros(len(ids), np.int64)
    order = np.argsort(ids, kind="stable")
    earlier = np.empty(len(ids), np.int64)
    earlier[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return earlier


class MultiIndex:
    """Finds the rows that hold an id, where an id may have several."""

    def __init__(self, ids: Array) -> None:
        self._order = np.argsort(ids, kind="stable")
        self._ids = ids[self._order].astype(np.int64)

    def find(self, wanted: Array) -> tuple[Array, Array]:
        """Return the place of each id's first row in the index, and its number of rows."""
        first = np.searchsorted(self._ids, wanted)
        count = np.searchsorted(self._ids, wanted, side="right") - first
        return first, np.where(wanted == NONE, 0, count)

    def rows(self, places: Array) -> Array:
        return self._order[places]

    def all_rows(self, wanted: Array) -> tuple[Array, Array]:
        """Return the rows of all these ids, one id after another, and how many each id has."""
        first, count = self.find(wanted)
        shift = np.repeat(first - (np.cumsum(count) - count), count)
        return self._order[np.arange(len(shift)) + shift], count
