"""Builds an output in a hidden folder beside its target, so that it appears only when whole."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".streamscope-partial-"


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """Yield an empty folder on the target's file system, so that a rename can finish the job."""
    from filelock import FileLock

    _remove_abandoned(parent)
    folder = parent / f"{PREFIX}{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        with FileLock(folder / "lock"):
            (folder / "work").mkdir()
            yield folder / "work"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def removed_on_failure(file: Path) -> Iterator[Path]:
    try:
        yield file
    except BaseException:
        file.unlink(missing_ok=True)
        raise


def _remove_abandoned(parent: Path) -> None:
    """Remove the folders of killed processes, which are those whose lock is free."""
    from filelock import FileLock

    for work in list(parent.glob(f"{PREFIX}*/work")):
        with suppress(OSError):
            FileLock(work.parent / "lock").acquire(blocking=False).lock.release()
            shutil.rmtree(work.parent)
