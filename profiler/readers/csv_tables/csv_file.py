"""Reads a CSV file as columns of text.

Arrow reads a file that is as a profiler writes it: UTF-8, with nothing but whole rows below the
header. Any other file is read row by row, and the rows that hold no data are left out.
"""

import codecs
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamscope.profiler import limits
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.csv_tables.csv_header import (
    HEAD_BYTES,
    HeaderLine,
    IsHeader,
    below_header,
    find_header,
    repeated_name,
)
from streamscope.profiler.readers.csv_tables.csv_rows import data_rows, has_only_data
from streamscope.profiler.readers.csv_tables.csv_table import CsvTable
from streamscope.profiler.readers.reader import CSV_NAMES
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.raw_fields import text_and_edges
from streamscope.profiler.tables.text_column import TextColumn

# In order of preference. Windows-1252 is left out,
# because short Chinese names are often valid text in it too.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "gb18030"]
_SAMPLED_ROWS = 256
_BATCH_ROWS = 4096
_CELLS = pa.dictionary(pa.int32(), pa.string())


def _decode(data: bytes, path: Path) -> str:
    fitting = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1)
    text = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None and CSV_NAMES.fullmatch(path.name):
        raise StreamscopeError(
            f"{path} is not text in UTF-8, UTF-16 or GB18030 (GBK). Save it as CSV UTF-8."
        )
    return str(text or "")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def header_of(path: Path, is_header: IsHeader) -> list[str] | None:
    """Return the column names, or None if no line near the start passes `is_header`."""
    head = _head(path)
    # Cut after a line and at an even length, so that no character is cut in two.
    whole = head if len(head) < HEAD_BYTES else head[: head.rfind(b"\n") // 2 * 2]
    header = find_header(_decode(whole, path), is_header)
    return header.names if header else None


def read_csv(
    path: Path, is_header: IsHeader, expected: str, log: NoticeLog | None = None
) -> CsvTable:
    """Read a CSV file. `expected` names the kind of table, for the error message."""
    limits.check_size(path.stat().st_size, limits.TABLE_BYTES, path)
    log = log or NoticeLog()
    header, columns = _read_regular(path, is_header) or _read_any(path, is_header, expected, log)
    return table_of(path, header, dict(enumerate(columns)), log)


def table_of(
    path: Path, header: HeaderLine, columns: dict[int, TextColumn], log: NoticeLog
) -> CsvTable:
    """Return a table of these columns, which are given by their positions."""
    titles = {
        name: title.strip() for name, title in zip(header.names, header.titles, strict=True) if name
    }
    cells = {header.names[at]: column for at, column in columns.items() if header.names[at]}
    return CsvTable(path, titles, cells, partial(_locate, path, header), log)


def regular_header(path: Path, is_header: IsHeader) -> tuple[HeaderLine, int] | None:
    """Return the header and the offset of the first row, or None if Arrow cannot read the file."""
    head = _head(path)
    text = head.decode("utf-8-sig", "replace")
    if not (header := find_header(text, is_header)) or repeated_name(header):
        return None
    above = "".join(text.splitlines(keepends=True)[: header.line])
    if re.search("[\0\ufffd]", above) or not above.endswith(("\n", "\r")):
        return None
    return header, len(above.encode()) + len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)


def _read_regular(path: Path, is_header: IsHeader) -> tuple[HeaderLine, list[TextColumn]] | None:
    """Read a file with Arrow. Return None if `_read_any` might read it in another way."""
    if not (found := regular_header(path, is_header)):
        return None
    header, start = found
    try:
        parsed = _parse(path, start, header).columns
    except pa.ArrowInvalid:
        return None
    if not len(parsed[0]):
        return None
    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow works outside the GIL
        columns = list(threads.map(regular_cells, parsed))
    regular = [column for column in columns if column]
    is_regular = len(regular) == len(columns) and has_only_data(dict(enumerate(regular)), header)
    return (header, regular) if is_regular else None


def _parse(path: Path, start: int, header: HeaderLine) -> pa.Table:
    types = {str(at): pa.string() for at in range(len(header.names))}
    with pa.OSFile(os.fsencode(path)) as file:
        return pyarrow.csv.read_csv(
            file.get_stream(start, file.size() - start),
            pyarrow.csv.ReadOptions(column_names=list(types)),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )


def regular_cells(column: pa.ChunkedArray) -> TextColumn | None:
    """Return a column's cells; None if one is not UTF-8, or has a line break or a spaced quote."""
    all_differ = len(column[:_SAMPLED_ROWS].unique()) == _SAMPLED_ROWS
    if all_differ:  # as with times and ids, where looking for equal cells only takes time
        cells = TextColumn(np.arange(len(column), dtype=np.int32), column.combine_chunks())
    else:
        cells = TextColumn.of(column.dictionary_encode())
    try:
        cells.texts.validate(full=True)
    except pa.ArrowInvalid:
        return None
    all_text = text_and_edges(cells.texts)[0].tobytes()
    if b"\n" in all_text or b"\r" in all_text or (b'"' in all_text and b' "' in all_text):
        return None
    return _stripped(cells)


def _stripped(cells: TextColumn) -> TextColumn:
    return TextColumn(cells.codes, pc.utf8_trim_whitespace(cells.texts))


def _read_any(
    path: Path, is_header: IsHeader, expected: str, log: NoticeLog
) -> tuple[HeaderLine, list[TextColumn]]:
    """Read a file row by row."""
    text = _decode(path.read_bytes(), path)
    if not (header := find_header(text, is_header)):
        raise StreamscopeError(
            f"{path} is not {expected}: none of its first lines is such a header."
        )
    if name := repeated_name(header):
        raise StreamscopeError(f"{path} has two columns named {name}. Remove one.")
    if not (columns := cells_row_by_row(path, below_header(text, header), header, log)):
        raise StreamscopeError(f"{path} has a header but no rows.")
    return header, columns


def cells_row_by_row(path: Path, body: str, header: HeaderLine, log: NoticeLog) -> list[TextColumn]:
    """Return the columns of some lines below the header; none if no line is a row of data."""
    rows, batches = (row for _, row in data_rows(path, body, header, log)), []
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append([pa.array(cells, _CELLS) for cells in zip(*batch, strict=True)])
    columns = map(pa.chunked_array, zip(*batches, strict=True))
    return [_stripped(TextColumn.of(column)) for column in columns]


def _locate(path: Path, header: HeaderLine, row: int) -> tuple[Path, int]:
    """Return the file and line of a row. Only an error message needs them, so this reads again."""
    body = below_header(_decode(path.read_bytes(), path), header)
    rows = data_rows(path, body, header, NoticeLog())
    return path, next((line for line, _ in islice(rows, row, None)), header.line + row + 1)
