"""Moves the memory of Arrow arrays to temporary files."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from streamscope.profiler.tables.mapped_arrays import ALIGNMENT, mapped_zeros

_LEAST_MOVED = 256  # bytes


def mapped_table(table: pa.Table) -> pa.Table:
    chunks = iter(mapped_arrow([chunk for column in table.columns for chunk in column.chunks]))
    columns = [pa.chunked_array(islice(chunks, old.num_chunks), old.type) for old in table.columns]
    return pa.Table.from_arrays(columns, schema=table.schema)


def movable(table: pa.Table) -> pa.Table:
    """Return a copy of a table from a worker, whose buffers would pass for those of a file."""
    batches = [batch.copy_to(pa.default_cpu_memory_manager()) for batch in table.to_batches()]
    return pa.Table.from_batches(batches, table.schema)


def mapped_arrow(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """Return equal arrays in a file. They share one piece of it, since each piece costs memory.

    A buffer that cannot be changed is taken to be in a file already.
    """
    buffers = {
        (buffer.address, buffer.size): buffer
        for array in arrays
        for buffer in _own_buffers(array)
        if buffer and buffer.is_mutable and buffer.size >= _LEAST_MOVED
    }
    if not buffers:
        return list(arrays)
    starts = np.cumsum([0, *(size + -size % ALIGNMENT for _, size in buffers)]).tolist()
    piece = mapped_zeros(starts[-1], np.uint8)
    whole, moved = pa.py_buffer(piece.data.toreadonly()), {}
    for (key, buffer), start in zip(buffers.items(), starts, strict=False):
        piece[start : start + buffer.size] = np.frombuffer(buffer, np.uint8)
        moved[key] = whole.slice(start, buffer.size)
    return [_with_buffers(array, moved) for array in arrays]


def _own_buffers(array: pa.Array) -> Iterator[pa.Buffer | None]:
    if not array.type.num_fields:
        yield from array.buffers()
    # A longer dictionary is shared with other arrays, each of which would get a copy.
    if pa.types.is_dictionary(array.type) and len(array.dictionary) <= len(array):
        yield from array.dictionary.buffers()


def _with_buffers(array: pa.Array, moved: dict[tuple[int, int], pa.Buffer]) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        codes, texts = (_with_buffers(part, moved) for part in (array.indices, array.dictionary))
        return pa.DictionaryArray.from_arrays(codes, texts, safe=False)
    if array.type.num_fields:
        return array
    buffers = [old and moved.get((old.address, old.size), old) for old in array.buffers()]
    return pa.Array.from_buffers(array.type, len(array), buffers, offset=array.offset)
