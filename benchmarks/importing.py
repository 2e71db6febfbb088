"""Importing, querying and exporting: one trace, one ten times its size, and many ranks."""

import random
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np

import streamscope
from benchmarks import generated, perfetto
from benchmarks.measure import (
    STREAMSCOPE,
    Bench,
    Figure,
    in_turn,
    median,
    megabytes,
    report,
    seconds,
)
from streamscope.profiler.timeline.layout import layout as timeline_layout
from streamscope.profiler.timeline.window import window

RANK_BYTES = 30_000_000


def one_trace(bench: Bench) -> None:
    trace, sizes = bench.trace, []
    damaged = generated.with_a_bad_event(trace, bench.scratch / "damaged.json")
    gzipped = generated.gzipped(trace, bench.scratch / "trace.json.gz")

    def perfetto_s() -> float:
        taken, size = perfetto.opening(trace)
        sizes.append(size)
        return taken

    imports = (partial(_import_once, bench, file) for file in (damaged, gzipped, trace))
    damaged_s, gzipped_s, sound_s, peer_s = in_turn(*imports, perfetto_s)
    for done in (damaged, gzipped):
        done.unlink()
    report("Import, empty cache", sound_s, Figure(peer_s, "s", "Perfetto"), ratio=0.15)
    largest = Figure(float(np.median(sizes)), "MB", "Perfetto's largest process")
    report("Its peak memory, all processes", _import_mb(bench, trace), largest, most=650)
    in_ms = Figure(1000 * peer_s, "ms", "Perfetto")
    report("Window query, p95", _window_ms(trace), in_ms, ratio=1 / 300)
    export = (STREAMSCOPE, "export", "--force-overwrite", trace, "-o", bench.scratch / "flat.csv")
    report("Flat CSV, cached", median(lambda: seconds(*export)), bench.json_load, ratio=0.5)
    report("Import with one bad event", damaged_s, Figure(sound_s, "s", "the sound trace"), ratio=2)
    plain = Figure(sound_s, "s", "the plain trace")
    report("Import of the trace gzipped", gzipped_s, plain, ratio=1.25)


def tenfold(bench: Bench) -> None:
    larger, peer = generated.repeated(bench.trace, 10, bench.scratch / "larger.json"), "the trace"
    once = Figure(_import_s(bench, bench.trace), "s", peer)
    report("Import of ten times the trace", _import_s(bench, larger), once, ratio=12)
    memory = Figure(_import_mb(bench, bench.trace), "MB", peer)
    query = Figure(_window_ms(bench.trace), "ms", peer)
    report("Its peak memory, all processes", _import_mb(bench, larger), memory, most=3000)
    report("Its window query, p95", _window_ms(larger), query, ratio=2)
    larger.unlink()


def ranks(bench: Bench) -> None:
    times, peaks = [], []
    for count in (8, 64):
        folder = generated.ranks(count, RANK_BYTES, bench.scratch / "ranks")
        for figures, measure in ((times, seconds), (peaks, megabytes)):
            bench.afresh()
            figures.append(measure(STREAMSCOPE, "summary", folder))
        shutil.rmtree(folder)
    report("Summary of 64 ranks, empty cache", times[1], Figure(times[0], "s", "8 ranks"))
    report("Its peak memory, all processes", peaks[1], Figure(peaks[0], "MB", "8 ranks"), ratio=1.1)


def _import_once(bench: Bench, trace: Path) -> float:
    return seconds(STREAMSCOPE, "import", trace, "-o", bench.afresh())


def _import_s(bench: Bench, trace: Path) -> float:
    return median(partial(_import_once, bench, trace))


def _import_mb(bench: Bench, trace: Path) -> float:
    return megabytes(STREAMSCOPE, "import", trace, "-o", bench.afresh())


def _window_ms(trace: Path) -> float:
    """Every lane, three screens of 1,600 pixels, at random places and zooms."""
    profile = streamscope.load(trace)
    layout = timeline_layout(profile, by_engine=False)
    keys = [lane["key"] for group in layout["groups"] for lane in group["lanes"]]
    whole, chance, times = layout["extent"][1], random.Random(1), []
    for _ in range(200):
        span = whole / 10 ** chance.uniform(0, 5)
        began = time.perf_counter()
        window(profile, keys, chance.uniform(0, whole - span) - span, span / 1600, 4800)
        times.append(time.perf_counter() - began)
    return 1000 * float(np.percentile(times, 95))
