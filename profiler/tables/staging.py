"""Outputs are built in a hidden folder beside their target, and moved into place when whole."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".streamscope-partial-"


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """An empty folder, on the target's file system so that a rename can finish the job."""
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


def _remove_abandoned(parent: Path) -> None:
    """The system frees the lock of a process that was killed."""
    from filelock import FileLock

    for work in list(parent.glob(f"{PREFIX}*/work")):
        with suppress(OSError):
            FileLock(work.parent / "lock").acquire(blocking=False).lock.release()
            shutil.rmtree(work.parent)
