"""Converts between Arrow columns and NumPy arrays, and groups and looks up their values.

In Arrow, unknown is null. In NumPy, an unknown index, size or id is `NONE`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamscope.profiler.tables.long_arrays import ArraysInFiles, arrays_like
from streamscope.profiler.tables.schemas import SCHEMAS

Array = NDArray[Any]
NONE = -1
MISSING = np.iinfo(np.int64).min  # an unknown time, since -1 can be a real one


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one array. It is copied only if it has several chunks."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(column: pa.Array | pa.ChunkedArray, missing: float = NONE) -> Array:
    """Return a column's values, or a text column's codes. Without nulls this copies nothing."""
    array = contiguous(column)
    if pa.types.is_dictionary(array.type):
        array = array.indices
    if array.null_count:
        array = array.fill_null(False if pa.types.is_boolean(array.type) else missing)
    return array.to_numpy(zero_copy_only=False)


def nullable(values: Array) -> pa.Array:
    """Return an Arrow array in which NONE has become null."""
    return _with_nulls(values, values != NONE)


def nullable_floats(values: Array) -> pa.Array:
    """Return an Arrow array in which NaN has become null."""
    return _with_nulls(values, values == values)


def _with_nulls(values: Array, is_valid: Array) -> pa.Array:
    """Return values with nulls. For numbers, `pa.array` takes five to twenty times as long."""
    if values.dtype.kind not in "iuf":  # Arrow does not store these as NumPy does
        return pa.array(values, mask=~is_valid)
    valid = None if is_valid.all() else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def prefixed(prefix: str, texts: pa.Array) -> pa.Array:
    """Return the texts with a prefix. This takes a quarter of the time that joining them does."""
    return pc.binary_replace_slice(texts, 0, 0, prefix)


def dictionary_array(codes: Array, texts: Sequence[str] | pa.Array) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(nullable(codes), pa.array(texts, pa.string()))


def parse_integers(texts: pa.Array) -> Array:
    """Return texts as whole numbers, with NONE for a text that is negative or no such number."""
    if pc.any(pc.match_substring(texts, ".")).as_py():
        texts = pc.replace_substring_regex(texts, r"\.0*$", "")
    valid = pc.and_(pc.ascii_is_decimal(texts), pc.less(pc.binary_length(texts), 19))
    return to_numpy(pc.if_else(valid, texts, None).cast(pa.int64()))


def make_table(name: str, columns: Mapping[str, Any] | pa.Table | None = None) -> pa.Table:
    """Return the table called `name`, with nulls in the columns that are not given."""
    given = columns if isinstance(columns, pa.Table) else pa.table(dict(columns or {}))
    schema = SCHEMAS[name]
    arrays = [
        given[field.name].cast(field.type)
        if field.name in given.column_names
        else pa.nulls(given.num_rows, field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def with_columns(rows: pa.Table, **columns: Any) -> pa.Table:
    """Return the table with these columns replaced, each cast to the type that it had."""
    for name, values in columns.items():
        field = rows.schema.field(name)
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
        rows = rows.set_column(rows.schema.get_field_index(name), field, array.cast(field.type))
    return rows


def concat_tables(parts: Sequence[pa.Table]) -> pa.Table:
    """Return the rows of several tables as one, with one dictionary for each text column."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    return pa.concat_tables(parts).unify_dictionaries().combine_chunks()


def run_edges(*keys: Array) -> Array:
    """Return where each run of equal keys begins, and then where the last run ends."""
    arrays = arrays_like(*keys)
    edge = arrays.zeros(len(keys[0]) + 1, bool)
    edge[[0, -1]] = True
    for key in keys:
        edge[1:-1] |= arrays.map(np.not_equal, key[1:], key[:-1])
    return arrays.flatnonzero(edge)


def distinct(values: Array) -> Array:
    """Return what `np.unique` does. That hashes, which is far slower for many distinct integers."""
    ordered = arrays_like(values).sort(values)
    return arrays_like(values).take(ordered, run_edges(ordered)[:-1])


def distinct_rows(*keys: Array) -> tuple[Array, Array]:
    """Return a row for each distinct combination of the keys, and which of them each row has."""
    table = np.array(keys).T.copy()
    width = pa.binary(table.itemsize * len(keys))
    packed = pa.Array.from_buffers(width, len(table), [None, pa.py_buffer(table)])
    codes = to_numpy(packed.dictionary_encode())
    examples = np.empty(codes.max(initial=NONE) + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    return examples, codes


def is_among(ids: Array, others: Array) -> Array:
    """Return what `np.isin` does for slice ids or nodes, in a time that grows linearly."""
    arrays = arrays_like(ids, others)
    if not isinstance(arrays, ArraysInFiles) or not len(others):
        return np.isin(ids, others, kind="table")
    # The last entry stands for NONE, and the one before it for all that lie beyond the others.
    beyond = int(others.max()) + 1
    is_other = arrays.mask(beyond + 2, others)
    return arrays.map(lambda some: is_other[some.clip(max=beyond)], ids)


def narrowed(numbers: Array) -> Array:
    """Return whole numbers in 16 bits if they fit. NumPy sorts those several times as fast."""
    fits = numbers.min(initial=0) >= -(2**15) and numbers.max(initial=0) < 2**15
    return numbers.astype(np.int16) if fits else numbers


def group_positions(*keys: Array) -> list[Array]:
    """Return the positions that share each combination of keys, in the order of the keys."""
    arrays = arrays_like(*keys)
    order = arrays.lexsort(keys[::-1])
    edges = run_edges(*(arrays.take(key, order) for key in keys))
    return np.split(order, edges[1:-1]) if len(order) else []


def positions_by_key(keys: Array) -> dict[int, Array]:
    """Return the ascending positions that have each key."""
    return {int(keys[positions[0]]): positions for positions in group_positions(keys)}


def positions_with(by_key: dict[int, Array], keys: Iterable[int]) -> Array:
    """Return the ascending positions that have any of these keys, from `positions_by_key`."""
    parts = [by_key[key] for key in set(keys) if key in by_key]
    return np.sort(np.concatenate([np.arange(0), *parts]))


def inverse_permutation(order: Array) -> Array:
    """Return the new position of each old position, after sorting by `order`."""
    arrays = arrays_like(order)
    places = arrays.zeros(len(order), np.int32)
    for rows in arrays.batches(len(order)):
        places[order[rows]] = np.arange(rows.start, rows.stop, dtype=np.int32)
    return places


def look_up(wanted: Array, keys: Array, values: Array) -> Array:
    """Return, for each wanted key, the first value that has this key, or NONE."""
    if not len(keys):
        return np.full(len(wanted), NONE)
    order = np.argsort(keys, kind="stable")
    at = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where((keys[at] == wanted) & (wanted != NONE), values[at], NONE)


def take_known(pointers: Array, at: Array) -> Array:
    """Return `pointers[at]`, with NONE where `at` is NONE."""

    def known(some: Array) -> Array:
        if (is_unknown := some == NONE).all():  # there may be no pointer for NONE to index
            return np.full(len(some), NONE, pointers.dtype)
        values = pointers[some]
        values[is_unknown] = NONE
        return values

    return arrays_like(at).map(known, at)
