"""Opening, drawing and exporting a large trace: `python -m benchmarks.viewer TRACE.json`."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import streamscope
from benchmarks.measure import STREAMSCOPE, process, report
from profiler.timeline import lanes
from profiler.timeline.window import window

_FRAMES = """() => new Promise(done => {
    const times = [];
    const tick = now => times.push(now) < 90 ? requestAnimationFrame(tick) : done(times);
    requestAnimationFrame(tick);
})"""


def window_p95_ms(trace: Path) -> float:
    """Every lane, three screens of 1,600 pixels, at random places and zooms."""
    profile = streamscope.load(trace)
    layout = lanes.layout(profile, by_engine=False)
    keys = [lane["key"] for group in layout["groups"] for lane in group["lanes"]]
    whole, chance, times = layout["extent"][1], random.Random(1), []
    for _ in range(200):
        span = whole / 10 ** chance.uniform(0, 5)
        began = time.perf_counter()
        window(profile, keys, chance.uniform(0, whole - span) - span, span / 1600, 4800)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.percentile(times, 95))


def frame_p95_ms(page: Page, keys: str) -> float:
    gaps = []
    for key in keys:
        page.keyboard.down(key)
        gaps += np.diff(page.evaluate(_FRAMES)).tolist()
        page.keyboard.up(key)
    return float(np.percentile(gaps, 95))


def seconds_to_timeline(page: Page, trace: Path) -> tuple[float, subprocess.Popen[str]]:
    began = time.perf_counter()
    command = [STREAMSCOPE, "open", str(trace), "--no-browser", "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    assert server.stdout
    page.goto(server.stdout.readline())
    page.wait_for_selector("#timeline[aria-busy=false]")
    return time.perf_counter() - began, server


def main(trace: Path, scratch: Path) -> None:
    os.environ["STREAMSCOPE_CACHE_DIR"] = str(scratch / "cache")
    peer = process(sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", trace)
    imported = process(STREAMSCOPE, "import", trace, "-o", scratch / "saved")
    report("Import, empty cache", imported.seconds, peer.seconds, "s", "`json.load`")
    report("Its peak memory", imported.megabytes, peer.megabytes, "MB", "`json.load`")
    exported = process(STREAMSCOPE, "export", trace, "-o", scratch / "flat.csv")
    report("Flat CSV of everything, cached", exported.seconds, peer.seconds, "s", "`json.load`")
    report("Window query, p95", window_p95_ms(trace) / 1000, peer.seconds, "s", "`json.load`")

    shutil.rmtree(scratch / "cache")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        blank = frame_p95_ms(page, "wd")
        for cache in ("empty cache", "cached"):
            seconds, server = seconds_to_timeline(page, trace)
            report(f"Open to a drawn timeline, {cache}", seconds, peer.seconds, "s", "`json.load`")
            if cache == "cached":
                report(
                    "Frame while zooming and panning, p95",
                    frame_p95_ms(page, "wdsa"),
                    blank,
                    "ms",
                    "blank page",
                )
            server.terminate()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit("Name an unpacked trace: make bench TRACE=trace.json")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
