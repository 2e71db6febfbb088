"""Serves the dashboard with waitress."""

import errno
import logging
import os
import secrets
import signal
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from waitress.server import create_server

from streamscope.profiler.errors import StreamscopeError, how_to_install
from streamscope.profiler.loading.open import Opened
from streamscope.profiler.timeline.layout import layout as timeline_layout
from streamscope.views.dashboard.application import make_app
from streamscope.views.dashboard.view import home_page
from streamscope.views.dashboard.workspace import Workspace

DEFAULT_PORT = 8050
PORTS_TRIED = 100
LARGEST_REQUEST = 64 * 2**20  # An upload comes in smaller chunks.


def serve(
    profiles: Sequence[Opened], host: str, port: int | None, browser: bool, window: bool = False
) -> None:
    """Print the URL and serve until interrupted, or until the window is closed."""
    Server(host, port, browser, window).run(profiles)


class Server:
    """Serves the dashboard on a thread, so that it can start while a profile is still opened."""

    def __init__(self, host: str, port: int | None, browser: bool, window: bool) -> None:
        self._host, self._port, self._browser, self._window = host, port, browser, window
        self._token, self._workspace = secrets.token_urlsafe(24), Workspace()
        self._app = make_app(self._workspace, self._token, host)
        self._url = ""  # It is set once the server listens.
        self._failure: StreamscopeError | None = None
        self._cleanup = ExitStack()

    def start_for(self, key: str) -> None:
        """Start before the profile with this key is ready. Requests for it wait until `run`.

        A failure is raised by `run`, because here it would pass for a fault of the input.
        """
        self._workspace.expect(key)
        try:
            self._start(f"/p/{key}/")
        except StreamscopeError as error:
            self._failure = error

    def run(self, profiles: Sequence[Opened]) -> None:
        """Serve these profiles until interrupted, or until the window is closed."""
        if self._failure:
            raise self._failure
        show_window = _window() if self._window else None
        for opened in profiles:
            self._workspace.add(opened)
        page = home_page(profiles[0].profile) if profiles else None
        if not self._url:
            self._start(f"/p/{profiles[0].key}/{page}" if profiles else "/")
        if page == "timeline":
            # Fill the timeline's caches while the browser starts the page's scripts.
            threading.Thread(target=timeline_layout, args=[profiles[0].profile, False]).start()
        if show_window:
            show_window(self._url)
            return
        with self._cleanup:
            while True:
                time.sleep(60)  # On Windows, Ctrl+C cannot interrupt a wait for a thread.

    def _start(self, path: str) -> None:
        host, listener = self._host, listen(self._host, self._port)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            self._app.server, sockets=[listener], threads=8, max_request_body_size=LARGEST_REQUEST
        )
        self._cleanup.callback(server.task_dispatcher.shutdown)  # Running requests may finish.
        threading.Thread(target=server.run, daemon=True).start()
        name = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(host, host)
        origin = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        self._url = f"{origin}{path}?token={self._token}"
        if not self._window:
            _end_normally_on_signals()
        print(self._url, flush=True)
        print("Streamscope is running at that URL. Press Ctrl+C to stop.", file=sys.stderr)
        if self._browser and not self._window and (_has_screen() or "BROWSER" in os.environ):
            threading.Thread(target=webbrowser.open, args=[self._url], daemon=True).start()


def _end_normally_on_signals() -> None:
    """Let Ctrl+C and `kill` end the command with status 0, since that is how a server stops."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: sys.exit(0))


def _window() -> Callable[[str], None]:
    if not _has_screen() and "QT_QPA_PLATFORM" not in os.environ:
        raise StreamscopeError("--window needs a screen. Leave it out, and use a browser.")
    try:
        from streamscope.views.dashboard.window import show
    except ModuleNotFoundError as error:
        raise StreamscopeError(f"--window needs Qt. {how_to_install('desktop')}") from error
    except ImportError as error:
        raise StreamscopeError(
            f"Qt cannot start, because a system library is missing: {error}."
        ) from error
    return show


def listen(host: str, port: int | None) -> socket.socket:
    """Return a listening socket. With no port given, use the first free one from the default."""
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
    """Return whether there is a display. Without one, a text browser could take the terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ})
