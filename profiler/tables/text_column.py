"""Provides a text column for NumPy code, which stores and tests each distinct text once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, contiguous, to_numpy


@dataclass(frozen=True)
class TextColumn:
    """Holds a code for each row, and the texts of the codes. Those may repeat until `merged`."""

    codes: Array
    texts: pa.Array

    @classmethod
    def of(cls, texts: Sequence[str] | pa.Array | pa.ChunkedArray) -> "TextColumn":
        """Return the column of these texts. Null becomes the empty text."""
        is_arrow = isinstance(texts, pa.Array | pa.ChunkedArray)
        array = contiguous(texts) if is_arrow else pa.array(texts, pa.string())
        if array.null_count or not pa.types.is_dictionary(array.type):
            array = array.cast(pa.string()).fill_null("").dictionary_encode()
        return cls(to_numpy(array), array.dictionary)

    def __getitem__(self, rows: Array | slice) -> "TextColumn":
        return TextColumn(self.codes[rows], self.texts)

    def merged(self) -> "TextColumn":
        """Return the column with one code for each text, where a change has made some equal."""
        return TextColumn.of(self.texts)[self.codes]

    def among(self, *wanted: str) -> Array:
        """Return which rows hold one of these texts."""
        return self._spread(pc.is_in(self.texts, pa.array(wanted, pa.string())))

    def matching(self, pattern: str) -> Array:
        """Return which rows contain a match of the regular expression."""
        return self._spread(pc.match_substring_regex(self.texts, pattern))

    def _spread(self, of_texts: pa.Array) -> Array:
        """Return a flag for each row, given a flag for each distinct text."""
        passes = to_numpy(of_texts)
        passing = np.flatnonzero(passes).tolist()
        if len(passing) > 4:
            return passes[self.codes]
        flags = np.zeros(len(self.codes), bool)
        for code in passing:  # many times quicker than looking each row up
            flags |= self.codes == code
        return flags

    def at(self, row: int) -> str:
        return str(self.texts[self.codes[row]].as_py())

    def to_texts(self) -> pa.Array:
        """Return the text of each row, without a dictionary."""
        return self.texts.take(self.codes)

    def compact(self) -> "TextColumn":
        """Return the column with only the texts that are in use."""
        used = np.zeros(len(self.texts), bool)
        used[self.codes if len(self.texts) > 1 else self.codes[:1]] = True
        if used.all():
            return TextColumn(self.codes.astype(np.int32), self.texts)
        new_codes = np.cumsum(used, dtype=np.int32) - 1
        return TextColumn(new_codes[self.codes], self.texts.filter(used))

    def to_arrow(self) -> pa.DictionaryArray:
        """Return an Arrow column that keeps only the texts in use."""
        compact = self.compact()
        return pa.DictionaryArray.from_arrays(compact.codes, compact.texts)
