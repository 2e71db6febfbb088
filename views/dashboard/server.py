"""Serves the dashboard with waitress."""

import errno
import logging
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence

import waitress

from profiler.errors import StreamscopeError
from profiler.formats.loading import Opened
from views.dashboard.application import make_app
from views.dashboard.view import home_page
from views.dashboard.workspace import Workspace

DEFAULT_PORT = 8050
PORTS_TRIED = 100
LARGEST_REQUEST = 64 * 2**20  # an upload comes in smaller pieces


def serve(profiles: Sequence[Opened], host: str, port: int | None, browser: bool) -> None:
    """Prints the address and serves until interrupted."""
    listener = listen(host, port)
    token = secrets.token_urlsafe(24)
    workspace = Workspace()
    for opened in profiles:
        workspace.add(opened)
    app = make_app(workspace, token, host)
    shown = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(host, host)
    origin = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
    path = f"/p/{profiles[0].key}/{home_page(profiles[0].profile)}" if profiles else "/"
    address = f"{origin}{path}?token={token}"
    print(address, flush=True)
    print("Streamscope is running at that address. Press Ctrl+C to stop.", file=sys.stderr)
    if browser and _has_screen():
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    waitress.serve(
        app.server,
        sockets=[listener],
        threads=8,
        max_request_body_size=LARGEST_REQUEST,
        _quiet=True,
    )


def listen(host: str, port: int | None) -> socket.socket:
    """A port that was asked for is that one or none; the default moves on when it is busy."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = range(DEFAULT_PORT, DEFAULT_PORT + PORTS_TRIED) if port is None else [port]
    for number in ports:
        try:
            return socket.create_server((host, number), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                message = f"Cannot listen on {host}, port {number}: {error.strerror}."
                raise StreamscopeError(message) from error
    raise StreamscopeError(f"Port {ports[0]} is in use. Choose another with --port.")


def _has_screen() -> bool:
    """Over SSH the only browser may be a text one, which would take over the terminal."""
    return sys.platform != "linux" or bool(
        {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & {*os.environ}
    )
