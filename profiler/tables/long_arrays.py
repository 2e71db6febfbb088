"""Makes the arrays that grow with a profile's events: in memory, or for a large job in files.

`profile.arrays` is one of the two classes here, and so is `arrays_like(values)` for code that has
no profile. `Arrays` is plain NumPy, and says what each method means. `ArraysInFiles` gives the
same values, and holds only a batch of rows in memory.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from streamscope.profiler.tables.mapped_arrays import Array, is_mapped, mapped_zeros
from streamscope.profiler.tables.mapped_arrow import mapped_arrow, mapped_table

T = TypeVar("T")
BATCH = 2**14  # rows
LEAST_KEPT = 256  # bytes; the Python objects of a smaller array take more than its values


class Arrays:
    def zeros(self, count: int, dtype: DTypeLike = np.int64) -> Array:
        return np.zeros(count, dtype)

    def full(self, count: int, value: float, dtype: DTypeLike = np.int64) -> Array:
        values = self.zeros(count, dtype)
        values.fill(value)
        return values

    def concatenate(self, parts: Iterable[Array]) -> Array:
        """Join arrays, which may be made one at a time. There must be a first."""
        return np.concatenate(list(parts))

    def batches(self, count: int) -> Iterator[slice]:
        """Divide rows into batches. There is at least one."""
        yield slice(0, count)

    def in_batches(self, count: int, compute: Callable[[slice], Array]) -> Array:
        """Join what a function gives for each batch of rows, which is at most a value a row."""
        return compute(slice(0, count))

    def lexsort(self, keys: Sequence[Array]) -> Array:
        """Return the stable order by the last key, then by the one before it, and so on."""
        return np.lexsort(keys)

    def keep(self, value: T) -> T:
        """Return a result in the form in which to hold it for long."""
        return value

    def map(self, function: Callable[..., Array], *columns: Array) -> Array:
        """Apply a function that treats each row of the columns by itself. It may leave rows out."""
        return self.in_batches(
            len(columns[0]), lambda rows: function(*(values[rows] for values in columns))
        )

    def arange(self, count: int) -> Array:
        return self.in_batches(count, lambda rows: np.arange(rows.start, rows.stop))

    def positions(self, test: Callable[..., Array], *columns: Array) -> Array:
        """Return the positions of the rows that pass a test."""

        def passing(rows: slice) -> Array:
            positions = np.flatnonzero(test(*(values[rows] for values in columns)))
            positions += rows.start
            return positions

        return self.in_batches(len(columns[0]), passing)

    def flatnonzero(self, flags: Array) -> Array:
        return self.positions(lambda some: some, flags)

    def filter(self, test: Callable[[Array], Array], values: Array) -> Array:
        """Return the values that pass a test."""
        return self.map(lambda some: some[test(some)], values)

    def take(self, values: Array, at: Array) -> Array:
        return self.map(values.__getitem__, at)

    def mask(self, count: int, positions: Array) -> Array:
        """Return which of so many rows are at these positions."""
        is_chosen = self.zeros(count, bool)
        for rows in self.batches(len(positions)):
            is_chosen[positions[rows]] = True
        return is_chosen

    def sum(self, function: Callable[..., Array], *columns: Array) -> int:
        """Add up the whole numbers that `map` would give."""
        batches = self.batches(len(columns[0]))
        return sum(int(function(*(values[rows] for values in columns)).sum()) for rows in batches)

    def reduce_at(self, reduce: np.ufunc, totals: Array, at: Array, values: Array) -> Array:
        """Combine each value with the total at its position, and return the totals."""
        for rows in self.batches(len(at)):
            reduce.at(totals, at[rows], values[rows].astype(totals.dtype, copy=False))
        return totals

    def counts(self, count: int, at: Array) -> Array:
        """Return how often each of so many positions occurs."""
        return self.reduce_at(np.add, self.zeros(count), at, np.broadcast_to(1, len(at)))

    def sort(self, values: Array) -> Array:
        ordered = self.copy(values)
        ordered.sort()
        return ordered

    def table(self, count: int, compute: Callable[[slice], pa.Table]) -> pa.Table:
        """Join the tables that a function gives for each batch of rows."""
        return pa.concat_tables([self.keep(compute(rows)) for rows in self.batches(count)])

    def copy(self, values: Array) -> Array:
        return self.concatenate([values])


class ArraysInFiles(Arrays):
    def zeros(self, count: int, dtype: DTypeLike = np.int64) -> Array:
        return mapped_zeros(count, dtype) if count > BATCH else np.zeros(count, dtype)

    def concatenate(self, parts: Iterable[Array]) -> Array:
        held = parts if isinstance(parts, Sequence) else [self.keep(part) for part in parts]
        count, dtype = sum(map(len, held)), np.result_type(*{part.dtype for part in held})
        return np.concatenate(held, out=self.zeros(count, dtype))

    def batches(self, count: int) -> Iterator[slice]:
        return (slice(at, min(at + BATCH, count)) for at in range(0, max(count, 1), BATCH))

    def in_batches(self, count: int, compute: Callable[[slice], Array]) -> Array:
        if count <= BATCH:
            return compute(slice(0, count))
        result, filled = None, 0
        for rows in self.batches(count):
            part = compute(rows)
            result = mapped_zeros(count, part.dtype) if result is None else result
            np.copyto(result[filled : filled + len(part)], part, casting="safe")
            filled += len(part)
        return cast(Array, result)[:filled]

    def lexsort(self, keys: Sequence[Array]) -> Array:
        if (count := len(keys[0])) <= BATCH:
            return np.lexsort(keys)
        # Only a sort in place needs no memory. So each row becomes a string of bytes that sorts
        # as its keys do, and ends in its position.
        width = len(keys) + 1
        records = mapped_zeros(count * width, ">u8").reshape(count, width)
        for rows in self.batches(count):
            for at, key in enumerate(reversed(keys)):
                records[rows, at] = _as_unsigned(key[rows])
            records[rows, -1] = np.arange(rows.start, rows.stop)
        records.view(f"S{8 * width}").ravel().sort()
        return self.map(lambda positions: positions.astype(np.int64), records[:, -1])

    def keep(self, value: T) -> T:
        """Move the arrays in a result to files, through any containers around them."""
        if isinstance(value, np.ndarray):
            return cast(T, _kept_array(value))
        if isinstance(value, pa.Array):
            return cast(T, mapped_arrow([value])[0])
        if isinstance(value, pa.Table) and value.num_rows >= LEAST_KEPT:
            return cast(T, mapped_table(value))
        if isinstance(value, dict) and type(value) is dict:
            kept = self.keep(items := list(value.values()))
            return value if kept is items else cast(T, dict(zip(value, kept, strict=True)))
        if isinstance(value, list | tuple):
            kept = [self.keep(item) for item in value]
            is_same = all(map(operator.is_, kept, value))
            return value if is_same else cast(T, getattr(value, "_make", type(value))(kept))
        # A profile, which has `arrays`, must stay the same object, since results are cached on it.
        if is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "arrays"):
            given = {field.name: getattr(value, field.name) for field in fields(value)}
            return value if (changed := self.keep(given)) is given else replace(value, **changed)
        return value


def arrays_for_rows(count: int) -> Arrays:
    """Return what makes the arrays for so many rows of a job: in files if they exceed a batch."""
    return ArraysInFiles() if count > BATCH else Arrays()


def arrays_like(*columns: Array) -> Arrays:
    """Return what makes the arrays that follow from these: in files if a long one of them is."""
    for values in columns:
        if len(values) > BATCH and is_mapped(values):
            return ArraysInFiles()
    return Arrays()


def _as_unsigned(numbers: Array) -> Array:
    """Return unsigned integers that are in the same order as these numbers."""
    if numbers.dtype.kind == "f":
        bits = (numbers.astype(np.float64) + 0.0).view(np.int64)  # adding turns -0.0 into 0.0
        numbers = np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)
    return numbers.astype(np.int64).view(np.uint64) ^ np.uint64(2**63)


def _kept_array(values: Array) -> Array:
    if values.nbytes < LEAST_KEPT or values.dtype.hasobject or _is_in_a_file(values):
        return values
    kept = mapped_zeros(values.size, values.dtype).reshape(values.shape)
    kept[...] = values
    return kept


def _is_in_a_file(values: Array) -> bool:
    """Return whether an array is mapped already, by us or as a view of the profile's columns."""
    owner: Any = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return not owner.buffers()[1].is_mutable if isinstance(owner, pa.Array) else is_mapped(values)
