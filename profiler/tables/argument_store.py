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

from streamscope.profiler.tables.arguments import BatchRows, mapped, pick_from_batches
from streamscope.profiler.tables.columns import Array, make_table
from streamscope.profiler.tables.row_order import split_rows
from streamscope.profiler.tables.schemas import SCHEMAS
from streamscope.profiler.tables.spilled import SpilledTables
from streamscope.profiler.tables.staging import removed_on_failure
from streamscope.profiler.tables.table_file import TableFile
from streamscope.profiler.tables.text_column import TextColumn


class ArgumentFile(TableFile):
    """Writes arguments to one Arrow file, and finds their batches again."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, SCHEMAS["arguments"])
        self.count = 0
        self._sizes: list[int] = []  # the rows of each batch
        self._templates: list[TextColumn | None] = []  # of each batch, if its writer knew them

    def append(self, texts: pa.Array, templates: TextColumn | None = None) -> None:
        self.write(pa.record_batch([texts], schema=SCHEMAS["arguments"]))
        self._sizes.append(len(texts))
        self._templates.append(templates)
        self.count += len(texts)

    def batches_with(self, rows: Array) -> Iterator[BatchRows]:
        """Yield the batches that have these ascending rows. Only one is in memory at a time."""
        for at, in_batch in split_rows(rows, self._sizes):
            objects = pa.ipc.open_file(pa.memory_map(str(self.path))).get_batch(at)["json"]
            yield BatchRows(objects, in_batch, self._templates[at])


class ArgumentStore:
    """Writes arguments into a folder as they arrive, and maps them back into memory.

    Several threads may `pick` at once, but not while one of them adds arguments.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._named = folder, 0
        self._files: list[ArgumentFile] = []
        self._open: ArgumentFile | None = None
        self._mapped: list[pa.Table] = []  # the first files, as far as `table` has seen them
        self._finished: SimpleQueue[ArgumentFile | None] = SimpleQueue()  # for `joined_into`
        self._closing = threading.Lock()
        self.spilled = SpilledTables(folder)

    @property
    def count(self) -> int:
        return sum(file.count for file in self._files)

    @property
    def files(self) -> list[ArgumentFile]:
        """Finish the open file and return all files. A later `append` starts a new one."""
        self._close()
        return list(self._files)

    def new_file(self) -> Path:
        """Return an unused path for a file of arguments."""
        self._named += 1
        return self._folder / f"arguments.{self._named}.arrow"

    def add(self, file: ArgumentFile) -> None:
        """Add a file that was written elsewhere, under a path from `new_file`."""
        self._close()
        self._files.append(file)
        self._finished.put(file)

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
        self._mapped += [mapped([file.path]) for file in self.files[len(self._mapped) :]]
        return pa.concat_tables(self._mapped or [make_table("arguments")])

    def pick(self, rows: Array, *keys: str) -> list[pa.Array]:
        """Return what `arguments.pick` does, with only one batch in memory at a time."""
        self._close()
        return pick_from_batches(self._batches_with, rows, keys)

    def _batches_with(self, rows: Array) -> Iterator[BatchRows]:
        for at, in_file in split_rows(rows, [file.count for file in self._files]):
            yield from self._files[at].batches_with(in_file)

    @contextmanager
    def joined_into(self, target: Path) -> Iterator[list[ArgumentFile]]:
        """Join all arguments into one file during the block, on a thread. That uses the store up.

        After the block, the yielded list holds that file, unless the store stayed empty or the
        joining failed.
        """
        joined: list[ArgumentFile] = []
        with ThreadPoolExecutor(1) as thread:
            joining = thread.submit(_join_files, iter(self._finished.get, None), target)
            try:
                yield joined
                self._close()
            finally:
                self._finished.put(None)
        if joining.exception():
            target.unlink(missing_ok=True)
        else:
            joined += joining.result()

    def _close(self) -> None:
        with self._closing:
            if self._open:
                self._open.close()
                self._finished.put(self._open)
                self._open = None


def _join_files(files: Iterator[ArgumentFile], target: Path) -> list[ArgumentFile]:
    """Copy files of arguments into one, a batch at a time. A lone file is only moved."""
    first_two = list(islice(files, 2))
    if len(first_two) < 2:
        for file in first_two:
            file.move(target)
        return first_two
    with ArgumentFile(target) as joined:
        for file in chain(first_two, files):
            with pa.OSFile(str(file.path)) as source:
                reader = pa.ipc.open_file(source)
                for at in range(reader.num_record_batches):
                    joined.append(reader.get_batch(at)["json"])
    return [joined]
