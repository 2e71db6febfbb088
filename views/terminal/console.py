"""Prints progress and notices on standard error."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from streamscope.profiler import workers
from streamscope.profiler.loading.open import Opened, Watcher, open_paths
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.notices import notices
from streamscope.profiler.tables.profile import Profile
from streamscope.views.notices import message


def plain(text: str) -> str:
    """Replace control characters, so that a name from a file cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def say(message: str) -> None:
    print(plain(message), file=sys.stderr)


def say_notices(profile: Profile) -> None:
    for notice in notices(profile):
        say(f"{notice.level}: {message(notice)}")


@contextmanager
def progress_bar(label: str) -> Iterator[Watcher]:
    """Yield a function that reports progress. The bar is shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(plain(label)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def opened(
    paths: Sequence[Path], cluster: str | None = None, store: ArgumentStore | None = None
) -> Opened:
    """Open the paths as one profile, with a progress bar, and print its notices."""
    with progress_bar(f"Reading {paths[0].name}") as watch:
        result = open_paths(paths, watch, cluster=cluster, store=store)
    workers.stop_early()  # if they were not needed, they must not stay while the command works
    say_notices(result.profile)
    return result
