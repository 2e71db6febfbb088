"""Writes a table that is too large for memory to the disk while it is made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from streamscope.profiler.tables.arguments import mapped
from streamscope.profiler.tables.schemas import SCHEMAS
from streamscope.profiler.tables.staging import removed_on_failure
from streamscope.profiler.tables.table_file import TableFile


class SpilledTables:
    """Keeps tables in files of a folder. Saving a profile then only has to move those files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: dict[str, tuple[TableFile, pa.Table]] = {}

    def __getitem__(self, name: str) -> pa.Table:
        """Return a table that was written, mapped from its file."""
        return self._written[name][1]

    @contextmanager
    def writing(self, name: str) -> Iterator[Callable[[pa.Table], None]]:
        """Yield a function that appends rows to the table of this name."""
        path = self._folder / f"{name}.spilled"
        with removed_on_failure(path), TableFile(path, SCHEMAS[name]) as file:
            yield file.write
        self._written[name] = file, mapped([path])

    def move(self, name: str, rows: pa.Table, target: Path) -> TableFile | None:
        """Move a table's file to `target` and return it, if `rows` is still that very table.

        Otherwise the file is out of date, and is removed.
        """
        if name not in self._written:
            return None
        file, spilled = self._written.pop(name)
        if spilled is rows and len(rows):
            file.move(target)
            return file
        file.path.unlink()
        return None
