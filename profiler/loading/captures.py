"""Reads a capture: the files of one run, in one folder, that make one profile."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.loading.prepared_joins import PreparedJoins
from streamscope.profiler.readers.checks import checked
from streamscope.profiler.readers.databases.files import has_cut_log
from streamscope.profiler.readers.reader import Reader, Reading
from streamscope.profiler.readers.registry import KINDS, READERS
from streamscope.profiler.readers.text import Progress
from streamscope.profiler.readers.typed_tables.classes import with_communication_marked
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.merge import with_part
from streamscope.profiler.tables.notices import with_notices
from streamscope.profiler.tables.profile import Profile


@dataclass
class Capture:
    """Holds the files of one capture, by the name of their kind."""

    files: dict[str, list[Path]] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        return [path for paths in self.files.values() for path in paths]

    @property
    def has_timeline(self) -> bool:
        return any(KINDS[kind].is_timeline for kind in self.files)

    @cached_property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.paths)

    def absolute(self) -> "Capture":
        return Capture(
            {kind: list(map(Path.absolute, paths)) for kind, paths in self.files.items()}
        )


def read_capture(capture: Capture, store: ArgumentStore, progress: Progress) -> Profile:
    """Read a capture. A side file that cannot be read is left out, with a warning."""
    readers = [reader for reader in READERS if any(k.name in capture.files for k in reader.kinds)]
    with ThreadPoolExecutor(1) as thread:
        prepared = PreparedJoins(capture.files, store, thread, readers)
        reading, profile = Reading(capture.files, store, prepared.watching(progress)), None
        for reader in readers:
            try:
                profile = _add(reader, reading, profile, prepared)
            except StreamscopeError as error:
                if any(kind.is_timeline and kind.name in capture.files for kind in reader.kinds):
                    raise
                reading.failures.append(error)
    if profile is None:
        raise reading.failures[0]
    for database in filter(has_cut_log, capture.paths):
        reading.log.warn("database-log-cut-short", file=database.name)
    for failure in reading.failures:
        reading.log.warn("left-out", reason=str(failure))
    return with_notices(checked(with_communication_marked(profile)), reading.log.notices())


def _add(
    reader: Reader, reading: Reading, profile: Profile | None, prepared: PreparedJoins
) -> Profile | None:
    """Return the profile with what one reader adds to it."""
    if profile and Capture(dict(reading.files)).has_timeline:
        if reader.prepare_join:
            return prepared.join(reader, profile, reading)
        if reader.join:
            return reader.join(profile, reading)
    part = reader.read(reading)
    return with_part(profile, part) if profile and part else profile or part
