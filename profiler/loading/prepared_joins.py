"""Reads the side files of a capture on a thread, while its timeline is classified on one core."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path

from streamscope.profiler.readers.reader import Reader, Reading
from streamscope.profiler.readers.registry import KINDS
from streamscope.profiler.readers.text import Progress, no_progress
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.profile import Profile

_BUSY_SHARE = 0.95  # until this much of the timeline is read, its workers use every core


class PreparedJoins:
    """Runs `prepare_join` for the readers that have one, if the capture has a timeline."""

    def __init__(
        self,
        files: Mapping[str, list[Path]],
        store: ArgumentStore,
        thread: Executor,
        readers: Sequence[Reader],
    ) -> None:
        timelines = [path for kind in files if KINDS[kind].is_timeline for path in files[kind]]
        self._waiting = [reader for reader in readers if reader.prepare_join and timelines]
        sizes = [path.stat().st_size for path in timelines if self._waiting]
        self._bytes_to_wait = _BUSY_SHARE * sum(sizes)
        self._files, self._store, self._thread = files, store, thread
        self._started: dict[Reader, tuple[Reading, Future[Callable[[Profile], Profile]]]] = {}
        self._lock = threading.Lock()  # a database reports its progress from several threads

    def watching(self, progress: Progress) -> Progress:
        """Return `progress`, which now also starts the work when the timeline is nearly read."""

        def advance(count: int) -> None:
            progress(count)
            self._bytes_to_wait -= count
            if self._bytes_to_wait <= 0:
                self._start()

        return advance

    def _start(self) -> None:
        with self._lock:
            for reader in self._waiting:
                assert reader.prepare_join
                own = Reading(self._files, self._store, no_progress)
                self._started[reader] = own, self._thread.submit(reader.prepare_join, own)
            self._waiting = []

    def join(self, reader: Reader, profile: Profile, reading: Reading) -> Profile:
        """Return the profile with what the reader adds, and add its notices to `reading`."""
        self._start()
        own, prepared = self._started.pop(reader)
        try:
            return prepared.result()(profile)
        finally:  # only now, so that the notices keep their order
            reading.log.extend(own.log)
            reading.failures += own.failures
