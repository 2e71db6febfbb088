"""Turns the rows of a kernel table into the JSON arguments of their kernels."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.csv_tables.cell_members import number_members, string_members
from streamscope.profiler.readers.csv_tables.csv_table import CsvTable
from streamscope.profiler.tables.columns import Array, to_numpy
from streamscope.profiler.tables.json_text import merged_objects, opened_objects
from streamscope.profiler.tables.raw_fields import text_and_edges
from streamscope.profiler.tables.text_column import TextColumn

# Under one spelling, whichever file it came from.
_TITLES = {"op type": "Type", "task type": "Accelerator Core", "block num": "Block Dim"}
_NUMERIC = ("(us)", "_ratio", "_rate", "(%)", "cycles")
_FEW_TEXTS = 1000
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


def is_measurement(name: str) -> bool:
    """Return whether a column's values become JSON numbers."""
    return name.endswith(_NUMERIC)


class RowArguments:
    """Writes rows as JSON objects, without their zeros and missing values.

    The text of each distinct member, such as `,"Block Dim":"32"`, is made once. An object is
    then a list of such pieces, and Arrow copies them for many rows in one call.
    """

    def __init__(self, table: CsvTable, leave_out: tuple[str, ...]) -> None:
        by_key: dict[str, list[TextColumn]] = {}
        for name, title in table.titles.items():
            if name in leave_out:
                continue
            if is_measurement(name):
                key = _quoted(name)
                by_key[key] = number_members(key, table.floats(name))
            else:
                is_one_case = title in (name, name.upper())
                key = _quoted(_TITLES.get(name, name.title() if is_one_case else title))
                by_key[key] = [string_members(key, table.column(name))]
        self._keys = list(by_key)
        closing = TextColumn(np.zeros(len(table), np.int32), pa.array(["}"]))
        columns = list(_joined_where_few([*chain(*by_key.values()), closing]))
        self._codes = np.array([column.codes for column in columns], np.int32)
        self._pieces = pa.concat_arrays([column.texts for column in columns])
        self._first_piece = np.cumsum([0, *(len(c.texts) for c in columns[:-1])], dtype=np.int32)

    def objects(self, rows: Array | slice) -> pa.Array:
        """Return the JSON object of each of these rows."""
        pieces = np.add(self._codes[:, rows].T, self._first_piece, order="C").ravel()
        text, edges = text_and_edges(pc.take(self._pieces, pieces, boundscheck=False))
        return opened_objects(text, edges[:: len(self._codes)])

    def added_to(self, objects: pa.Array, rows: Array) -> pa.Array:
        """Return the objects with the members of their rows. On a shared key, the object wins."""
        added = self.objects(rows)
        # Only decoding tells whether a key is shared, so that is done where one may be.
        needs_decoding = pc.match_substring_regex(
            objects, "|".join([r"^\{\s+\}$", r"\\", *map(re.escape, self._keys)])
        )
        pairs = (texts.filter(needs_decoding).to_pylist() for texts in (added, objects))
        decoded = [
            msgspec.json.encode(_OBJECT.decode(new) | _OBJECT.decode(old))
            for new, old in zip(*pairs, strict=True)
        ]
        merged = merged_objects(added, objects)
        return pc.replace_with_mask(merged, needs_decoding, pa.array(decoded, pa.string()))


def _quoted(key: str) -> str:
    return msgspec.json.encode(key).decode()


def _joined_where_few(columns: Sequence[TextColumn]) -> Iterator[TextColumn]:
    """Join neighbouring columns that have few texts, so that fewer pieces are copied."""
    joined = columns[0]
    for column in columns[1:]:
        width = len(column.texts)
        if max(len(joined.texts), width) >= _FEW_TEXTS:
            yield joined
            joined = column
            continue
        codes, pairs = joined.codes, np.arange(len(joined.texts))
        if width > 1:
            distinct = pa.array(codes * np.int32(width) + column.codes).dictionary_encode()
            codes, pairs = to_numpy(distinct), to_numpy(distinct.dictionary)
        texts = joined.texts.take(pairs // width), column.texts.take(pairs % width)
        joined = TextColumn(codes, pc.binary_join_element_wise(*texts, ""))
    yield joined
