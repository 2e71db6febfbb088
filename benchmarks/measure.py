"""Runs a whole process and reports its time and peak memory."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

STREAMSCOPE = shutil.which("streamscope", path=Path(sys.executable).parent) or "streamscope"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def process(*command: str | Path) -> Cost:
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1000)


def report(what: str, ours: float, peer: float, unit: str, peer_name: str) -> None:
    print(
        f"| {what} | {ours:,.4g} {unit} | {peer_name}: {peer:,.4g} {unit} | {ours / peer:.3g} |",
        flush=True,
    )
