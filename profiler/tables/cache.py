"""Imported profiles, kept in the user's cache folder in their saved form."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from profiler.errors import StreamscopeError
from profiler.tables import saved
from profiler.tables.arguments import ArgumentStore
from profiler.tables.profile import Profile
from profiler.tables.staging import staging

SIZE_CAP = 20 * 2**30
ABANDONED_AFTER_S = 24 * 3600


class CacheError(StreamscopeError):
    """No fault of the input's."""


def folder(part: str = "profiles") -> Path:
    root = os.environ.get("STREAMSCOPE_CACHE_DIR") or platformdirs.user_cache_dir("streamscope")
    return Path(root).expanduser() / part


def key(files: Iterable[Path], *more: str) -> str:
    """Changes whenever one of the files does, or anything in `more`."""
    stats = [(file.resolve(), file.stat()) for file in files]
    marks = [(str(file), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in stats]
    return hashlib.sha256(ascii((marks, more)).encode()).hexdigest()[:16]


def find(entry: str) -> Profile | None:
    """The cached profile. A damaged entry is removed, so that it is imported again."""
    path = folder() / entry
    if not path.exists():
        return None
    try:
        profile = saved.read(path)
    except (StreamscopeError, FileNotFoundError):
        shutil.rmtree(path, ignore_errors=True)
        return None
    except OSError as error:
        raise CacheError(f"The cache in {folder()} cannot be read: {error}.") from error
    with suppress(OSError):
        os.utime(path)  # the least recently used entries go first
    return profile


def add(entry: str, read: Callable[[ArgumentStore], Profile]) -> Profile:
    """Runs `read`, keeps its profile, and returns that mapped from disk."""
    target = folder() / entry
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with staging(folder()) as work:
            store = ArgumentStore(work)
            saved.write(read(store), work, store.files)
            try:
                work.rename(target)
            except OSError:
                if not saved.is_saved(target):  # else another process imported it first
                    raise
    except OSError as error:
        raise CacheError(
            f"The cache in {folder()} cannot be written: {saved.cause_of(error)}. "
            "Free some space or set STREAMSCOPE_CACHE_DIR to another folder."
        ) from error
    profile = saved.read(target, verify=False)
    with suppress(OSError):  # another process may be tidying too
        _tidy(keep=target)
    return profile


def entries() -> list[Path]:
    """The cached profiles, most recently used first."""
    found = [path for path in folder().glob("[!.]*") if saved.is_saved(path)]
    return sorted(found, key=lambda path: -path.stat().st_mtime)


def _tidy(keep: Path) -> None:
    total = 0
    for path in entries():
        total += sum(file.stat().st_size for file in path.iterdir())
        if total > SIZE_CAP and path != keep:
            with staging(folder()) as removed:  # so that a kill leaves no half of it
                path.rename(removed / path.name)
    for path in folder("uploads").glob(".partial-*"):
        if time.time() - path.stat().st_mtime > ABANDONED_AFTER_S:
            shutil.rmtree(path)
