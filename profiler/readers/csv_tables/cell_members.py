"""Writes the values of a column as members of JSON objects, such as `,"Block Dim":"32"`.

Each member has a comma in front. A row whose value is missing or zero gets an empty text.
"""

from functools import cache, lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, prefixed
from streamscope.profiler.tables.raw_fields import text_and_edges
from streamscope.profiler.tables.text_column import TextColumn

_PAST_END = 2**31


def string_members(key: str, cells: TextColumn) -> TextColumn:
    """Return each row's member with this quoted key."""
    texts = pc.ascii_trim(cells.texts, '"')
    text, edges = text_and_edges(texts)
    if np.any((text < ord(" ")) | (text == ord('"')) | (text == ord("\\"))):
        escaped = [msgspec.json.encode(cell)[1:-1] for cell in texts.to_pylist()]
        texts = pa.array(escaped, pa.string())
    members = pc.binary_replace_slice(prefixed(f',{key}:"', texts), _PAST_END, _PAST_END, '"')
    if (is_empty := edges[1:] == edges[:-1]).any():
        members = pc.if_else(is_empty, "", members)
    return TextColumn(cells.codes, members)


def number_members(key: str, values: Array) -> list[TextColumn]:
    """Return each row's member with this quoted key, in pieces that follow one another.

    Most measurements are below 1,000 and have three decimals. Their whole parts and their
    fractions are taken from short lists, which is many times quicker than writing each number.
    """
    is_given = np.abs(values) > 0
    if not is_given.any():
        return []
    # Masks are applied by multiplying, since choosing by a random mask takes five times as long.
    thousandths = np.fmax(np.rint(values * 1000), 0)
    is_exact = (thousandths / 1000 == values) & is_given
    if np.array_equal(is_exact & (values <= 1), is_given):  # ratios need only one piece
        return [TextColumn(thousandths.astype(np.int32), _ratios(key))]
    is_exact &= values < 1e12
    exact = (np.fmin(thousandths, 1e15) * is_exact).astype(np.int64)
    whole = exact // 1000
    fraction = (exact - 1000 * whole + 1).astype(np.int32) * is_exact
    codes, texts = (whole + is_exact).astype(np.int32), _whole_parts(key)
    large, inexact = np.flatnonzero(whole >= 1000), np.flatnonzero(is_given & ~is_exact)
    if len(large) or len(inexact):
        others = [pa.array(whole[large]).cast(pa.string()), _written(values[inexact])]
        codes[np.append(large, inexact)] = len(texts) + np.arange(len(large) + len(inexact))
        texts = pa.concat_arrays([texts, *(prefixed(f",{key}:", some) for some in others)])
    return [TextColumn(codes, texts), TextColumn(fraction, _fractions())]


def _written(numbers: Array) -> pa.Array:
    listed = pa.array([msgspec.json.encode(numbers.tolist())[1:-1]], pa.string())
    return pc.split_pattern(listed, ",").flatten()[: len(numbers)]


@lru_cache(64)
def _ratios(key: str) -> pa.Array:
    below_one = prefixed(f",{key}:0", _fractions()[2:])
    return pa.concat_arrays([pa.array([""]), below_one, pa.array([f",{key}:1.0"])])


@lru_cache(64)
def _whole_parts(key: str) -> pa.Array:
    wholes = pa.array(np.arange(1000)).cast(pa.string())
    return pa.concat_arrays([pa.array([""]), prefixed(f",{key}:", wholes)])


@cache
def _fractions() -> pa.Array:
    return pa.array(["", *(str(thousandths / 1000)[1:] for thousandths in range(1000))])
