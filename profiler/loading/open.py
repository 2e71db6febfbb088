"""Opens paths as one profile, through the cache."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.loading import cache, parallel
from streamscope.profiler.loading.archive_members import is_archive
from streamscope.profiler.loading.archives import extracted
from streamscope.profiler.loading.captures import Capture, read_capture
from streamscope.profiler.loading.discover import find_captures
from streamscope.profiler.loading.merge import merge_traces
from streamscope.profiler.readers.databases.files import without_companions
from streamscope.profiler.readers.text import Progress
from streamscope.profiler.readers.typed_tables.classes import (
    rules_digest,
    with_communication_marked,
)
from streamscope.profiler.tables import saved
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.notices import NoticeLog, with_notices
from streamscope.profiler.tables.profile import Profile

Watcher = Callable[[int, int], None]  # gets the bytes read and their total; may raise to cancel


@dataclass(frozen=True)
class Opened:
    """Holds an open profile, and where it came from."""

    key: str  # the same for as long as the input is
    profile: Profile
    paths: tuple[str, ...] = ()  # from which it can be opened again


@dataclass(frozen=True)
class Inputs:
    """Holds the captures that some paths stand for, before they are read."""

    name: str
    captures: list[Capture]
    log: NoticeLog
    size: int
    shown: Callable[[str], str] = str  # gives the path by which the user knows a file

    def progress(self, watch: Watcher) -> Progress:
        """Return a function that adds up the bytes read and reports them to `watch`."""
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            watch(done, self.size)

        return advance


def open_paths(
    paths: Sequence[Path],
    watch: Watcher = lambda done, total: None,
    uploaded: bool = False,
    cluster: str | None = None,
    store: ArgumentStore | None = None,
    tell_key: Callable[[str], None] = lambda key: None,
) -> Opened:
    """Open paths as one profile, from the cache if they have not changed.

    An uploaded profile keeps no path, because its files are removed once they are read.
    With a `store`, what has to be read is not added to the cache, and leaves its arguments there.
    `tell_key` gets the profile's key before anything is read.
    """

    def find_or_read(key: str, read: Callable[[ArgumentStore], Profile]) -> Profile:
        tell_key(key)
        return cache.find(key) or (read(store) if store else cache.add(key, read))

    paths = _expanded(paths)
    with _reading(paths):
        resolved = tuple(printable(path.resolve()) for path in paths)
        sources = () if uploaded else resolved
        if any(map(is_archive, paths)):
            return _open_archives(paths, sources, watch, cluster, find_or_read)
        if not (inputs := find_inputs(paths)):
            folder = _saved_folder(paths[0]) or paths[0]
            key = cache.key(resolved, [folder / saved.MANIFEST], rules_digest())
            return Opened(key, with_communication_marked(saved.read(folder)), sources)
        files = [file for capture in inputs.captures for file in capture.paths]
        key_before = parallel.cache_key(files)
        # The names of several inputs label their lanes. The name of one only names the profile.
        labels = inputs.name if len(paths) > 1 else ""
        key = cache.key(resolved, [], key_before, labels, repr(inputs.log))

    def named(profile: Profile) -> Profile:
        return _named(profile, inputs.name, sources)

    def read(store: ArgumentStore) -> Profile:
        attempt = replace(inputs, log=deepcopy(inputs.log))  # the cache may try twice
        profile = _read(attempt, store, attempt.progress(watch), cluster)
        notices = [*attempt.log.notices(), *parallel.change_notices(files, key_before)]
        return with_notices(named(profile), notices)

    return Opened(key, named(find_or_read(key, read)), sources)


def _open_archives(
    paths: list[Path],
    sources: tuple[str, ...],
    watch: Watcher,
    cluster: str | None,
    find_or_read: Callable[[str, Callable[[ArgumentStore], Profile]], Profile],
) -> Opened:
    """Open paths of which some are archives. If the cache has them, nothing is extracted."""
    archives = {
        path: printable(path if sources else path.name) for path in paths if is_archive(path)
    }
    others = find_captures([path for path in paths if path not in archives], log := NoticeLog())
    files = [*archives, *(file for capture in others for file in capture.paths)]
    key_before, size = parallel.cache_key(files), sum(path.stat().st_size for path in archives)
    resolved = [printable(path.resolve()) for path in paths]
    key = cache.key(resolved, [], key_before, _name(paths), repr(log))

    def named(profile: Profile) -> Profile:
        return _named(profile, _name(paths), sources)

    def read(store: ArgumentStore) -> Profile:
        # Extracting is the first half of the progress, and reading the second.
        with extracted(archives, lambda done: watch(done, 2 * size)) as extraction:
            folders = [extraction.folders.get(path, path) for path in paths]
            if inputs := find_inputs(folders):
                members = [file for capture in inputs.captures for file in capture.paths]
                extraction.check_compressed(members, lambda: watch(size, 2 * size))
                progress = inputs.progress(lambda done, total: watch(total + done, 2 * total))
                profile = _read_extracted(
                    replace(inputs, shown=extraction.shown), store, progress, cluster
                )
            else:
                profile = with_communication_marked(saved.read(folders[0]))
        profile = extraction.with_shown_notices(named(profile))
        return with_notices(profile, parallel.change_notices(files, key_before))

    return Opened(key, named(find_or_read(key, read)), sources)


def _read_extracted(
    inputs: Inputs, store: ArgumentStore, progress: Progress, cluster: str | None
) -> Profile:
    """Read the inputs, and keep no cache entry for a file that is about to be removed."""
    try:
        return with_notices(_read(inputs, store, progress, cluster), inputs.log.notices())
    finally:
        for capture in inputs.captures:
            if inputs.shown(str(capture.paths[0])) != str(capture.paths[0]):
                cache.discard(parallel.cache_key(capture.paths))


def _named(profile: Profile, name: str, sources: tuple[str, ...]) -> Profile:
    return replace(profile, metadata=replace(profile.metadata, name=name, sources=sources))


def _name(paths: Sequence[Path]) -> str:
    name = " + ".join(printable(path.absolute().name) or "/" for path in paths[:3])
    return name + (f" + {len(paths) - 3} more" if len(paths) > 3 else "")


def find_inputs(paths: Sequence[Path]) -> Inputs | None:
    """Return the captures in these paths, or None for a saved profile or an archive."""
    paths, log = _expanded(paths), NoticeLog()
    with _reading(paths):
        if any(map(is_archive, paths)):
            return None
        if folders := [path for path in map(_saved_folder, paths) if path]:
            if len(paths) > 1:
                raise StreamscopeError(
                    f"{folders[0]} is a saved profile, which cannot be merged. Open it on its own."
                )
            return None
        captures = find_captures(paths, log)
        return Inputs(_name(paths), captures, log, sum(capture.size for capture in captures))


def printable(path: Path | str) -> str:
    """Return a path as valid text. A file name may hold bytes that are not text."""
    return os.fsencode(path).decode(errors="replace")


def _expanded(paths: Sequence[Path]) -> list[Path]:
    expanded = [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111 (it never raises)
    return without_companions(expanded)


@contextmanager
def _reading(paths: Sequence[Path]) -> Iterator[None]:
    """Turn an error of the operating system into a message that names the file."""
    try:
        yield
    except OSError as error:
        message = f"{error.filename or paths[0]} cannot be read: {error.strerror}."
        raise StreamscopeError(message) from error


def _saved_folder(path: Path) -> Path | None:
    folder = path.parent if path.name == saved.MANIFEST else path
    return folder if saved.is_saved(folder) else None


def _read(inputs: Inputs, store: ArgumentStore, progress: Progress, cluster: str | None) -> Profile:
    if len(inputs.captures) == 1 and not cluster:
        profile = read_capture(inputs.captures[0], store, progress)
        return replace(profile, arguments=store.table())
    profiles = parallel.mapped_profiles(inputs.captures, cluster, progress, inputs.log)
    read = {Path(inputs.shown(str(file))): profile for file, profile in profiles}
    return merge_traces(read, inputs.log) if len(read) > 1 else next(iter(read.values()))
