"""Turns the rows of a kernel table into the JSON arguments of their kernels."""

import re
from itertools import chain

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.csv_tables.cell_members import number_members, string_members
from streamscope.profiler.readers.csv_tables.csv_table import CsvTable
from streamscope.profiler.tables.columns import Array
from streamscope.profiler.tables.json_text import merged_objects
from streamscope.profiler.tables.object_pieces import ObjectPieces
from streamscope.profiler.tables.text_column import TextColumn

# Under one spelling, whichever file it came from.
_TITLES = {"op type": "Type", "task type": "Accelerator Core", "block num": "Block Dim"}
_NUMERIC = ("(us)", "_ratio", "_rate", "(%)", "cycles")
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


def is_measurement(name: str) -> bool:
    """Return whether a column's values become JSON numbers."""
    return name.endswith(_NUMERIC)


class RowArguments(ObjectPieces):
    """Writes rows as JSON objects, without their zeros and missing values."""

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
        super().__init__([*chain(*by_key.values())], len(table))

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
