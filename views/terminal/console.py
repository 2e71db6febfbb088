"""Prints progress and notices on standard error."""

import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streamscope.profiler import workers
from streamscope.profiler.loading.open import Opened, Watcher, open_paths
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.notices import notices
from streamscope.profiler.tables.profile import Profile
from streamscope.views.notices import message

LARGE_INPUT = 2**24  # bytes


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
    paths: Sequence[Path],
    cluster: str | None = None,
    meanwhile: Callable[[], object] = lambda: None,
    store: ArgumentStore | None = None,
    when_nearly_read: Callable[[str], None] | None = None,
) -> Opened:
    """Open the paths as one profile, with a progress bar, and print its notices.

    `meanwhile` is called at each step of the progress. Any workers carry on while it runs.
    `when_nearly_read` is called once for a large input, with the profile's key. It may print.
    """
    with ExitStack() as bar:
        show = bar.enter_context(progress_bar(f"Reading {paths[0].name}"))
        keys: list[str] = []  # This holds the key until `when_nearly_read` gets it.

        def watch(done: int, total: int) -> None:
            show(done, total)
            if threading.current_thread() is not threading.main_thread():
                return
            meanwhile()
            if when_nearly_read and keys and _is_nearly_read(done, total):
                bar.close()
                when_nearly_read(keys.pop())

        result = open_paths(paths, watch, cluster=cluster, store=store, tell_key=keys.append)
    workers.stop_early()  # if they were not needed, they must not stay beside the dashboard
    say_notices(result.profile)
    return result


def _is_nearly_read(done: int, total: int) -> bool:
    return total >= LARGE_INPUT and total - done <= min(total // 10, 4 * LARGE_INPUT)
