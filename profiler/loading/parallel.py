"""Reads each of several captures separately: in this process, in workers or on a cluster."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache as once
from functools import partial
from pathlib import Path
from typing import TypeVar

from streamscope.profiler import workers
from streamscope.profiler.cluster import WorkerLost
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.loading import cache
from streamscope.profiler.loading.captures import Capture, read_capture
from streamscope.profiler.readers.producers.ascend import rank_of
from streamscope.profiler.readers.text import Progress, likely_text_size, no_progress
from streamscope.profiler.readers.typed_tables.classes import rules_digest
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.notices import NoticeLog, with_notices
from streamscope.profiler.tables.profile import Profile
from streamscope.profiler.tables.schemas import Notice

Result = TypeVar("Result")

MIN_PARALLEL_BYTES = (
    4 * 2**20
)  # less is read before another process has started, even if compressed


def is_worth_parallel(captures: Sequence[Capture]) -> bool:
    return len(captures) > 1 and sum(capture.size for capture in captures) >= MIN_PARALLEL_BYTES


def map_captures(
    captures: Sequence[Capture],
    function: Callable[[Profile], Result],
    cluster: str | None,
    progress: Progress,
    log: NoticeLog,
    must_be_complete: bool = False,
) -> Iterator[tuple[Path, Result]]:
    """Yield the first file of each capture, and what `function` returns for its profile.

    Few results are held at a time. A capture that cannot be read is left out, unless all are. With
    `must_be_complete`, a dead worker is an error: a result that is cached must not lack a capture
    that could be read the next time.
    """
    jobs = [capture_files.absolute() for capture_files in captures]
    work = partial(_read_and_apply, function, reader_version())
    is_parallel = cluster or is_worth_parallel(captures)
    results = (
        workers.parallel_map(work, jobs, cluster, job_bytes=max(map(_memory_needed, captures)))
        if is_parallel
        else map(work, jobs)
    )
    failures = []
    for capture, result in zip(captures, results, strict=True):
        progress(capture.size)
        if isinstance(result, WorkerLost):
            result = StreamscopeError(
                f"{capture.paths[0]} was not read, because its worker died. The usual cause is "
                "too little memory: give the workers more, and try again."
            )
            if must_be_complete:
                raise result
        if isinstance(result, StreamscopeError):
            failures.append(result)
            log.warn("left-out", reason=str(result))
        else:
            yield capture.paths[0], result
    if len(failures) == len(captures):
        raise failures[0]


def _memory_needed(capture: Capture) -> int:
    """Return about how many bytes of memory it takes to read a capture: as many as its text has."""
    try:
        return sum(map(likely_text_size, capture.paths))
    except OSError:  # reading the capture will report that
        return 0


def mapped_profiles(
    captures: Sequence[Capture], cluster: str | None, progress: Progress, log: NoticeLog
) -> Iterator[tuple[Path, Profile]]:
    """Yield the first file of each capture, and its profile as mapped from our own cache."""
    by_file = {capture.paths[0]: capture.absolute() for capture in captures}
    # Our own workers share the cache, so only those of a cluster need to send their profiles.
    results = map_captures(
        captures, partial(_sent_if, bool(cluster)), cluster, progress, log, must_be_complete=True
    )
    for file, sent in results:
        yield file, _through_cache(by_file[file], cache_key(by_file[file].paths), sent)


def _sent_if(is_wanted: bool, profile: Profile) -> Profile | None:
    return profile if is_wanted else None


def _through_cache(capture: Capture, key: str, sent: Profile | None = None) -> Profile:
    return cache.find(key) or cache.add(key, lambda store: sent or _read(capture, key, store))


def _read_and_apply(
    function: Callable[[Profile], Result], version: str, capture: Capture
) -> Result | StreamscopeError:
    """Read one capture through the cache, and return what `function` makes of it.

    An error that is raised ends the whole job. One that is returned affects only this capture.
    """
    if version != reader_version():
        raise StreamscopeError(
            "A worker has another version of Streamscope, or other kernel classes. Give every "
            "worker the same version and the same STREAMSCOPE_KERNEL_CLASSES."
        )
    try:
        key = cache_key(capture.paths)
    except OSError as error:
        raise StreamscopeError(
            f"A worker cannot read {error.filename}: {error.strerror}. "
            "Every worker must find the files under the same path."
        ) from error
    try:
        profile = _through_cache(capture, key)
    except cache.CacheError:
        raise
    except StreamscopeError as error:
        return error
    return function(profile)


def _read(capture: Capture, key: str, store: ArgumentStore) -> Profile:
    profile = read_capture(capture, store, no_progress)
    return with_notices(profile, change_notices(capture.paths, key))


def change_notices(files: Sequence[Path], key_before: str) -> list[Notice]:
    """Return a warning if the files have changed since their cache key was made."""
    is_same = all(map(Path.exists, files)) and cache_key(files) == key_before
    return [] if is_same else [Notice("warning", "input-changed")]


def cache_key(files: Sequence[Path]) -> str:
    """Return the cache key of one capture."""
    ranks = [rank_of(file.absolute()) for file in files]
    source = ["capture", *(str(file.resolve()) for file in files)]
    return cache.key(source, files, reader_version(), repr(ranks))


def reader_version() -> str:
    """Return a digest of the readers and kernel classes, so that no change meets an old cache."""
    return _source_digest() + rules_digest()


@once
def _source_digest() -> str:
    library = Path(__file__).parent.parent
    files = sorted(
        file
        for part in ("readers", "loading", "tables")
        for file in library.glob(f"{part}/**/*.py")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
