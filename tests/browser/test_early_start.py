"""The dashboard starts while a large input is still imported, and its page waits for the rest."""

import signal
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from streamscope.views.terminal.open_command import is_nearly_read
from tests import traces
from tests.conftest import ROOT

# The command, for which every input is large. It waits for a line before it saves a profile.
HELD_BACK = """
import sys, app
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.tables import saved
from streamscope.views.terminal import open_command
open_command.LARGE_INPUT, write = 1, saved.write
def held_back(*given):
    if sys.stdin.readline() == "fail\\n":
        raise StreamscopeError("It failed late.")
    write(*given)
saved.write = held_back
app.main()
"""


@pytest.fixture
def start(servers):
    def start(path, port=0):
        words = ["open", path, "--no-browser", "--port", str(port)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        script = [sys.executable, "-c", HELD_BACK, *words]
        servers.append(subprocess.Popen(script, cwd=ROOT, text=True, **pipes))
        return servers[-1]

    return start


@pytest.mark.parametrize(
    ("content", "home", "shown"),
    [
        (traces.kineto(), "timeline", "#timeline[aria-busy=false]"),
        (traces.mskpp(), "pipes", "#report-page"),
    ],
)
def test_the_page_waits_for_the_profile(start, browser, write, content, home, shown):
    server = start(write(content))
    with browser.new_context() as context:
        page = context.new_page()
        with page.expect_request("**/_dash-update-component*"):
            page.goto(server.stdout.readline())
        waiting = "getComputedStyle(document.getElementById('page'), '::before').content"
        assert "Opening the profile" in page.evaluate(waiting)
        print(file=server.stdin, flush=True)
        expect(page.locator(shown)).to_be_visible()
        assert page.evaluate(waiting) == "none"
        page.wait_for_url(f"**/p/*/{home}?*")


def test_a_late_failure_ends_the_command_with_its_message(start, write, servers):
    server = start(write(traces.kineto()))
    assert server.stdout.readline().startswith("http://127.0.0.1:")
    _, errors = servers.pop().communicate("fail\n")
    assert (server.returncode, errors.splitlines()[-1]) == (1, "streamscope: It failed late.")


def test_a_busy_port_is_not_blamed_on_a_rank(start, write, tmp_path, servers):
    for rank in range(2):
        write(traces.kineto(rank=rank), f"job/rank{rank}.json")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        server = start(tmp_path / "job", port)
        output, errors = servers.pop().communicate("")
    assert (server.returncode, output) == (1, "")
    assert errors == f"streamscope: Port {port} is in use. Choose another with --port.\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_during_the_wait_leaves_nothing_behind(start, write, cache_folder, number):
    server = start(write(traces.kineto()))
    server.stdout.readline()
    server.send_signal(number)
    assert server.wait() == 0
    assert not list(cache_folder.rglob(".*partial*"))


@pytest.mark.parametrize(
    ("done_mb", "total_mb", "starts"),
    [(10, 10, False), (80, 100, False), (91, 100, True), (1900, 2000, False), (1950, 2000, True)],
)
def test_only_a_large_input_that_is_nearly_read_starts_the_server(done_mb, total_mb, starts):
    assert is_nearly_read(done_mb * 10**6, total_mb * 10**6) == starts
