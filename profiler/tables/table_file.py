"""Writes one Arrow file of a saved profile, and computes the checksum of such a file."""

import hashlib
import os
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import xxhash

_SMALLEST_HOLE = 2**16  # bytes


def checksum_of(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, xxhash.xxh3_64).hexdigest()


class TableFile:
    """Writes rows to a file, which is open within its `with` block. It then has a checksum."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.checksum = path, ""
        self._sink = _Sink(path)
        self._writer = pa.ipc.new_file(self._sink, schema)

    def write(self, rows: pa.Table | pa.RecordBatch) -> None:
        self._writer.write(rows)

    def close(self) -> None:
        with self._sink.file:
            self._writer.close()
        self.checksum = self._sink.hash.hexdigest()
        del self._writer, self._sink  # so that a worker can send this object to its parent

    def move(self, target: Path) -> None:
        self.path = self.path.rename(target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Sink:
    """Hashes what Arrow writes while it is in the processor's cache, and skips runs of zeros.

    Arrow writes a column of nulls as zeros. Skipped bytes read as zeros too, and most file
    systems need neither time nor space for them.
    """

    closed = False

    def __init__(self, path: Path) -> None:
        self.file, self.hash = path.open("wb"), xxhash.xxh3_64()

    def write(self, data: bytes | pa.Buffer) -> None:
        self.hash.update(data)
        if len(data) >= _SMALLEST_HOLE and _is_zero(data):
            self.file.seek(len(data), os.SEEK_CUR)
        else:
            self.file.write(data)


def _is_zero(data: bytes | pa.Buffer) -> bool:
    content = np.frombuffer(data, np.uint8)
    return not (content[:_SMALLEST_HOLE].max() or content.max())
