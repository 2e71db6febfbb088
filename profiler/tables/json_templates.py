"""Finds values in many JSON objects, and parses only one object of each template to do so.

A profiler writes the same few thousand objects again and again, with other numbers in them. An
object's template is its text with the digits masked. Objects of one template are all valid or all
invalid, and each value lies at the same offset in all of them.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, to_numpy
from streamscope.profiler.tables.raw_fields import (
    ABSENT,
    binary_array,
    byte_ranges,
    text_and_edges,
)
from streamscope.profiler.tables.text_column import TextColumn

MIN_OBJECTS = 256  # fewer are quicker to parse one by one
MIN_REPEATS = 2  # objects for each template, on average
_LONGEST_TEMPLATE = 2**14  # bytes; this bounds the memory of the cache
_MASKED_AT_ONCE = 2**17  # bytes; all steps of the masking then work in the processor's cache
# Here digits matter: they spell a key, or tell whether an escape is half of a surrogate pair.
_ESCAPE_WITH_DIGITS = re.compile(rb'\\u(0[^"]*+"\s*+:|[dD])')


def find(objects: pa.Array) -> TextColumn | None:
    """Return the template of each object, or None if the objects are too few or too varied."""
    if len(objects) < MIN_OBJECTS:
        return None
    text, edges = text_and_edges(objects)
    if np.diff(edges).max() > _LONGEST_TEMPLATE:
        return None
    templates = binary_array(_masked(text), edges - edges[0]).dictionary_encode()
    if MIN_REPEATS * len(templates.dictionary) > len(objects):
        return None
    return TextColumn(to_numpy(templates), templates.dictionary)


def can_find(key: str) -> bool:
    """Return whether a template shows where a key is. It does not if it masks the key's digits."""
    return not any(map(str.isdigit, key))


def value_offsets(templates: pa.Array, keys: Sequence[str], suffix: bytes = b"") -> Array | None:
    """Return where the value of each key starts and ends in each template.

    The result has the shape (templates, keys, 2). An absent value is an empty range at the start.
    Each object must be followed by `suffix`, apart from white space. The result is None if an
    object is invalid, or if a key has digits. Then the objects must all be parsed.
    """
    if not all(map(can_find, keys)):
        return None
    keys, as_bytes = tuple(keys), templates.view(pa.binary()).to_pylist()
    offsets = [_offsets(template, keys, suffix) for template in as_bytes]
    if not all(offsets):
        return None
    return np.frombuffer(b"".join(offsets), np.int32).reshape(len(offsets), len(keys), 2)


def templates_of_values(templates: TextColumn, offsets: Array, absent: str) -> TextColumn:
    """Return the templates of the values at these offsets. `absent` stands for an empty one."""
    values = values_at(templates.texts, offsets + text_and_edges(templates.texts)[1][:-1, None])
    distinct = TextColumn.of(pc.if_else(pc.equal(values, ""), absent, values))
    codes = distinct.codes.astype(np.min_scalar_type(len(distinct.texts)))
    return TextColumn(codes[templates.codes], distinct.texts)


def values_at(objects: pa.Array, ranges: Array) -> pa.Array:
    """Return the text in these ascending ranges of the objects' data."""
    return byte_ranges(objects.buffers()[2], *ranges.T).view(pa.string())


def _masked(text: Array) -> Array:
    """Return the text with each digit as 9. A leading zero stays, because JSON has rules for it."""
    masked = np.empty_like(text)
    masked[:1] = text[:1]
    for first in range(1, len(text), _MASKED_AT_ONCE):
        part = slice(first, first + _MASKED_AT_ONCE)
        to_nine = np.uint8(ord("9")) - text[first - 1 : part.stop]  # below 10 for a digit
        is_within_number = to_nine[:-1] <= ord("9") - ord(".")
        to_nine = to_nine[1:]
        to_nine *= (to_nine < is_within_number.view(np.uint8) + np.uint8(9)).view(np.uint8)
        np.add(text[part], to_nine, out=masked[part])
    return masked


@lru_cache(2**13)
def _offsets(template: bytes, keys: tuple[str, ...], suffix: bytes) -> bytes:
    """Return the start and end of each key's value as 32-bit integers; nothing if it is invalid."""
    text = template.rstrip(b" \t\r\n")
    if not text.endswith(suffix) or _ESCAPE_WITH_DIGITS.search(text):
        return b""
    text = text.removesuffix(suffix)
    try:
        values = msgspec.structs.astuple(picking_decoder(*keys).decode(text))
    except (msgspec.DecodeError, RecursionError):
        return b""
    # A raw value is a view into the text, so its address tells its offset.
    first = pa.py_buffer(text).address
    starts = [pa.py_buffer(value).address - first if len(value) else 0 for value in values]
    ranges = [(start, start + len(value)) for start, value in zip(starts, values, strict=True)]
    return np.array(ranges, np.int32).tobytes()


@lru_cache
def picking_decoder(*keys: str) -> msgspec.json.Decoder[Any]:
    """Return a decoder that keeps only these keys of each object, and leaves them undecoded."""
    names = {f"field{at}": key for at, key in enumerate(keys)}
    shape = [(name, msgspec.Raw, ABSENT) for name in names]
    picked = msgspec.defstruct("Picked", shape, rename=names, gc=False)
    return msgspec.json.Decoder(picked)
