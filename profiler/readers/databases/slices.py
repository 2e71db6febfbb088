"""Turns batches of a database's rows into the slices of a `Trace`.

Arguments go to disk batch by batch, so only a few numbers for each slice stay in memory.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pyarrow as pa

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.databases.sqlite import Database
from streamscope.profiler.readers.reader import Reading
from streamscope.profiler.readers.trace import Lane, Trace
from streamscope.profiler.tables.columns import (
    MISSING,
    NONE,
    Array,
    contiguous,
    group_positions,
    narrowed,
    nullable,
    to_numpy,
    with_columns,
)
from streamscope.profiler.tables.json_text import Column, json_objects
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.profile import Metadata
from streamscope.profiler.tables.schemas import Direction, Kind
from streamscope.profiler.tables.text_column import TextColumn


class Index:
    """Finds the rows of a table by their ids."""

    def __init__(self, ids: Array) -> None:
        order = np.argsort(ids, kind="stable")
        self._ids = np.append(ids[order], np.iinfo(np.int64).max)
        self._rows = np.append(order, NONE)

    def positions(self, ids: Array) -> Array:
        """Return the first row that has each id, or NONE."""
        at = np.searchsorted(self._ids, ids)
        return np.where(self._ids[at] == ids, self._rows[at], NONE)


class Strings:
    """Holds a table that gives ids their texts. An id that it lacks gives the empty text."""

    def __init__(self, ids: Array, texts: pa.Array | pa.ChunkedArray) -> None:
        self._index, self._texts = Index(ids), contiguous(texts)

    @classmethod
    def read(cls, database: Database, table: str, text: str = "value") -> "Strings":
        rows = database.select(table, ["id"], texts=[text])
        return cls(to_numpy(rows["id"]), rows[text])

    def __getitem__(self, ids: Array | pa.Array | pa.ChunkedArray) -> TextColumn:
        """Return the texts of these ids, as a column that holds only the texts in use."""
        encoded = pa.array(np.asarray(ids)).dictionary_encode()
        rows = self._index.positions(to_numpy(encoded.dictionary))
        return TextColumn.of(self._texts.take(nullable(rows)))[to_numpy(encoded)]


def integer_batches(
    database: Database, table: str, *names: str, where: str = "1"
) -> Iterator[dict[str, Array]]:
    """Yield batches of a table's integer columns, by name."""
    for batch in database.batches(table, names, where=where):
        yield {name: to_numpy(batch[name]) for name in names}


def named_by(name: Callable[..., str], *keys: Array) -> TextColumn:
    """Return a text for each row. `name` gets each distinct combination of the keys once."""
    codes, texts = np.empty(len(keys[0]), np.int32), []
    for code, rows in enumerate(group_positions(*map(narrowed, keys))):
        codes[rows] = code
        texts.append(name(*(key[rows[0]].item() for key in keys)))
    return TextColumn.of(texts)[codes]


def latest_before(rows: pa.Table, earlier: pa.Table, on: str, by: list[str]) -> pa.Table:
    """Give each row the columns of the last row of `earlier` that has its keys and is not later."""
    numbered = rows.append_column("row", pa.array(np.arange(len(rows)))).sort_by(on)
    return numbered.join_asof(earlier.sort_by(on), on, by, tolerance=-(2**62)).sort_by("row")


class SliceBatches:
    """Gathers lanes and slices. A slice's id in the trace is the one that `add` returns."""

    def __init__(self, reading: Reading) -> None:
        self.count = 0
        self._reading = reading
        self._lanes: list[Lane] = []
        self._lane_numbers: dict[tuple[object, ...], int] = {}
        self._numbers: dict[str, list[Array]] = {}
        self._texts: dict[str, list[pa.DictionaryArray]] = {"name": [], "category": []}
        self._instants: list[pa.Table] = []
        self._other_starts: list[int] = []

    def lane(self, lane: Lane) -> int:
        """Return the lane's number, which is also its track's. Equal lanes have one number."""
        number = self._lane_numbers.setdefault(astuple(lane), len(self._lanes))
        if number == len(self._lanes):
            self._lanes.append(lane)
        return number

    def lanes(self, describe: Callable[..., Lane], *keys: Array) -> Array:
        """Return each row's lane. `describe` gets each distinct combination of the keys once."""
        numbers = np.empty(len(keys[0]), np.int32)
        for rows in group_positions(*map(narrowed, keys)):
            numbers[rows] = self.lane(describe(*(key[rows[0]].item() for key in keys)))
        return numbers

    def add(
        self,
        *,
        lane: Array | int,
        start: Array,
        end: Array,
        name: TextColumn | str,
        category: TextColumn | str = "",
        kind: Array | int = Kind.OTHER,
        direction: Array | int = Direction.UNKNOWN,
        size: Array | int = NONE,
        correlation: Array | int = NONE,
        arguments: Mapping[str, Column] | None = None,
        stored_arguments: Array | None = None,
    ) -> Array:
        """Add a batch of slices and return their ids. Times are on the file's clock, or NONE."""
        count = len(start)
        if not count:
            return np.arange(0)
        self._reading.progress(0)  # this is where a user can cancel
        is_timed = start != NONE
        if lengthless := int(np.sum(is_timed & (end < start))):
            self._reading.log.warn("no-duration", lengthless)
        if untimed := count - int(is_timed.sum()):
            self._reading.log.warn("no-time", untimed)
        if stored_arguments is None:
            stored_arguments = self.store_arguments(arguments or {}, count)
        numbers = {
            "track": (lane, np.int32),
            "start": (np.where(is_timed, start, MISSING), np.int64),
            "duration": (np.where(is_timed, end - start, 0).clip(min=0), np.int64),
            "kind": (kind, np.int8),
            "direction": (direction, np.int8),
            "size": (size, np.int64),
            "correlation": (correlation, np.int64),
            "arguments": (stored_arguments, np.int32),
        }
        for column, (values, dtype) in numbers.items():
            self._numbers.setdefault(column, []).append(np.full(count, values, dtype))
        for column, texts in (("name", name), ("category", category)):
            if isinstance(texts, str):
                texts = TextColumn(np.zeros(count, np.int8), pa.array([texts]))
            self._texts[column].append(texts.to_arrow())
        self.count += count
        return np.arange(self.count - count, self.count)

    def add_instants(
        self, lane: Array, time: Array, name: TextColumn, category: TextColumn
    ) -> None:
        """Add a batch of instants. Times are on the file's clock."""
        if not len(time):
            return
        columns = {"name": name.to_arrow(), "category": category.to_arrow()}
        columns["arguments"] = self.store_arguments({}, len(time))
        self._instants.append(pa.table({"track": lane, "time_ns": time} | columns))
        self.start_by(time)

    def start_by(self, times: Array) -> None:
        """Keep the origin at or before these times, which belong to rows other than slices."""
        self._other_starts += np.sort(times)[:1].tolist()

    def store_arguments(self, arguments: Mapping[str, Column], count: int) -> Array:
        """Write a batch of arguments, as for instants, and return their rows."""
        return self.store_objects(json_objects(arguments, count))

    def store_objects(self, objects: pa.Array) -> Array:
        """Write arguments that are JSON objects already, and return their rows."""
        return self._reading.store.append(objects)

    def trace(self, path: Path, producer: str, clock_zero_ns: int = 0) -> Trace:
        """Return all slices as a trace whose origin is the first start, and empty this object.

        Subtract `trace.metadata.origin_ns - clock_zero_ns` from the times of rows added later.
        """
        columns = {name: np.concatenate(self._numbers.pop(name)) for name in list(self._numbers)}
        start = columns.get("start", np.arange(0))
        is_timed = start != MISSING
        if not is_timed.any():
            raise StreamscopeError(f"{path} holds no device work, calls or ranges to show.")
        origin = min([int(start[is_timed].min()), *self._other_starts])
        start[is_timed] -= origin
        name, category = (
            TextColumn.of(pa.chunked_array(self._texts.pop(column)).unify_dictionaries())
            for column in ("name", "category")
        )
        metadata = Metadata(path.name, producer, origin_ns=origin + clock_zero_ns)
        trace = Trace(metadata, self._reading.store, NoticeLog(), path, self._lanes, {})
        trace.set_slices(name=name, category=category, **columns)
        trace.lane, trace.position = trace.track.copy(), np.arange(self.count, dtype=np.int32)
        for rows in self._instants:
            trace.add("instants", with_columns(rows, time_ns=to_numpy(rows["time_ns"]) - origin))
        return trace
