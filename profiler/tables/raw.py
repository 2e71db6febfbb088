"""Undecoded JSON fields of many structs as Arrow columns, with no Python object made.

Fetching fields one by one takes twice as long as parsing the JSON did. So the structs are encoded
as MessagePack, which copies each raw field after a marker and its key. A marker is a byte from
0x80 to 0xBF after an ASCII one; in UTF-8 that never occurs, so NumPy can find them all at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from profiler.tables.columns import Array

ABSENT = msgspec.Raw(b"")
_PAST_MARKERS = np.int8(-64)  # 0xC0


@dataclass(frozen=True)
class Fields:
    """At most 15 of them, whose keys are ASCII and at most 31 long."""

    data: pa.Buffer
    keys: Sequence[str]
    markers: Array  # where each field of each struct begins, then where the last one ends

    @classmethod
    def of(cls, structs: Sequence[msgspec.Struct], keys: Sequence[str]) -> "Fields":
        header = 1 if len(structs) < 16 else 3 if len(structs) < 2**16 else 5
        return cls._found(pa.py_buffer(msgspec.msgpack.encode(structs))[header:], keys)

    @classmethod
    def of_heads(cls, heads: pa.Array, keys: Sequence[str]) -> "Fields":
        """From what `heads` gave."""
        return cls._found(pa.py_buffer(b"".join(heads.to_pylist())), keys)

    @classmethod
    def _found(cls, data: pa.Buffer, keys: Sequence[str]) -> "Fields":
        text = np.frombuffer(data, np.int8)
        high = np.flatnonzero(text < _PAST_MARKERS)
        return cls(data, keys, np.append(high[text[high - 1] >= 0], len(text)))

    def __getitem__(self, key: str) -> pa.Array:
        at, step = self.keys.index(key), len(self.keys)
        before = len(key) + (1 if at else 2)  # a struct begins with a marker of its own
        starts, ends = self.markers[at:-1:step] + before, self.markers[at + 1 :: step]
        return pieces(self.data, starts, ends).view(pa.string())

    def heads(self, count: int) -> pa.Array:
        """The first fields of each struct as one value, for those that mostly repeat together."""
        step = len(self.keys)
        return pieces(self.data, self.markers[:-1:step], self.markers[count::step])


def pieces(data: pa.Buffer, starts: Array, ends: Array) -> pa.Array:
    """Ranges of bytes, which ascend."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2], offsets[2::2] = starts, ends
    every = pa.Array.from_buffers(
        pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), data]
    )
    return every.take(np.arange(1, len(every), 2))
