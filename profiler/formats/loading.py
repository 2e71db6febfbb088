"""Opens paths as one profile, through the cache."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache as once
from pathlib import Path

from profiler.errors import StreamscopeError
from profiler.formats.captures import Capture, read_capture
from profiler.formats.discover import find_captures
from profiler.formats.producers.ascend import rank_of
from profiler.formats.text import Progress
from profiler.formats.together import together
from profiler.tables import cache, saved
from profiler.tables.arguments import ArgumentStore
from profiler.tables.profile import Profile, with_notices
from profiler.tables.troubles import Troubles

Watcher = Callable[[int, int], None]  # told the bytes read so far and in all; may raise to cancel


@dataclass(frozen=True)
class Opened:
    key: str  # the same for as long as the input is
    profile: Profile
    paths: tuple[str, ...] = ()  # from which it can be opened again


def load(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> Profile:
    """Opens a file, a vendor's output folder or a saved profile. Several files make one."""
    return open_paths([Path(each) for each in (path, *more)]).profile


def open_paths(
    paths: Sequence[Path], watch: Watcher = lambda done, total: None, uploaded: bool = False
) -> Opened:
    """An uploaded profile keeps no path, as its files are removed once they are read."""
    paths = [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111 (it never raises)
    try:
        sources = () if uploaded else tuple(printable(path.resolve()) for path in paths)
        if folders := [path for path in map(_saved_folder, paths) if path]:
            if len(paths) > 1:
                raise StreamscopeError(f"{folders[0]} is a saved profile, which opens on its own.")
            key = cache.key([folders[0] / saved.MANIFEST])
            return Opened(key, saved.read(folders[0]), sources)
        troubles = Troubles()
        found = [capture for path in paths for capture in find_captures(path, troubles)]
        captures = list({capture.paths[0].resolve(): capture for capture in found}.values())
        files = [file for capture in captures for file in capture.paths]
        ranks = [rank_of(file.absolute()) for file in files]
        key = cache.key(files, _reader_version(), *sources, repr((troubles, ranks)))
        total = sum(file.stat().st_size for file in files)
    except OSError as error:
        message = f"{error.filename or paths[0]} cannot be read: {error.strerror}."
        raise StreamscopeError(message) from error

    def read(store: ArgumentStore) -> Profile:
        profile = _read(captures, store, _counting(watch, total), troubles)
        name = " + ".join(printable(path.absolute().name) or "/" for path in paths[:3])
        name += f" + {len(paths) - 3} more" if len(paths) > 3 else ""
        metadata = replace(profile.metadata, name=name, sources=sources)
        return with_notices(replace(profile, metadata=metadata), troubles.notices())

    return Opened(key, cache.find(key) or cache.add(key, read), sources)


def printable(path: Path | str) -> str:
    """A file name may hold bytes that are not text."""
    return os.fsencode(path).decode(errors="replace")


def _saved_folder(path: Path) -> Path | None:
    folder = path.parent if path.name == saved.MANIFEST else path
    return folder if saved.is_saved(folder) else None


def _counting(watch: Watcher, total: int) -> Progress:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        watch(done, total)

    return advance


def _read(
    captures: list[Capture], store: ArgumentStore, progress: Progress, troubles: Troubles
) -> Profile:
    read: dict[Path, Profile] = {}
    failures = []
    for capture in captures:
        try:
            read[capture.paths[0]] = read_capture(capture, store, progress)
        except StreamscopeError as error:
            failures.append(error)
            troubles.warn(f"Left out: {error}")
    if not read:
        raise failures[0]
    profile = together(read, troubles) if len(read) > 1 else next(iter(read.values()))
    return replace(profile, arguments=store.table())


@once
def _reader_version() -> str:
    """A digest of the readers' source, so that no change to them can meet a stale cache."""
    library = Path(__file__).parent.parent
    files = sorted(
        [
            *library.glob("formats/**/*.py"),
            *library.glob("tables/*.py"),
            library / "analysis/pipe_names.py",
        ]
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
