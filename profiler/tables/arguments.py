"""Arguments stay JSON text on disk until someone asks for them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profiler.tables.columns import NONE, Array, runs, table
from profiler.tables.schemas import SCHEMAS

ABSENT = msgspec.Raw(b"")


class ArgumentStore:
    """Writes arguments into a folder as they arrive, and maps them back into memory."""

    def __init__(self, folder: Path) -> None:
        self.count = 0
        self.files: list[Path] = []
        self._folder = folder
        self._writer: pa.RecordBatchFileWriter | None = None

    def append(self, texts: pa.Array) -> Array:
        """Stores JSON objects and returns their rows."""
        if self._writer is None:
            self.files.append(self._folder / f"arguments.{len(self.files)}.arrow")
            self._writer = pa.ipc.new_file(str(self.files[-1]), SCHEMAS["arguments"])
        self._writer.write_batch(pa.record_batch([texts], schema=SCHEMAS["arguments"]))
        self.count += len(texts)
        return np.arange(self.count - len(texts), self.count, dtype=np.int32)

    def table(self) -> pa.Table:
        """Everything stored so far. A later `append` starts another file."""
        if self._writer is not None:
            self._writer.close()
            self._writer = None
        return mapped(self.files) if self.files else table("arguments")


def mapped(files: Iterable[Path]) -> pa.Table:
    return pa.concat_tables(pa.ipc.open_file(pa.memory_map(str(file))).read_all() for file in files)


def _by_batch(arguments: pa.Table, rows: Array) -> Iterator[pa.Array]:
    # Arrow's own `take` would first join all batches, which reads the whole file.
    batches = arguments["json"].chunks
    first = np.cumsum([0, *map(len, batches)])
    batch = np.searchsorted(first, rows, side="right") - 1
    edges = runs(batch)
    for low, high in pairwise(edges):
        if rows[low] == NONE:
            yield pa.repeat("{}", int(high - low))
        else:
            yield batches[batch[low]].take(rows[low:high] - first[batch[low]])


def _in_order(parts: list[pa.Array], order: Array) -> pa.Array:
    joined = pa.concat_arrays([pa.array([], pa.string()), *parts])
    return joined.take(np.argsort(order))


def texts(arguments: pa.Table, rows: Array) -> pa.Array:
    """The JSON text of some rows, each on one line."""
    order = np.argsort(rows, kind="stable")
    found = pc.ascii_trim_whitespace(_in_order(list(_by_batch(arguments, rows[order])), order))
    return pc.replace_substring_regex(found, r"[\r\n]\s*", "")


def decoded(arguments: pa.Table, rows: Array) -> Iterator[dict[str, Any]]:
    """The arguments of rows that ascend, a batch in memory at a time."""
    for part in _by_batch(arguments, rows):
        try:
            yield from _OBJECTS.decode(_as_list(part))
        except msgspec.ValidationError:  # an integer of thousands of digits
            yield from json.loads(
                _as_list(part), parse_int=lambda n: (int if len(n) < 99 else str)(n)
            )


# With a hook, a number beyond float's range becomes infinity instead of an error.
_OBJECTS = msgspec.json.Decoder(list[dict[str, Any]], float_hook=float)


def of_row(arguments: pa.Table, row: int | None) -> dict[str, Any]:
    return next(decoded(arguments, np.array([NONE if row is None else row])))


def pick(arguments: pa.Table, rows: Array, *keys: str) -> list[pa.Array]:
    """For each key, its value in each row as unquoted text; empty where it is absent."""
    fields = {f"field{at}": key for at, key in enumerate(keys)}
    shape = [(field, msgspec.Raw, ABSENT) for field in fields]
    picked = msgspec.defstruct("Picked", shape, rename=fields, gc=False)
    decoder = msgspec.json.Decoder(list[picked])  # type: ignore[valid-type]
    order = np.argsort(rows, kind="stable")
    found: dict[str, list[pa.Array]] = {field: [] for field in fields}
    for part in _by_batch(arguments, rows[order]):
        objects = decoder.decode(_as_list(part))
        for field, parts in found.items():
            parts.append(raw_column(objects, field))
    return [pc.ascii_trim(_in_order(parts, order), '"') for parts in found.values()]


def _as_list(objects: pa.Array) -> bytes:
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(objects)], objects), ",")
    return b"[%b]" % joined[0].as_buffer()


def raw_column(structs: Sequence[Any], field: str) -> pa.Array:
    """One undecoded field of many structs as a text column, with no Python string made."""
    values = list(map(attrgetter(field), structs))
    data = b"".join(values)
    offsets = np.zeros(len(values) + 1, np.int32)
    if data:
        np.cumsum(np.fromiter(map(len, values), np.int32, len(values)), out=offsets[1:])
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(data))
