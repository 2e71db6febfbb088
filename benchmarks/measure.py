"""The time and memory of whole processes, and the peers that they are compared with."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

STREAMSCOPE = shutil.which("streamscope", path=Path(sys.executable).parent) or "streamscope"
REPEATS = 3
TURNS = 5


class Figure(NamedTuple):
    value: float
    unit: str
    name: str = ""  # of a peer


@dataclass
class Bench:
    trace: Path
    model: Path | None
    scratch: Path
    ascend: Path | None = None

    @cached_property
    def json_load(self) -> Figure:
        load = "import json, os, sys; json.load(open(sys.argv[1])) and os._exit(0)"
        return Figure(
            median(lambda: seconds(sys.executable, "-c", load, self.trace)), "s", "`json.load`"
        )

    def afresh(self) -> Path:
        """Empties the cache. Returns a path for an output."""
        for name in ("cache", "out"):
            shutil.rmtree(self.scratch / name, ignore_errors=True)
        os.sync()  # or writing back the last run's files takes a core
        return self.scratch / "out"


def median(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(REPEATS))


def in_turn(*measures: Callable[[], float]) -> list[float]:
    """Return the median of each measure. They take turns, since a machine's speed drifts."""
    turns = [[measure() for measure in measures] for _ in range(TURNS)]
    return list(map(statistics.median, zip(*turns, strict=True)))


def seconds(*command: str | Path, folder: Path | None = None) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def cpu_seconds(run: Callable[[], object]) -> float:
    """Return the CPU time of this process and of the processes that it starts."""

    def so_far() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    began = so_far()
    run()
    return so_far() - began


def megabytes(*command: str | Path, with_files: bool = True) -> float:
    """The peak of a process and its workers together. Watching takes time, so it is not timed.

    Without `with_files` it leaves out the pages of mapped files, which only Linux tells apart.
    """
    child = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [child, *child.children(recursive=True)]
            sizes = [each.memory_info() for each in family]
            peak = max(peak, sum(size.rss - (0 if with_files else size.shared) for size in sizes))
        time.sleep(0.01)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return peak / 1e6


def report(
    what: str, ours: float, peer: Figure, ratio: float | None = None, most: float | None = None
) -> None:
    """The target is a `ratio` to the peer, or a `most` in the peer's unit."""
    limit = ratio * peer.value if ratio else most
    target = f"{ratio:.3g}" if ratio else f"{most:,.0f} {peer.unit}" if most else ""
    verdict = "" if limit is None else ": met" if ours <= limit else ": **missed**"
    own, theirs = (
        f"{n:,.{0 if n >= 100 else 1 if n >= 10 else 2}f} {peer.unit}" for n in (ours, peer.value)
    )
    cells = [what, own, f"{peer.name}: {theirs}", f"{ours / peer.value:.3g}", target + verdict]
    print(f"| {' | '.join(cells)} |", flush=True)
