"""Writes columns as JSON text, one object for each row, without a Python object per row."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, contiguous, nullable
from streamscope.profiler.tables.raw_fields import binary_array, text_and_edges
from streamscope.profiler.tables.text_column import TextColumn


@dataclass(frozen=True)
class Json:
    """Holds values that are JSON text already. A null is left out of its object."""

    texts: pa.Array


Column: TypeAlias = Json | TextColumn | Array | pa.Array | pa.ChunkedArray


def json_objects(
    columns: Mapping[str, Column], count: int, before: pa.Array | str = ""
) -> pa.Array:
    """Return `count` objects. Unknown values are left out: null, NONE, NaN and empty text.

    `before` gives each object's first members, as `json_members` writes them.
    """
    return opened_objects(*text_and_edges(_joined(before, *_pieces(columns, count), "}")))


def json_members(columns: Mapping[str, Column], count: int) -> pa.Array:
    """Return the members of each object, each with a comma in front."""
    return _joined(*_pieces(columns, count))


def _pieces(columns: Mapping[str, Column], count: int) -> list[pa.Array | str]:
    pieces: list[pa.Array | str] = [pa.repeat("", count)]
    for key, column in columns.items():
        label, values = f",{json.dumps(key)}:", _values(column)
        if not values.null_count:
            pieces += (label, values)
        elif values.null_count < count:
            pieces.append(_joined(label, values).fill_null(""))
    return pieces


def opened_objects(text: Array, edges: Array) -> pa.Array:
    """Return objects whose text has only the members, each after a comma, and the last brace.

    This changes `text`, which saves copying it.
    """
    text[edges[:-1]] = ord("{")  # in place of the first member's comma
    objects, is_empty = binary_array(text, edges).view(pa.string()), np.diff(edges) == 1
    return pc.if_else(is_empty, "{}", objects) if is_empty.any() else objects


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


def take_rows(columns: Mapping[str, Column], rows: Array) -> dict[str, Column]:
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
