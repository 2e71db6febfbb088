"""Writes the arguments of events to the disk while a profile is read."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import pyarrow as pa

from streamscope.profiler.tables.arguments import BatchRows, mapped, pick_from_batches, split_rows
from streamscope.profiler.tables.columns import Array, make_table
from streamscope.profiler.tables.schemas import SCHEMAS
from streamscope.profiler.tables.spilled import SpilledTables
from streamscope.profiler.tables.staging import removed_on_failure
from streamscope.profiler.tables.text_column import TextColumn


class ArgumentFile:
    """Writes arguments to one Arrow file, which is open within its `with` block."""

    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        self._sizes: list[int] = []  # the rows of each batch
        self._templates: list[TextColumn | None] = []  # of each batch, if its writer knew them
        self._writer = pa.ipc.new_file(str(path), SCHEMAS["arguments"])

    def append(self, texts: pa.Array, templates: TextColumn | None = None) -> None:
        self._writer.write_batch(pa.record_batch([texts], schema=SCHEMAS["arguments"]))
        self._sizes.append(len(texts))
        self._templates.append(templates)
        self.count += len(texts)

    def batches_with(self, rows: Array) -> Iterator[BatchRows]:
        """Yield the batches that have these ascending rows. Only one is in memory at a time."""
        for at, in_batch in split_rows(rows, self._sizes):
            objects = pa.ipc.open_file(pa.memory_map(str(self.path))).get_batch(at)["json"]
            yield BatchRows(objects, in_batch, self._templates[at])

    def close(self) -> None:
        self._writer.close()
        self._writer = None

    def __enter__(self) -> "ArgumentFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArgumentStore:
    """Writes arguments into a folder as they arrive, and maps them back into memory.

    Several threads may `pick` at once, but not while one of them adds arguments.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._named = folder, 0
        self._files: list[ArgumentFile] = []
        self._open: ArgumentFile | None = None
        self._mapped: list[pa.Table] = []  # the first files, as far as `table` has seen them
        self._finished: SimpleQueue[Path | None] = SimpleQueue()  # for `joined_into`
        self._closing = threading.Lock()
        self.spilled = SpilledTables(folder)

    @property
    def count(self) -> int:
        return sum(file.count for file in self._files)

    @property
    def files(self) -> list[Path]:
        """Finish the open file and return all files. A later `append` starts a new one."""
        self._close()
        return [file.path for file in self._files]

    def new_file(self) -> Path:
        """Return an unused path for a file of arguments."""
        self._named += 1
        return self._folder / f"arguments.{self._named}.arrow"

    def add(self, file: ArgumentFile) -> None:
        """Add a file that was written elsewhere, under a path from `new_file`."""
        self._close()
        self._files.append(file)
        self._finished.put(file.path)

    def append(self, texts: pa.Array) -> Array:
        """Store JSON objects and return their rows."""
        if self._open is None:
            self._open = ArgumentFile(self.new_file())
            self._files.append(self._open)
        self._open.append(texts)
        return np.arange(self.count - len(texts), self.count, dtype=np.int32)

    @contextmanager
    def filling(self) -> Iterator[ArgumentFile]:
        """Yield a file to fill, which is added to the store unless the block fails."""
        with removed_on_failure(self.new_file()) as path, ArgumentFile(path) as file:
            yield file
        self.add(file)

    def table(self) -> pa.Table:
        """Return all arguments that were stored so far."""
        self._mapped += [mapped([file]) for file in self.files[len(self._mapped) :]]
        return pa.concat_tables(self._mapped or [make_table("arguments")])

    def pick(self, rows: Array, *keys: str) -> list[pa.Array]:
        """Return what `arguments.pick` does, with only one batch in memory at a time."""
        self._close()
        return pick_from_batches(self._batches_with, rows, keys)

    def _batches_with(self, rows: Array) -> Iterator[BatchRows]:
        for at, in_file in split_rows(rows, [file.count for file in self._files]):
            yield from self._files[at].batches_with(in_file)

    @contextmanager
    def joined_into(self, target: Path) -> Iterator[None]:
        """Join all arguments into one file during the block, on a thread. That uses the store up.

        There is no such file if the store stays empty, or if the joining fails.
        """
        with ThreadPoolExecutor(1) as thread:
            joining = thread.submit(_join_files, iter(self._finished.get, None), target)
            try:
                yield
                self._close()
            finally:
                self._finished.put(None)
        if joining.exception():
            target.unlink(missing_ok=True)

    def _close(self) -> None:
        with self._closing:
            if self._open:
                self._open.close()
                self._finished.put(self._open.path)
                self._open = None


def _join_files(files: Iterator[Path], target: Path) -> None:
    """Copy files of arguments into one, a batch at a time. A lone file is only moved."""
    first_two = list(islice(files, 2))
    if len(first_two) == 1:
        first_two[0].rename(target)
    elif first_two:
        with ArgumentFile(target) as joined:
            for file in chain(first_two, files):
                with pa.OSFile(str(file)) as source:
                    reader = pa.ipc.open_file(source)
                    for at in range(reader.num_record_batches):
                        joined.append(reader.get_batch(at)["json"])
