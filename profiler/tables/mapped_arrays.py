"""Provides NumPy arrays whose memory is a temporary file.

The system can write such pages out and read them again, so these arrays may exceed the memory.
They share files, since each map keeps its file open and a process may open few. A file has no
name, and is gone with the last array in it.
"""

import mmap
import os
import shutil
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from streamscope.profiler.cache_folder import cache_folder

Array = NDArray[Any]
FILE_BYTES = 2**26  # a longer array has a file to itself
ALIGNMENT = 64
_LEAST_RELEASED = 2**16  # bytes
_ZEROS = memoryview(bytes(2**18))


class _Map(mmap.mmap):
    """The map of one temporary file."""

    def release(self, start: int, stop: int, process: int) -> None:
        """Give back the disk space of an array that is gone, where the system can do that."""
        if hasattr(mmap, "MADV_REMOVE") and process == os.getpid():
            start, stop = start + -start % mmap.PAGESIZE, stop - stop % mmap.PAGESIZE
            with suppress(OSError, ValueError):
                self.madvise(mmap.MADV_REMOVE, start, stop - start)


class _Files:
    """Hands out the next bytes of the latest file."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._free = memoryview(b"")

    def reserve(self, size: int, dtype: DTypeLike) -> Array:
        padded = size + -size % ALIGNMENT
        with self._lock:
            if self._file is None or padded > len(self._free):
                self._begin_file(max(padded, FILE_BYTES))
            assert self._file
            # They are written first, so that a full disk is an error here and no crash later.
            self._file.seek(-len(self._free), os.SEEK_END)
            left = padded
            while left:
                left -= self._file.write(_ZEROS[:left])
            values, whole = np.frombuffer(self._free[:size], dtype), self._free.obj
            assert isinstance(whole, _Map)
            if size >= _LEAST_RELEASED:
                start = len(whole) - len(self._free)
                weakref.finalize(
                    values, whole.release, start, start + size, os.getpid()
                ).atexit = False
            self._free = self._free[padded:]
            return values

    def _begin_file(self, size: int) -> None:
        self.close()
        self._file = _temporary_file(buffering=0)
        self._file.truncate(size)
        self._free = memoryview(_Map(self._file.fileno(), size))

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._free = None, memoryview(b"")

    __del__ = close


_files: dict[int, _Files] = {}  # by process, or a forked one would get the same bytes


def mapped_zeros(count: int, dtype: DTypeLike) -> Array:
    """Return zeros in a temporary file, or in memory if none can be written."""
    if size := int(count) * np.dtype(dtype).itemsize:
        with suppress(OSError):
            return _files.setdefault(os.getpid(), _Files()).reserve(size, dtype)
    return np.zeros(count, dtype)


def mapped_copy(file: Path) -> pa.Buffer:
    """Return a file's bytes in a temporary file, or in memory if none can be written."""
    with suppress(OSError), file.open("rb") as source, _temporary_file() as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        return pa.py_buffer(mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ))
    return pa.py_buffer(file.read_bytes())


def _temporary_file(buffering: int = -1) -> IO[bytes]:
    # The system's folder for temporary files is often in memory itself.
    cache_folder().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(buffering=buffering, dir=cache_folder())


def is_mapped(values: Array) -> bool:
    """Return whether an array is one from `mapped_zeros`, or a view of one."""
    owner: object = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, memoryview) and isinstance(owner.obj, _Map)
