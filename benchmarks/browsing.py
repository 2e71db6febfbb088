"""The dashboard in Chromium: opening a trace, moving about in it, and its other pages."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from benchmarks import perfetto
from benchmarks.chromium import blank_page, wait_until_shown
from benchmarks.measure import STREAMSCOPE, Bench, Figure, in_turn, median, report

_FRAME_MS = 1000 / 60
_FRAMES = """() => new Promise(done => {
    const times = [];
    const tick = now => times.push(now) < 90 ? requestAnimationFrame(tick) : done(times);
    requestAnimationFrame(tick);
})"""


def opening(bench: Bench) -> None:
    def to_timeline(is_cached: bool) -> float:
        if not is_cached:
            bench.afresh()
        with blank_page() as page:
            began = time.perf_counter()
            with _timeline(page, bench.trace):
                return time.perf_counter() - began

    uncached, cached, peer_s = in_turn(
        lambda: to_timeline(False),
        lambda: to_timeline(True),
        lambda: perfetto.opening(bench.trace)[0],
    )
    peer = Figure(peer_s, "s", "Perfetto")
    report("Open to a drawn timeline, empty cache", uncached, peer, 0.22)
    report("The same, cached", cached, peer, 0.25)
    with blank_page() as page:
        blank = Figure(_frame_ms(page), "ms", "a blank page")
        with _timeline(page, bench.trace):
            moving = _frame_ms(page)
    report("Frame while zooming and panning, p95", moving, blank, most=blank.value + 2 * _FRAME_MS)


def pages(bench: Bench) -> None:
    """Each in a new server, so that no page profits from another's work."""

    def to_page(title: str) -> float:
        with blank_page() as page, _timeline(page, bench.trace):
            with page.expect_response("**/_dash-update-component*") as answered:
                page.click(f".tab:text-is('{title}')")
            answered.value.finished()
            return answered.value.request.timing["responseEnd"] / 1000

    for title in ("Overview", "Kernels", "Model", "Transfers", "Memory"):
        taken = median(lambda: to_page(title))  # noqa: B023
        report(f"{title} page, from the server", taken, bench.json_load, ratio=0.1)


def roofline(bench: Bench) -> None:
    """Reached straight from the timeline, so that it does not profit from the Model page's work."""

    def to_roofline() -> float:
        with blank_page() as page, _timeline(page, bench.trace):
            with page.expect_response("**/_dash-update-component*") as answered:
                page.evaluate("streamscope.navigate(new URL('model?show=roofline', location).href)")
            answered.value.finished()
            page.wait_for_selector("[data-card=flop-utilisation]")
            return answered.value.request.timing["responseEnd"] / 1000

    report("Roofline, from the server", median(to_roofline), bench.json_load, ratio=0.1)


@contextmanager
def _timeline(page: Page, trace: Path) -> Iterator[None]:
    command = [STREAMSCOPE, "open", str(trace), "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            assert server.stdout
            page.goto(server.stdout.readline())
            wait_until_shown(page, "#timeline[aria-busy=false]")
            yield
        finally:
            server.terminate()


def _frame_ms(page: Page) -> float:
    gaps = []
    for key in "wdsa":
        page.keyboard.down(key)
        gaps += np.diff(page.evaluate(_FRAMES)).tolist()
        page.keyboard.up(key)
    return float(np.percentile(gaps, 95))
