"""Defines `streamscope open`, which prepares the dashboard while it reads the profiles."""

import gc
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamscope.views.terminal.console import opened
from streamscope.views.terminal.options import PATH_HELP, Browser, Cluster, Port, Window

if TYPE_CHECKING:
    from streamscope.views.dashboard.server import Server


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

    # What follows the reading uses one core, so the browser can load the page on another.
    can_start_early = len(paths or []) == 1 and not window
    start = (lambda key: server().start_for(key)) if can_start_early else None
    profiles = [opened([path], cluster, server, when_nearly_read=start) for path in paths or []]
    server().run(profiles)
