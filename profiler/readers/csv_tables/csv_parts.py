"""Converts a long CSV table in parts, on several threads, so that it is never whole in memory.

That works for files that are as a profiler writes them, apart from their last lines. If any part
is not, the work starts again on the whole table, which alone can settle a decimal mark or name
the line of a fault.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.csv

from streamscope.profiler import limits
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.process_setup import keep_freed_memory
from streamscope.profiler.readers.csv_tables import csv_file
from streamscope.profiler.readers.csv_tables.capture_tables import read_concatenated
from streamscope.profiler.readers.csv_tables.csv_header import HeaderLine
from streamscope.profiler.readers.csv_tables.csv_rows import has_only_data
from streamscope.profiler.readers.csv_tables.csv_table import MISSING_MARKS, CsvTable
from streamscope.profiler.readers.reader import FileKind, Reading
from streamscope.profiler.readers.text import Progress
from streamscope.profiler.tables.columns import Array, to_numpy
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.workers import threaded_map

Part = TypeVar("Part")
Result = TypeVar("Result")

PART_BYTES = 2**24
ENDING_BYTES = 2**16  # these are read row by row
PART_ROWS = 2**15  # of a table that was read whole
_CACHED_BYTES = 2**19  # a block of this size stays in the processor's cache
_NULLS = ["", *MISSING_MARKS, *map(str.upper, MISSING_MARKS)]


class _NeedsWholeTable(Exception):
    """Reports that a part of a file cannot be read on its own."""


def convert_in_parts(
    reading: Reading,
    kinds: Sequence[FileKind],
    is_float: Callable[[str], bool],
    convert: Callable[[CsvTable], Part],
    gather: Callable[[Iterator[Part]], Result],
) -> Result | None:
    """Return what `gather` makes of the converted parts, or None if no file can be read.

    `gather` may be interrupted by an exception and then be called again. `is_float` tells by its
    name whether `convert` asks for a column only as floats.
    """

    def read_and_convert(read: Callable[[], CsvTable]) -> tuple[Part, NoticeLog, NoticeLog]:
        table = read()
        about_rows, table.log = table.log, NoticeLog()
        return convert(table), about_rows, table.log

    def converted(reads: Iterable[Callable[[], CsvTable]]) -> Iterator[Part]:
        # As for a whole table, the notices about rows come before those about cells.
        all_rows, all_cells = NoticeLog(), NoticeLog()
        for part, about_rows, about_cells in threaded_map(read_and_convert, reads):
            all_rows.extend(about_rows)
            all_cells.extend(about_cells)
            yield part
        reading.log.extend(all_rows)
        reading.log.extend(all_cells)

    files = [(path, kind) for kind in kinds for path in reading.files.get(kind.name, [])]
    if sum(path.stat().st_size for path, _ in files) > PART_BYTES:
        with suppress(_NeedsWholeTable):
            return gather(
                _without_errors(converted(_parts_of_files(files, is_float, reading.progress)))
            )
    if not (table := read_concatenated(reading, *kinds)):
        return None
    firsts = range(0, len(table), PART_ROWS)
    return gather(converted(partial(table.part, first, PART_ROWS) for first in firsts))


def _without_errors(parts: Iterator[Part]) -> Iterator[Part]:
    try:
        yield from parts
    except StreamscopeError as error:
        raise _NeedsWholeTable from error


def _parts_of_files(
    files: list[tuple[Path, FileKind]], is_float: Callable[[str], bool], progress: Progress
) -> Iterator[Callable[[], CsvTable]]:
    """Yield a function for each part of the files, which returns that part as a table."""
    keep_freed_memory(4 * PART_BYTES)
    rows, titles = range(0), set()
    for path, kind in files:
        assert kind.columns
        limits.check_size(path.stat().st_size, limits.TABLE_BYTES, path)
        if not (found := csv_file.regular_header(path, kind.columns)):
            raise _NeedsWholeTable
        (header, start), first_row = found, rows.stop
        titles.add(tuple(header.titles))
        if len(titles) > 1:  # the whole table matches the files' columns by their names
            raise _NeedsWholeTable
        end = _start_of_ending(path, start) if path == files[-1][0] else path.stat().st_size
        for lines in _blocks_of_lines(path, start, end):
            rows = range(rows.stop, rows.stop + _count_lines(lines))
            yield partial(_table, files[0][0], header, is_float, lines, rows)
            progress(len(lines))
        if rows.stop == first_row:  # a file without rows
            raise _NeedsWholeTable
    yield partial(_ending, files[0][0], path, header, end, rows.stop)


def _start_of_ending(path: Path, start: int) -> int:
    """Return where the last lines begin. A total, a note or a row that was cut short is there."""
    with path.open("rb") as file:
        return file.seek(max(start, path.stat().st_size - ENDING_BYTES)) + len(file.readline())


def _blocks_of_lines(path: Path, start: int, stop: int) -> Iterator[Array]:
    """Yield a range of bytes in blocks of lines, without the line ends after the last."""
    with path.open("rb") as file:
        while start < stop:
            end = min(file.seek(start + PART_BYTES) + len(file.readline()), stop)
            file.seek(start)
            block = memoryview(file.read(end - start))
            while block and block[-1] in b"\r\n":
                block = block[:-1]
            if block:
                yield np.frombuffer(block, np.uint8)
            start = end


def _count_lines(lines: Array) -> int:
    blocks = np.split(lines, range(_CACHED_BYTES, len(lines), _CACHED_BYTES))
    return 1 + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _ends_within_quotes(lines: Array) -> bool:
    """Return whether the last line may end in a cell that goes on in the next part."""
    last_line = lines[-ENDING_BYTES:].tobytes().rpartition(b"\n")[2]
    return last_line.count(b'"') % 2 == 1


def _table(
    path: Path, header: HeaderLine, is_float: Callable[[str], bool], lines: Array, rows: range
) -> CsvTable:
    """Return these lines as a table. Each must hold one row, so that the rows' numbers hold."""
    if _ends_within_quotes(lines):
        raise _NeedsWholeTable
    # A spelling such as `12%` or `inf` needs the cells as text.
    columns = _parse(header, is_float, lines) or _parse(header, lambda name: False, lines)
    if not columns or len(columns[0]) != len(rows):
        raise _NeedsWholeTable
    cells, parsed = {}, {}
    for at, column in enumerate(columns):
        if isinstance(column, np.ndarray):
            parsed[header.names[at]] = column
        elif texts := csv_file.regular_cells(column):
            cells[at] = texts
        else:
            raise _NeedsWholeTable
    if not has_only_data(cells, header):
        raise _NeedsWholeTable
    table = csv_file.table_of(path, header, cells, NoticeLog())
    table.parsed = parsed
    return _as_part(table, rows.start)


def _ending(
    first_file: Path, path: Path, header: HeaderLine, start: int, first_row: int
) -> CsvTable:
    """Return the last lines of a file as a table, without those that are no rows of data."""
    with path.open("rb") as file:
        file.seek(start)
        body = file.read().decode(errors="replace")
    if re.search("[\0\ufffd]", body):
        raise _NeedsWholeTable
    if not (cells := csv_file.cells_row_by_row(path, body, header, log := NoticeLog())):
        raise _NeedsWholeTable
    return _as_part(csv_file.table_of(first_file, header, dict(enumerate(cells)), log), first_row)


def _as_part(table: CsvTable, first_row: int) -> CsvTable:
    table.first_row, path = first_row, table.path
    table.locate = lambda row: (path, row)  # only the whole table's error is shown
    # With another decimal mark, Arrow may have misread a number such as 1.200.
    if table.decimal_mark != ".":
        raise _NeedsWholeTable
    return table


def _parse(
    header: HeaderLine, is_float: Callable[[str], bool], lines: Array
) -> list[pa.ChunkedArray | Array] | None:
    """Return each column as text or as floats. Return None if a row or a float is not usual."""
    # The first column stays text, since it may label a row of totals.
    floats = [at for at, name in enumerate(header.names) if at and is_float(name)]
    types = {str(at): pa.string() for at in range(len(header.names))}
    types |= dict.fromkeys(map(str, floats), pa.float64())
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(lines)),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_CACHED_BYTES, column_names=list(types)
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=_NULLS, check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    for at in floats:
        given = len(columns[at]) - columns[at].null_count
        columns[at] = to_numpy(columns[at], np.nan)
        if np.count_nonzero(np.abs(columns[at]) < 2**62) < given:
            return None
    return columns
