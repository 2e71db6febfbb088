"""Writes the values of a column as members of JSON objects, such as `,"Block Dim":"32"`.

Each member has a comma in front. A row whose value is missing or zero gets an empty text.
"""

from functools import cache, lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array
from streamscope.profiler.tables.raw_fields import text_and_edges
from streamscope.profiler.tables.text_column import TextColumn

_EMPTY = 1000  # the code of the empty text, which follows a list of a thousand pieces


def string_members(key: str, cells: TextColumn) -> TextColumn:
    """Return each row's member with this quoted key."""
    texts = pc.ascii_trim(cells.texts, '"')
    text, _ = text_and_edges(texts)
    if np.any((text < ord(" ")) | (text == ord('"')) | (text == ord("\\"))):
        escaped = [msgspec.json.encode(cell)[1:-1] for cell in texts.to_pylist()]
        texts = pa.array(escaped, pa.string())
    members = pc.binary_join_element_wise(f',{key}:"', texts, '"', "")
    return TextColumn(cells.codes, pc.if_else(pc.equal(texts, ""), "", members))


def number_members(key: str, values: Array) -> list[TextColumn]:
    """Return each row's member with this quoted key, in pieces that follow one another.

    Most measurements are below 1,000 and have three decimals. Their whole parts and their
    fractions are taken from short lists, which is many times quicker than writing each number.
    """
    is_given = np.abs(values) > 0
    if not is_given.any():
        return []
    thousandths = np.rint(values * 1000)
    is_exact = (thousandths / 1000 == values) & (values > 0) & (values < 1e12)
    if np.array_equal(is_exact & (values <= 1), is_given):  # ratios need only one piece
        return [TextColumn(np.fmax(thousandths, 0).astype(np.int32), _ratios(key))]
    exact = np.where(is_exact, thousandths, 0).astype(np.int64)
    whole = exact // 1000
    fraction = np.where(is_exact, exact - 1000 * whole, _EMPTY)
    large, inexact = np.flatnonzero(whole >= 1000), np.flatnonzero(is_given & ~is_exact)
    others = pa.concat_arrays([pa.array(whole[large]).cast(pa.string()), _written(values[inexact])])
    whole[~is_given] = _EMPTY
    whole[np.append(large, inexact)] = _EMPTY + 1 + np.arange(len(others))
    texts = [_whole_parts(key), pc.binary_join_element_wise(f",{key}:", others, "")]
    return [TextColumn(whole, pa.concat_arrays(texts)), TextColumn(fraction, _fractions())]


def _written(numbers: Array) -> pa.Array:
    listed = pa.array([msgspec.json.encode(numbers.tolist())[1:-1]], pa.string())
    return pc.split_pattern(listed, ",").flatten()[: len(numbers)]


@lru_cache(64)
def _ratios(key: str) -> pa.Array:
    below_one = pc.binary_join_element_wise(f",{key}:0", _fractions()[1:_EMPTY], "")
    return pa.concat_arrays([pa.array([""]), below_one, pa.array([f",{key}:1.0"])])


@lru_cache(64)
def _whole_parts(key: str) -> pa.Array:
    wholes = pa.array(np.arange(1000)).cast(pa.string())
    return pa.concat_arrays([pc.binary_join_element_wise(f",{key}:", wholes, ""), pa.array([""])])


@cache
def _fractions() -> pa.Array:
    return pa.array([*(str(thousandths / 1000)[1:] for thousandths in range(1000)), ""])
