"""Finds the header of a CSV file, whatever its separator, letter case and title rows."""

import csv
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

IsHeader = Callable[[Sequence[str]], object]

SEPARATORS = ",;\t|"
HEAD_BYTES = 65_536
MAX_TITLE_ROWS = 50
# The profiler joins these words with underscores. A user may retype them with spaces.
_METRIC_IN_WORDS = re.compile(
    r"(ai[cv][ _])?(ai[cv]|aicore|total|cube|mac|vec|scalar|mte[123]|fixpipe|icache)([ _]exe)?"
    r"[ _](time\(us\)|ratio|cycles|miss[ _]rate|utilization\(%\))"
)


class HeaderLine(NamedTuple):
    line: int  # counted from 1
    separator: str
    titles: list[str]
    names: list[str]  # empty for a column without a title


@lru_cache(4096)
def column_name(title: str) -> str:
    """Return a column's title in the one spelling that the readers ask for."""
    name = re.sub(r"\s+", " ", normalize("NFKC", title).strip('\ufeff \t"').lower())
    name = name.replace(" (", "(")
    return name.replace(" ", "_") if _METRIC_IN_WORDS.fullmatch(name) else name


def find_header(text: str, is_header: IsHeader) -> HeaderLine | None:
    for number, line in enumerate(text[:HEAD_BYTES].splitlines()[:MAX_TITLE_ROWS], 1):
        for separator in sorted(SEPARATORS, key=lambda mark: -line.count(mark)):
            titles = next(
                csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True)
            )
            if is_header(names := [column_name(title) for title in titles]):
                return HeaderLine(number, separator, titles, names)
    return None


def below_header(text: str, header: HeaderLine) -> str:
    return text[sum(map(len, text[: 2 * HEAD_BYTES].splitlines(keepends=True)[: header.line])) :]


def repeated_name(header: HeaderLine) -> str | None:
    return next((name for name in header.names if name and header.names.count(name) > 1), None)
