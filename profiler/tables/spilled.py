"""Writes a table that is too large for memory to the disk while it is made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from streamscope.profiler.tables.arguments import mapped
from streamscope.profiler.tables.schemas import SCHEMAS
from streamscope.profiler.tables.staging import removed_on_failure


class SpilledTables:
    """Keeps tables in files of a folder. Saving a profile then only has to move those files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tables: dict[str, pa.Table] = {}

    def __getitem__(self, name: str) -> pa.Table:
        """Return a table that was written, mapped from its file."""
        return self._tables[name]

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.spilled"

    @contextmanager
    def writing(self, name: str) -> Iterator[Callable[[pa.Table], None]]:
        """Yield a function that appends rows to the table of this name."""
        with (
            removed_on_failure(self._file(name)) as file,
            pa.ipc.new_file(str(file), SCHEMAS[name]) as writer,
        ):
            yield writer.write_table
        self._tables[name] = mapped([file])

    def move(self, name: str, rows: pa.Table, target: Path) -> bool:
        """Move a table's file to `target` and return True, if `rows` is still that very table.

        Otherwise the file is out of date, and is removed.
        """
        if (spilled := self._tables.pop(name, None)) is None:
            return False
        if spilled is rows and len(rows):
            self._file(name).rename(target)
            return True
        self._file(name).unlink()
        return False
