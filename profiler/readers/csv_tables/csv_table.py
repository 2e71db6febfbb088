"""Holds the cells of a CSV file, and converts its columns to text and numbers.

A cell that repeats is mostly converted once. Arrow converts plain numbers, and only another
spelling, such as `1.234,5` or `12%`, is looked at in Python.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.tables.columns import Array, to_numpy
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.raw_fields import text_and_edges
from streamscope.profiler.tables.text_column import TextColumn

MISSING_MARKS = ("-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
_MEASURED = re.compile(r"\(|ratio|cycle")
_SCANNED_ROWS = 256
_INFINITE = re.compile(r"[-+]?inf(inity)?|#div/0!", re.I)  # a profiler divided by zero
_AMBIGUOUS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}%?")
_EPOCH = re.compile(r"[0-9]{13,18}\.[0-9]+")
_NUMBER_FORMATS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([{groups} \xa0\u202f']\d{{3}})+|\d*)(\{mark}\d*)?(e[-+]?\d+)?%?",
        re.I | re.A,
    )
    for mark, groups in ((".", ","), (",", "."))
}


@dataclass(eq=False)
class CsvTable:
    """Holds the columns of a CSV file as text. They are asked for by their lower-case names."""

    path: Path
    titles: dict[str, str]  # each column's name, in lower case, and as the file has it
    cells: dict[str, TextColumn]  # without the spaces around them
    locate: Callable[[int], tuple[Path, int]]  # gives the file and line of a row
    log: NoticeLog
    # Columns that Arrow has read as numbers. They have no cells, so only `floats` gives them.
    parsed: dict[str, Array] = field(default_factory=dict)
    first_row: int = 0  # if the table is a part of a longer one
    _columns: dict[str, TextColumn] = field(default_factory=dict)
    _decimals: dict[tuple[str, ...], TextColumn] = field(default_factory=dict)
    _plain: dict[str, bool] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())).codes)

    @property
    def names(self) -> list[str]:
        return list(self.titles)

    def column(self, *names: str) -> TextColumn:
        """Return the first of these columns that the file has. A missing value is empty."""
        name = self._first_of(names)
        assert name not in self.parsed
        if name not in self.cells:
            return TextColumn(np.zeros(len(self), np.int32), pa.array([""]))
        if name not in self._columns:
            self._columns[name] = _without_missing_marks(self.cells[name])
        return self._columns[name]

    def decimals(self, *names: str) -> TextColumn:
        """Return a column of numbers as plain text, so that a time keeps all its 19 digits."""
        if names not in self._decimals:
            cells = self.column(*names)
            is_done = self.decimal_mark == "." and self._is_plain(self._first_of(names))
            self._decimals[names] = cells if is_done else self._with_plain_numbers(cells, names)
        return self._decimals[names]

    def floats(self, *names: str) -> Array:
        """Return a column of numbers, with NaN for a missing value."""
        if (name := self._first_of(names)) in self.parsed:
            return self.parsed[name]
        if name not in self.cells:
            return np.full(len(self), np.nan)
        decimals = self.decimals(*names)
        return parse_floats(decimals.texts)[decimals.codes]

    def texts(self, *names: str) -> list[str | None]:
        """Return a column of a small table as a list, with None for a missing value."""
        return [cell or None for cell in self.column(*names).to_texts().to_pylist()]

    def numbers(self, *names: str) -> list[float | None]:
        """Return the numbers of a small table as a list, with None for a missing value."""
        return list(pa.array(self.floats(*names), from_pandas=True).to_pylist())

    def part(self, first: int, count: int) -> "CsvTable":
        """Return some consecutive rows as a table, with a log of its own."""
        rows = slice(first, first + count)
        cells = {name: column[rows].compact() for name, column in self.cells.items()}
        part = CsvTable(self.path, self.titles, cells, self.locate, NoticeLog(), first_row=first)
        part.decimal_mark = self.decimal_mark
        return part

    def _first_of(self, names: Sequence[str]) -> str:
        return next((name for name in names if name in self.titles), "")

    def _is_plain(self, name: str) -> bool:
        """Return whether all of a column's numbers are only digits, with at most one point."""
        if name not in self._plain:
            is_plain, texts = False, self.column(name).texts
            if _may_be_plain_numbers(texts):
                with suppress(pa.ArrowInvalid):
                    is_plain = not np.any(parse_floats(texts) >= 1e18)
            self._plain[name] = is_plain
        return self._plain[name]

    def _with_plain_numbers(self, cells: TextColumn, names: Sequence[str]) -> TextColumn:
        whole_digits = "1,18" if self.decimal_mark == "." else "13,18"
        plain = rf"^(-?([0-9]{{1,18}}|[0-9]{{{whole_digits}}}\.[0-9]+))?$"
        is_unusual = pc.invert(pc.match_substring_regex(cells.texts, plain))
        if not (unusual := np.flatnonzero(to_numpy(is_unusual)).tolist()):
            return cells
        title = self.titles[self._first_of(names)]
        counts, respelled = np.bincount(cells.codes), []
        for code, cell in zip(unusual, cells.texts.filter(is_unusual).to_pylist(), strict=True):
            if _INFINITE.fullmatch(cell):
                self.log.warn("infinite-value", counts[code], file=self.path.name)
                respelled.append("")
                continue
            try:
                respelled.append(_plain_number(cell, self.decimal_mark, title))
            except ValueError as error:
                file, line = self.locate(self.first_row + int(np.argmax(cells.codes == code)))
                message = f"{file}, line {line}: {title} is {cell!r}, {error}"
                raise StreamscopeError(message) from error
        texts = pc.replace_with_mask(cells.texts, is_unusual, pa.array(respelled, pa.string()))
        return TextColumn(cells.codes, texts)

    @cached_property
    def decimal_mark(self) -> str | None:
        """Return the decimal mark of the first unambiguous number; None if it stays unclear."""
        if all(map(self._is_plain, filter(_MEASURED.search, self.cells))):
            return "."
        has_commas = False
        for cell in self._measured_cells():
            fitting = [mark for mark, written in _NUMBER_FORMATS.items() if written.fullmatch(cell)]
            if len(fitting) == 1 and not _EPOCH.fullmatch(cell):
                return fitting[0]
            has_commas |= len(fitting) == 2 and "," in cell
        return None if has_commas else "."

    def _measured_cells(self) -> Iterator[str]:
        """Yield the cells of the columns that hold measurements, row by row."""
        columns = [cells for name, cells in self.cells.items() if _MEASURED.search(name)]
        for first in range(0, len(self), _SCANNED_ROWS):
            rows = np.arange(first, min(first + _SCANNED_ROWS, len(self)))
            for row in zip(*(cells[rows].to_texts().to_pylist() for cells in columns), strict=True):
                yield from row


def _without_missing_marks(cells: TextColumn) -> TextColumn:
    if _may_be_plain_numbers(cells.texts):
        return cells
    is_missing = pc.is_in(pc.ascii_lower(cells.texts), pa.array(MISSING_MARKS))
    if not is_missing.true_count:
        return cells
    return TextColumn(cells.codes, pc.if_else(is_missing, "", cells.texts))


def _may_be_plain_numbers(texts: pa.Array) -> bool:
    """Return whether the texts have only digits, points and `/`, which lies between in ASCII."""
    return bool(np.all(text_and_edges(texts)[0] - np.uint8(ord(".")) <= ord("9") - ord(".")))


def parse_floats(decimals: pa.Array) -> Array:
    """Return plain numbers as floats, with NaN for an empty text."""
    if not np.diff(text_and_edges(decimals)[1]).all():
        decimals = pc.if_else(pc.equal(decimals, ""), None, decimals)
    return to_numpy(decimals.cast(pa.float64()), np.nan)


def _plain_number(cell: str, decimal_mark: str | None, title: str) -> str:
    """Return a number with a decimal point and no thousands marks. Refuse a doubtful one."""
    # A spreadsheet leaves a time that ends in a tab as text, with the point it had.
    mark = "." if _EPOCH.fullmatch(cell) else decimal_mark
    if mark is None and _AMBIGUOUS.fullmatch(cell):
        raise ValueError(
            "and nothing in the file shows whether that is a decimal or a thousands mark. "
            "Save it with a decimal point and no thousands separator."
        )
    if not _NUMBER_FORMATS[mark or "."].fullmatch(cell) or not re.search(r"^\W*\d", cell):
        raise ValueError("which is not a number.")
    plain = re.sub(rf"[^-+eE0-9\{mark or '.'}]", "", cell).replace(",", ".")
    if not abs(float(plain)) < 2**62:
        raise ValueError("which is too large.")
    return repr(float(plain) / 100) if cell.endswith("%") and "%" not in title else plain


def concatenate(tables: Sequence[CsvTable]) -> CsvTable:
    """Return the rows of several files as one table. Columns are matched by their names."""
    if len(tables) == 1:
        return tables[0]
    titles = {name: title for table in tables for name, title in table.titles.items()}
    cells = {}
    for name in titles:
        parts = [table.cells.get(name) or table.column(name) for table in tables]
        cells[name] = TextColumn.of(pa.chunked_array([part.to_arrow() for part in parts]))
    first_rows = np.cumsum([0, *map(len, tables)])
    locators = [table.locate for table in tables]

    def locate(row: int) -> tuple[Path, int]:
        at = int(np.searchsorted(first_rows, row, side="right")) - 1
        return locators[at](row - int(first_rows[at]))

    return CsvTable(tables[0].path, titles, cells, locate, tables[0].log)
