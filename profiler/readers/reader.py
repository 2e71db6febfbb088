"""Defines what a reader declares: how its files are recognised, grouped and read."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from streamscope.profiler.readers.text import Progress
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.notices import NoticeLog
from streamscope.profiler.tables.profile import Profile

JSON_NAMES = re.compile(r".*\.(jsonl?|chrome_trace|trace)(\.gz|\.xz|\.zst)?", re.I)
CSV_NAMES = re.compile(r".*\.[ct]sv", re.I)


@dataclass(frozen=True)
class FileKind:
    """Describes one kind of file. `starts` or `columns` recognises it by its content."""

    name: str  # messages show it, so use the name that the file usually has
    file_names: re.Pattern[str]  # in a folder, only files with such a name are looked into
    starts: Callable[[str], bool] | None = None  # tests the start of the file's text
    columns: Callable[[Sequence[str]], bool] | None = None  # tests a CSV header, in lower case
    confirm: Callable[[Path], bool] = lambda file: True  # after `starts`, as for a database
    # A capture is one "file", or takes the files of a "folder", or takes "all" below the path.
    grouping: Literal["file", "folder", "all"] = "folder"
    is_timeline: bool = False  # the other files of its folder add to it
    belongs_to: str | None = None  # the kind of file that it adds to, if that is no timeline
    family: str | None = None  # choosing a file also opens those of its family beside it
    stands_alone: bool = True  # it says something without that file
    latest_only: bool = False  # a later export repeats an earlier one
    repeats: str | None = None  # a kind that makes this one needless
    includes: tuple[str, ...] = ()  # the kinds of side file whose content it already holds
    # Where such files may lie, when the file that they add to was chosen on its own.
    beside: Callable[[Path], Iterable[Path]] = lambda main: ()


@dataclass
class Reading:
    """Holds the files of one capture, by kind, and what a reader needs to read them."""

    files: Mapping[str, list[Path]]
    store: ArgumentStore
    progress: Progress
    log: NoticeLog = field(default_factory=NoticeLog)
    failures: list[Exception] = field(default_factory=list)  # of files that were left out


@dataclass(frozen=True)
class Reader:
    """Reads one format. Both functions are called only if a file of one of its kinds is there."""

    kinds: tuple[FileKind, ...]
    read: Callable[[Reading], Profile | None]  # None if all its files were left out
    # Adds to the capture's timeline. Without either, the result of `read` is merged in.
    join: Callable[[Profile, Reading], Profile] | None = None
    # In place of `join`, for work that can be done while the timeline is still read. It runs on a
    # thread, must leave the store alone, and returns the function that does the rest.
    prepare_join: Callable[[Reading], Callable[[Profile], Profile]] | None = None
