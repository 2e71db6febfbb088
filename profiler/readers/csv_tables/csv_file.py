"""Reads a CSV file as columns of text, whatever its separator, letter case and title rows.

Arrow reads a file that is as a profiler writes it: UTF-8, with nothing but whole rows below the
header. Any other file is read row by row, and the rows that hold no data are left out.
"""

import codecs
import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamscope.profiler import limits
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.csv_tables.csv_table import MISSING_MARKS, CsvTable
from streamscope.profiler.readers.reader import CSV_NAMES
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.raw_fields import text_and_edges
from streamscope.profiler.tables.text_column import TextColumn

IsHeader = Callable[[Sequence[str]], object]

_TOTALS = ("total", "totals", "grand total", "合计", "总计")  # only msKPP writes one itself
# In order of preference. Windows-1252 is left out,
# because short Chinese names are often valid text in it too.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "gb18030"]
SEPARATORS = ",;\t|"
HEAD_BYTES = 65_536
MAX_TITLE_ROWS = 50
_BLANKS = ("", *MISSING_MARKS)
# The profiler joins these words with underscores. A user may retype them with spaces.
_METRIC_IN_WORDS = re.compile(
    r"(ai[cv][ _])?(ai[cv]|aicore|total|cube|mac|vec|scalar|mte[123]|fixpipe|icache)([ _]exe)?"
    r"[ _](time\(us\)|ratio|cycles|miss[ _]rate|utilization\(%\))"
)
_SAMPLED_ROWS = 256
_BATCH_ROWS = 4096
_CELLS = pa.dictionary(pa.int32(), pa.string())


class HeaderLine(NamedTuple):
    line: int  # counted from 1
    separator: str
    titles: list[str]
    names: list[str]  # empty for a column without a title


def _decode(data: bytes, path: Path) -> str:
    fitting = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1)
    text = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if text is None and CSV_NAMES.fullmatch(path.name):
        raise StreamscopeError(
            f"{path} is not text in UTF-8, UTF-16 or GB18030 (GBK). Save it as CSV UTF-8."
        )
    return str(text or "")


@lru_cache(4096)
def _column_name(title: str) -> str:
    """Return a column's title in the one spelling that the readers ask for."""
    name = re.sub(r"\s+", " ", normalize("NFKC", title).strip('\ufeff \t"').lower())
    name = name.replace(" (", "(")
    return name.replace(" ", "_") if _METRIC_IN_WORDS.fullmatch(name) else name


def is_total_label(cell: str) -> bool:
    """Return whether a cell is what a spreadsheet's user writes in front of a row of sums."""
    return _column_name(cell).rstrip(":") in _TOTALS


def _find_header(text: str, is_header: IsHeader) -> HeaderLine | None:
    for number, line in enumerate(text[:HEAD_BYTES].splitlines()[:MAX_TITLE_ROWS], 1):
        for separator in sorted(SEPARATORS, key=lambda mark: -line.count(mark)):
            titles = next(
                csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True)
            )
            if is_header(names := [_column_name(title) for title in titles]):
                return HeaderLine(number, separator, titles, names)
    return None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def header_of(path: Path, is_header: IsHeader) -> list[str] | None:
    """Return the column names, or None if no line near the start passes `is_header`."""
    head = _head(path)
    # Cut after a line and at an even length, so that no character is cut in two.
    whole = head if len(head) < HEAD_BYTES else head[: head.rfind(b"\n") // 2 * 2]
    header = _find_header(_decode(whole, path), is_header)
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
    if not (header := _find_header(text, is_header)) or _repeated_name(header):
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
    is_regular = len(regular) == len(columns) and has_only_data(regular, header)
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


def has_only_data(columns: list[TextColumn], header: HeaderLine) -> bool:
    """Return whether no row can be blank, a repeated header, a total or a lone note."""
    # No label has a digit, and a first column of ids may have a million distinct cells.
    first = columns[0].texts
    labels = first.filter(pc.invert(pc.match_substring_regex(first, "[0-9]"))).to_pylist()
    if any(is_total_label(cell) or _column_name(cell) == header.names[0] for cell in labels):
        return False
    filled = np.zeros(len(columns[0].codes), np.int32)
    for column in columns:
        filled += ~TextColumn(column.codes, pc.ascii_lower(column.texts)).among(*_BLANKS)
        if filled.min() > 1:
            return True
    return False


def _read_any(
    path: Path, is_header: IsHeader, expected: str, log: NoticeLog
) -> tuple[HeaderLine, list[TextColumn]]:
    """Read a file row by row."""
    text = _decode(path.read_bytes(), path)
    if not (header := _find_header(text, is_header)):
        raise StreamscopeError(
            f"{path} is not {expected}: none of its first lines is such a header."
        )
    if name := _repeated_name(header):
        raise StreamscopeError(f"{path} has two columns named {name}. Remove one.")
    if not (columns := cells_row_by_row(path, _below_header(text, header), header, log)):
        raise StreamscopeError(f"{path} has a header but no rows.")
    return header, columns


def cells_row_by_row(path: Path, body: str, header: HeaderLine, log: NoticeLog) -> list[TextColumn]:
    """Return the columns of some lines below the header; none if no line is a row of data."""
    rows, batches = (row for _, row in _data_rows(path, body, header, log)), []
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append([pa.array(cells, _CELLS) for cells in zip(*batch, strict=True)])
    columns = map(pa.chunked_array, zip(*batches, strict=True))
    return [_stripped(TextColumn.of(column)) for column in columns]


def _below_header(text: str, header: HeaderLine) -> str:
    return text[sum(map(len, text[: 2 * HEAD_BYTES].splitlines(keepends=True)[: header.line])) :]


def _repeated_name(header: HeaderLine) -> str | None:
    return next((name for name in header.names if name and header.names.count(name) > 1), None)


def _data_rows(
    path: Path, body: str, header: HeaderLine, log: NoticeLog
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its line, unless it is blank, a repeated header, a total or cut short."""
    names = header.names
    width = max(at for at, name in enumerate(names) if name) + 1
    lines = io.TextIOWrapper(io.BytesIO(body.encode()), "utf-8")
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    try:
        for row in reader:
            line = header.line + reader.line_num
            filled = len(list(islice(filter(str.strip, row), 2)))
            is_blank = all(cell.strip().lower() in _BLANKS for cell in row)
            if is_blank or [_column_name(cell) for cell in row[:2]] == names[:2]:
                continue
            if len(row) > len(names) and any(cell.strip() for cell in row[width:]):
                raise StreamscopeError(
                    f"{path}, line {line}: it has more cells than the header. If its numbers have "
                    "decimal commas, save the file with decimal points or with semicolons between "
                    "cells."
                )
            if is_total_label(row[0]) and names[0] not in ("pipe", "instruction"):
                log.inform("total-row", file=path.name)
            elif len(row) < width or filled == 1:
                log.warn("short-row", file=path.name)
            else:
                yield line, row[:width]
    except csv.Error as error:
        line = header.line - 1 + reader.line_num
        raise StreamscopeError(f"{path}, line {line}: {error}.") from error


def _locate(path: Path, header: HeaderLine, row: int) -> tuple[Path, int]:
    """Return the file and line of a row. Only an error message needs them, so this reads again."""
    body = _below_header(_decode(path.read_bytes(), path), header)
    rows = _data_rows(path, body, header, NoticeLog())
    return path, next((line for line, _ in islice(rows, row, None)), header.line + row + 1)
