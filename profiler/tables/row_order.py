"""Sorts and takes the rows of a table that is held in batches, without joining the batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, inverse_permutation, to_numpy
from streamscope.profiler.tables.long_arrays import Arrays


def split_rows(rows: Array, sizes: Sequence[int]) -> Iterator[tuple[int, Array]]:
    """Yield each part that has some of these ascending rows: its number, and its own rows."""
    edges = np.cumsum([0, *sizes])
    cuts = np.searchsorted(rows, edges)
    if cuts[-1] < len(rows):
        raise IndexError(f"There is no row {rows[-1]}.")
    for at in np.flatnonzero(np.diff(cuts)).tolist():
        yield at, rows[cuts[at] : cuts[at + 1]] - edges[at]


def take_rows(table: pa.Table, rows: Array) -> pa.Table:
    """Return what `table.take` does, which would first copy all batches into one."""
    order, batches = np.argsort(rows), table.to_batches()
    parts = [batches[at].take(own) for at, own in split_rows(rows[order], list(map(len, batches)))]
    return pa.Table.from_batches(parts, table.schema).take(inverse_permutation(order))


def sorted_rows(arrays: Arrays, values: pa.ChunkedArray, rows: Array, descending: bool) -> Array:
    """Return the rows in the order of their values. Ties keep their order, and nulls come last."""
    texts = values.unique().sort() if pa.types.is_string(values.type) else None

    def key(batch: slice) -> Array:
        numbers = to_numpy(values[batch] if texts is None else pc.index_in(values[batch], texts), 0)
        if numbers.dtype.kind == "f":
            return np.nan_to_num(-numbers if descending else numbers, posinf=np.inf, neginf=-np.inf)
        return ~numbers if descending else numbers

    def group(batch: slice) -> Array:
        """Return 0 for a value, 1 for NaN and 2 for null."""
        is_unknown = to_numpy(values[batch].is_null(nan_is_null=True))
        return is_unknown.astype(np.int8) + to_numpy(values[batch].is_null())

    keys = [arrays.take(arrays.in_batches(len(values), of), rows) for of in (key, group)]
    return arrays.take(rows, arrays.lexsort(keys))
