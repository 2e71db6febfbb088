"""Defines `streamscope open`, which prepares the dashboard while it reads the profiles."""

import gc
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamscope.profiler import workers
from streamscope.profiler.loading.open import Opened, open_paths
from streamscope.views.terminal.console import progress_bar, say_notices
from streamscope.views.terminal.options import PATH_HELP, Browser, Cluster, Port, Window

if TYPE_CHECKING:
    from streamscope.views.dashboard.server import Server

LARGE_INPUT = 2**24  # bytes
_MOST_LEFT = 2**26  # bytes


def open_dashboard(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH...]", help=PATH_HELP)] = None,
    port: Port = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    browser: Browser = True,
    window: Window = False,
    cluster: Cluster = None,
) -> None:
    """Show profiles in the browser, one for each PATH. This is the default command."""

    @cache
    def server() -> "Server":
        """Import the dashboard, which takes as long as reading 100 MB does."""
        gc.disable()  # imports make many objects and no garbage
        from streamscope.views.dashboard.server import Server

        gc.freeze()
        gc.enable()
        return Server(host, port, browser, window)

    can_start_early = len(paths or []) == 1 and not window
    profiles = [_opened(path, cluster, server, can_start_early) for path in paths or []]
    workers.stop_early()  # if they were not needed, they must not stay beside the dashboard
    server().run(profiles)


def _opened(
    path: Path, cluster: str | None, server: Callable[[], "Server"], can_start_early: bool
) -> Opened:
    """Open a path, make the server while workers read, and start it when they are nearly done.

    What follows the reading uses one core, so the browser can load the page on another.
    """
    key = ""

    def remember(given: str) -> None:
        nonlocal key
        key = given

    def watch(done: int, total: int) -> None:
        nonlocal can_start_early
        show(done, total)
        if threading.current_thread() is not threading.main_thread():
            return  # only the main thread can set the server's signal handlers
        made = server()
        if can_start_early and is_nearly_read(done, total):
            can_start_early = False
            bar.close()  # or it would overwrite the URL
            made.start_for(key)

    with ExitStack() as bar:
        show = bar.enter_context(progress_bar(f"Reading {path.name}"))
        result = open_paths([path], watch, cluster=cluster, tell_key=remember)
    say_notices(result.profile)
    return result


def is_nearly_read(done: int, total: int) -> bool:
    """Return whether an input is large, and at most a tenth and a moment's reading are left."""
    return total >= LARGE_INPUT and total - done <= min(total // 10, _MOST_LEFT)
