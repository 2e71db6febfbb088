"""Tells the rows of data in a CSV file from blank rows, sums, notes and repeated headers."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.csv_tables.csv_header import (
    HeaderLine,
    column_name,
)
from streamscope.profiler.readers.csv_tables.csv_table import MISSING_MARKS
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.text_column import TextColumn

_TOTALS = ("total", "totals", "grand total", "合计", "总计")  # only msKPP writes one itself
_WITH_OWN_TOTAL = ("pipe", "instruction")  # the first titles of such tables
_STATISTICS = (
    *_TOTALS, "sum", "subtotal", "average", "avg", "mean", "median", "max", "min",
    "求和", "小计", "平均", "平均值",
)  # fmt: skip
# A column of amounts, which a user may add up. A moment in time is none, although it has a unit.
_AMOUNT = re.compile(r"^(?!.*(start|stamp|allocation time|release time)).*(\(|ratio|rate|cycle)")
_BLANKS = ("", *MISSING_MARKS)
_NO_NAME = ("", *_STATISTICS)  # a profiler writes N/A where a user leaves a cell empty


def is_total_label(cell: str) -> bool:
    """Return whether a cell is what a spreadsheet's user writes in front of a row of sums."""
    return column_name(cell).rstrip(":") in _TOTALS


def has_only_data(columns: dict[int, TextColumn], header: HeaderLine) -> bool:
    """Return whether no row can be blank, a repeated header, a total or a lone note."""
    # No label has a digit, and a first column of ids may have a million distinct cells.
    first = columns[0].texts
    labels = first.filter(pc.invert(pc.match_substring_regex(first, "[0-9]"))).to_pylist()
    if any(is_total_label(cell) or column_name(cell) == header.names[0] for cell in labels):
        return False
    naming = _naming_columns(header)
    if naming and not _each_row_has(1, [columns[at] for at in naming if at in columns], _NO_NAME):
        return False
    return _each_row_has(2, list(columns.values()), _BLANKS)


def _each_row_has(count: int, columns: list[TextColumn], other_than: Sequence[str]) -> bool:
    """Return whether each row has at least `count` cells that are none of these texts."""
    filled = np.zeros((), np.int32)
    for column in columns:
        filled = filled + ~TextColumn(column.codes, pc.ascii_lower(column.texts)).among(*other_than)
        if filled.min() >= count:
            return True
    return False


def _naming_columns(header: HeaderLine) -> list[int]:
    """Return the columns that say what a row is about. A row of sums leaves them empty.

    There are none if the table has too few to tell by, or is one of msKPP's, which has a total.
    """
    naming = [at for at, name in enumerate(header.names) if name and not _AMOUNT.search(name)]
    return naming if len(naming) > 1 and header.names[0] not in _WITH_OWN_TOTAL else []


def data_rows(
    path: Path, body: str, header: HeaderLine, log: NoticeLog
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its line, unless it is blank, a repeated header, a total or cut short."""
    names, naming = header.names, _naming_columns(header)
    width = max(at for at, name in enumerate(names) if name) + 1
    lines = io.TextIOWrapper(io.BytesIO(body.encode()), "utf-8")
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    try:
        for row in reader:
            line = header.line + reader.line_num
            filled = len(list(islice(filter(str.strip, row), 2)))
            is_blank = all(cell.strip().lower() in _BLANKS for cell in row)
            if is_blank or [column_name(cell) for cell in row[:2]] == names[:2]:
                continue
            if len(row) > len(names) and any(cell.strip() for cell in row[width:]):
                raise StreamscopeError(
                    f"{path}, line {line}: it has more cells than the header. If its numbers have "
                    "decimal commas, save the file with decimal points or with semicolons between "
                    "cells."
                )
            if is_total_label(row[0]) and names[0] not in _WITH_OWN_TOTAL:
                log.inform("total-row", file=path.name)
            elif len(row) < width or filled == 1:
                log.warn("short-row", file=path.name)
            elif naming and all(row[at].strip().lower() in _NO_NAME for at in naming):
                log.inform("total-row", file=path.name)
            else:
                yield line, row[:width]
    except csv.Error as error:
        line = header.line - 1 + reader.line_num
        raise StreamscopeError(f"{path}, line {line}: {error}.") from error
