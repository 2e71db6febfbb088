"""Puts many JSON objects together from pieces of text, most of which repeat.

The text of each distinct piece, such as `,"Block Dim":"32"`, is made once. An object is then a
list of pieces, and Arrow copies them for many rows in one call. That takes a third of the time
that joining whole columns does.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, distinct_rows
from streamscope.profiler.tables.raw_fields import binary_array, text_and_edges
from streamscope.profiler.tables.text_column import TextColumn

FEW_TEXTS = 1000  # their codes must fit in 16 bits


class ObjectPieces:
    """Holds the pieces of `count` objects. Together they spell each member after a comma."""

    def __init__(self, pieces: Sequence[TextColumn], count: int) -> None:
        closing = TextColumn(np.zeros(count, np.int32), pa.array(["}"]))
        columns = list(_joined_where_few([*pieces, closing]))
        self._texts = pa.concat_arrays([column.texts for column in columns])
        self._codes, first = np.empty((len(columns), count), np.int32), np.int32(0)
        for column, codes in zip(columns, self._codes, strict=True):
            np.add(column.codes, first, out=codes)
            first += len(column.texts)

    def objects(self, rows: Array | slice = slice(None)) -> pa.Array:
        """Return the object of each of these rows."""
        pieces = self._codes[:, rows].T.ravel()
        text, edges = text_and_edges(pc.take(self._texts, pieces, boundscheck=False))
        edges = edges[:: len(self._codes)].copy()
        text[edges[:-1]] = ord("{")  # in place of the first member's comma
        objects, is_empty = binary_array(text, edges).view(pa.string()), np.diff(edges) == 1
        return pc.if_else(is_empty, "{}", objects) if is_empty.any() else objects


def _joined_where_few(columns: Sequence[TextColumn]) -> Iterator[TextColumn]:
    """Join neighbouring columns that have few texts, so that fewer pieces are copied."""
    for has_few, neighbours in groupby(columns, lambda column: len(column.texts) < FEW_TEXTS):
        run = list(neighbours)
        yield from [_joined(run)] if has_few else run


def _joined(columns: list[TextColumn]) -> TextColumn:
    varied = [column for column in columns if len(column.texts) > 1] or columns[:1]
    if len(varied) == 1:
        codes, rows = varied[0].codes, np.arange(len(varied[0].texts))
        parts = [column.texts.take(rows % len(column.texts)) for column in columns]
    else:
        rows, codes = distinct_rows(*(column.codes.astype(np.int16) for column in varied))
        parts = [column[rows].to_texts() for column in columns]
    return TextColumn(codes, pc.binary_join_element_wise(*parts, ""))
