"""Rows that arrive one at a time, kept as Arrow batches."""

import pyarrow as pa

BATCH = 32_768


class Rows:
    def __init__(self, **columns: pa.DataType) -> None:
        self.count = 0
        self._schema = pa.schema(columns)
        self._batches: list[pa.RecordBatch] = []
        self._waiting: list[tuple[object, ...]] = []

    def add(self, *row: object) -> int:
        """Returns the row's number."""
        self._waiting.append(row)
        self.count += 1
        if len(self._waiting) >= BATCH:
            self._pack()
        return self.count - 1

    def _pack(self) -> None:
        batch = pa.record_batch(list(zip(*self._waiting, strict=True)), schema=self._schema)
        # In one step, so that an interrupt neither loses nor repeats a row.
        self._batches, self._waiting = [*self._batches, batch], []

    def take(self) -> pa.Table:
        """All rows; this object forgets them."""
        if self._waiting:
            self._pack()
        batches, self._batches = self._batches, []
        return pa.Table.from_batches(batches, self._schema).combine_chunks()
