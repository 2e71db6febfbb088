"""Joins and reads tables that span the ranks of a job, with their long columns in files."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamscope.profiler.tables.columns import Array, concat_tables, contiguous, to_numpy
from streamscope.profiler.tables.long_arrays import Arrays, ArraysInFiles


def concatenate(arrays: Arrays, parts: Sequence[pa.Table]) -> pa.Table:
    """Return what `concat_tables` does, for columns of numbers, flags and dictionaries."""
    if not isinstance(arrays, ArraysInFiles):
        return concat_tables(parts)
    table = pa.concat_tables(parts)
    return pa.table([_joined(arrays, column) for column in table.columns], schema=table.schema)


def _joined(arrays: Arrays, column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_boolean(column.type):  # bits take little memory
        return contiguous(column)
    if not pa.types.is_dictionary(column.type):
        values = arrays.concatenate(to_numpy(chunk, 0) for chunk in column.chunks)
        return _with_nulls_of(column, values)
    dictionaries = pa.chunked_array([chunk.dictionary for chunk in column.chunks])
    texts = contiguous(dictionaries.dictionary_encode())
    firsts = np.cumsum([0, *(len(chunk.dictionary) for chunk in column.chunks)])
    codes = arrays.concatenate(
        to_numpy(texts.indices[first:].take(chunk.indices), 0)
        for chunk, first in zip(column.chunks, firsts, strict=False)
    )
    indices = _with_nulls_of(column, codes)
    return pa.DictionaryArray.from_arrays(indices, texts.dictionary, safe=False)


def _with_nulls_of(column: pa.ChunkedArray, values: Array) -> pa.Array:
    is_valid = pa.concat_arrays([chunk.is_valid() for chunk in column.chunks]).buffers()[1]
    buffers = [is_valid, pa.py_buffer(values.data.toreadonly())]  # so that `keep` leaves it there
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def long_column(arrays: Arrays, values: pa.ChunkedArray) -> Array:
    """Return what `to_numpy` does. Where that has to copy the values, `arrays` makes the copy."""
    if values.null_count or values.type == pa.bool_():
        return arrays.in_batches(len(values), lambda rows: to_numpy(values[rows]))
    return to_numpy(values)
