"""Keeps imported profiles in the user's cache folder, in their saved form."""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from streamscope.profiler.cache_folder import DIGEST_LENGTH, PROFILES, cache_folder, digest
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.databases.files import pending_logs
from streamscope.profiler.tables import saved
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.profile import Profile
from streamscope.profiler.tables.staging import staging

SIZE_CAP = 20 * 2**30
ABANDONED_AFTER_S = 24 * 3600


class CacheError(StreamscopeError):
    """Reports a failure of the cache, for which the input is not to blame."""


def folder(part: str = PROFILES) -> Path:
    return cache_folder() / part


def key(source: Sequence[str], files: Iterable[Path], *more: str) -> str:
    """Return an entry's name: a digest of what was opened, then one of its present state.

    The state covers each file's size and times, those of a database's logs, and `more`.
    """
    stats = [
        (part.resolve(), part.stat()) for file in files for part in (file, *pending_logs(file))
    ]
    state = [(str(file), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in stats]
    return digest(tuple(source)) + digest((state, more))


def find(entry: str) -> Profile | None:
    """Return a cached profile, or None. A damaged entry is removed, to be imported again."""
    path = folder() / entry
    if not path.exists():
        return None
    try:
        profile = saved.read(path, memory_map=True)
    except (StreamscopeError, FileNotFoundError):
        shutil.rmtree(path, ignore_errors=True)
        return None
    except OSError as error:
        raise CacheError(f"The cache in {folder()} cannot be read: {error}.") from error
    with suppress(OSError):
        os.utime(path)  # the least recently used entries go first
    return profile


def add(entry: str, read: Callable[[ArgumentStore], Profile]) -> Profile:
    """Run `read`, keep its profile, and return that mapped from disk.

    If the disk fills up, the other entries are removed and `read` runs again.
    """
    target = folder() / entry
    with writing():
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(OSError):  # another process may be tidying too
            _remove_outdated(entry)
        try:
            _write(target, read)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not entries():
                raise
            _shrink(0)
            _write(target, read)
    profile = saved.read(target, verify=False, memory_map=True)
    with suppress(OSError):
        # On a small disk, the cache leaves at least as much room as it takes.
        used = _size(folder())
        if used > (limit := min(SIZE_CAP, (shutil.disk_usage(folder()).free + used) // 2)):
            _shrink(limit, keep=target)
    return profile


@contextmanager
def writing() -> Iterator[None]:
    """Turn an error of the operating system into a message about the cache."""
    try:
        yield
    except OSError as error:
        raise CacheError(
            f"The cache in {folder()} cannot be written: {saved.cause_of(error)}. "
            "Free some space or set STREAMSCOPE_CACHE_DIR to another folder."
        ) from error


def _write(target: Path, read: Callable[[ArgumentStore], Profile]) -> None:
    with staging(folder()) as work:
        store = ArgumentStore(work)
        saved.write(read(store), work, store.files, store.spilled)
        pa.default_memory_pool().release_unused()  # the tables come back mapped from the disk
        try:
            work.rename(target)
        except OSError:
            if not saved.is_saved(target):  # else another process imported it first
                raise


def discard(entry: str) -> None:
    _remove(folder() / entry)


def make_room(size: int) -> bool:
    """Remove old entries until `size` bytes are free. Return False if that cannot be reached."""
    missing = size - shutil.disk_usage(folder().parent).free
    if missing <= 0:
        return True
    used = sum(map(_size, entries()))
    if missing <= used:
        _shrink(used - missing)
    return missing <= used


def entries() -> list[Path]:
    """Return the folders of the cached profiles, most recently used first."""
    folders = [path for path in folder().glob("[!.]*") if saved.is_saved(path)]
    return sorted(folders, key=lambda path: -path.stat().st_mtime)


def _size(entry: Path | str) -> int:
    """Return the bytes in a folder, without what is still being written.

    This runs for the whole cache after each rank of a job, where `Path.rglob` would be too slow.
    """
    with os.scandir(entry) as children:
        return sum(
            _size(child.path) if child.is_dir() else _size_on_disk(child.stat())
            for child in children
            if not child.name.startswith(".")
        )


def _size_on_disk(file: os.stat_result) -> int:
    """Return a file's size without the zeros that take no space. Windows does not tell those."""
    return min(file.st_size, 512 * getattr(file, "st_blocks", file.st_size))


def _shrink(limit: int, keep: Path | None = None) -> None:
    """Remove the least recently used entries until the others fit in `limit` bytes."""
    total = 0
    for path in entries():
        total += _size(path)
        if total > limit and path != keep:
            _remove(path)


def _remove_outdated(entry: str) -> None:
    """Remove earlier imports of the same inputs, and uploads that were never finished."""
    for path in folder().glob(f"{entry[:DIGEST_LENGTH]}*"):
        if path.name != entry:
            _remove(path)
    for path in folder("uploads").glob(".partial-*"):
        if time.time() - path.stat().st_mtime > ABANDONED_AFTER_S:
            shutil.rmtree(path)


def _remove(entry: Path) -> None:
    # This needs no free space. If it is interrupted, `find` sees a damaged entry and removes it.
    shutil.rmtree(entry, ignore_errors=True)
