"""Writes columns as JSON text, one object for each row, without a Python object per row."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, contiguous, nullable, prefixed, to_numpy
from streamscope.profiler.tables.object_pieces import FEW_TEXTS, ObjectPieces
from streamscope.profiler.tables.text_column import TextColumn


@dataclass(frozen=True)
class Json:
    """Holds values that are JSON text already. A null is left out of its object."""

    texts: pa.Array


Column: TypeAlias = Json | TextColumn | Array | pa.Array | pa.ChunkedArray


def json_objects(
    columns: Mapping[str, Column], count: int, before: TextColumn | None = None
) -> pa.Array:
    """Return `count` objects. Unknown values are left out: null, NONE, NaN and empty text.

    `before` gives each object's first members, as `json_members` writes them.
    """
    return ObjectPieces([*filter(None, [before]), *_pieces(columns)], count).objects()


def json_members(columns: Mapping[str, Column], count: int) -> pa.Array:
    """Return the members of each object, each with a comma in front."""
    return _joined(pa.repeat("", count), *(piece.to_texts() for piece in _pieces(columns)))


def _pieces(columns: Mapping[str, Column]) -> Iterator[TextColumn]:
    for key, column in columns.items():
        label = f",{json.dumps(key)}:"
        if coded := _coded(column):
            yield TextColumn(coded[0], prefixed(label, coded[1]).fill_null(""))
        elif (values := _values(column)).null_count < len(values):
            yield TextColumn(to_numpy(values.is_valid()).view(np.int8), pa.array(["", label]))
            texts = values.fill_null("") if values.null_count else values
            yield TextColumn(np.arange(len(values), dtype=np.int32), texts)


def _coded(column: Column) -> tuple[Array, pa.Array] | None:
    """Return a code for each row and the JSON text of each code, if that is known cheaply."""
    if isinstance(column, TextColumn):
        used = column.compact()
        return used.codes, _quoted(used.texts)
    if isinstance(column, np.ndarray) and column.dtype.kind == "i" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low < FEW_TEXTS:
            return column.astype(np.int64) - low, _values(low + np.arange(high - low + 1))
    return None


def merged_objects(first: pa.Array, second: pa.Array) -> pa.Array:
    """Return objects with the members of both, which must have no key in common."""
    is_either_empty = pc.or_(pc.equal(first, "{}"), pc.equal(second, "{}"))
    head = pc.binary_replace_slice(first, -1, 2**31, "")
    return _joined(
        head, pc.if_else(is_either_empty, "", ","), pc.binary_replace_slice(second, 0, 1, "")
    )


def json_lists(*columns: Column) -> Json:
    """Return a list for each row, such as a grid's three sizes; unknown if any item is."""
    return Json(_joined("[", pc.binary_join_element_wise(*map(_values, columns), ","), "]"))


def split_column(column: Column, keys: Collection[str]) -> dict[str, Column]:
    """Return a column as one equal part for each key. That is quicker than converting each part."""
    values = _values(column)
    count = len(values) // len(keys)
    return {key: Json(values.slice(at * count, count)) for at, key in enumerate(keys)}


def rows_of_columns(columns: Mapping[str, Column], rows: Array) -> dict[str, Column]:
    """Return these rows of each column."""
    return {key: Json(_values(column).take(rows)) for key, column in columns.items()}


def _joined(*texts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*texts, "")


def _values(column: Column) -> pa.Array:
    """Return each value as JSON text, or null where it is unknown."""
    if isinstance(column, Json):
        return column.texts
    if isinstance(column, TextColumn):
        return _quoted(column.to_arrow())
    values = nullable(column) if isinstance(column, np.ndarray) else contiguous(column)
    if pa.types.is_integer(values.type):
        if not isinstance(column, np.ndarray):
            values = pc.if_else(pc.equal(values, -1), None, values)
    elif pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    elif not pa.types.is_boolean(values.type):
        return _quoted(values.cast(pa.string()))
    return values.cast(pa.string())


def _quoted(texts: pa.Array) -> pa.Array:
    """Return texts as JSON strings. Each distinct text is escaped once."""
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary
    escaped = pc.replace_substring(pc.replace_substring(distinct, "\\", "\\\\"), '"', '\\"')
    if pc.any(pc.match_substring_regex(escaped, r"[\x00-\x1f]")).as_py():
        for code in range(32):
            escaped = pc.replace_substring(escaped, chr(code), f"\\u{code:04x}")
    quoted = pc.if_else(pc.equal(distinct, ""), None, _joined('"', escaped, '"'))
    return quoted.take(encoded.indices)
