"""Writes a made-up Ascend job: a folder for each rank, with its trace and `communication.json`."""

import json
from pathlib import Path

import numpy as np

COLLECTIVES = 1000
PERIOD_US = 20_000
_HOST, _HARDWARE, _HCCL = 100, 200, 300
_LAYERS = {_HOST: "Python", _HARDWARE: "Ascend Hardware", _HCCL: "HCCL"}


def write_job(ranks: int, folder: Path) -> Path:
    """Each rank runs a kernel before each all-reduce. Those end together, and start at random."""
    chance = np.random.default_rng(3)
    for rank in range(ranks):
        output = folder / f"worker{rank}_ascend_pt" / "ASCEND_PROFILER_OUTPUT"
        output.mkdir(parents=True)
        (output.parent / f"profiler_info_{rank}.json").write_text("{}")
        lengths = chance.integers(2000, 10_000, COLLECTIVES).tolist()
        (output / "trace_view.json").write_text(json.dumps(_events(lengths, ranks)))
        (output / "communication.json").write_text(json.dumps(_stated(lengths)))
    return folder


def _name(number: int) -> str:
    return f"hcom_allReduce__123_{number}_1"


def _events(lengths_us: list[int], ranks: int) -> list[dict[str, object]]:
    def span(name: str, pid: int, start: int, length: int, args: object) -> dict[str, object]:
        place = {"pid": pid, "tid": 0, "ts": start, "dur": length}
        return {"ph": "X", "name": name, **place, "args": args}

    events = [span("ProfilerStep#1", _HOST, 0, COLLECTIVES * PERIOD_US, {}) | {"cat": "cpu_op"}]
    size = {"count": 10**6, "data_type": "FP32", "rank_size": ranks}
    for number, length in enumerate(lengths_us):
        start, end = number * PERIOD_US, (number + 1) * PERIOD_US - 100
        events.append(span("Add", _HARDWARE, start, 5000, {"Task Type": "AI_CORE"}))
        events.append(span(_name(number), _HCCL, end - length, length, size))
    labels = [("process_name", pid, name) for pid, name in _LAYERS.items()]
    for kind, pid, name in [*labels, ("thread_name", _HCCL, "Group 0 Communication")]:
        events.append({"ph": "M", "name": kind, "pid": pid, "tid": 0, "args": {"name": name}})
    return events


def _stated(lengths_us: list[int]) -> dict[str, object]:
    link = {"Transit Size(MB)": 4, "Transit Time(ms)": 1}
    collectives = {
        f"{_name(number)}@9000000000000000123": {
            "Communication Time Info": {
                "Elapse Time(ms)": length / 1000,
                "Transit Time(ms)": 1,
                "Wait Time(ms)": length / 1000 - 2,
            },
            "Communication Bandwidth Info": {"HCCS": link},
        }
        for number, length in enumerate(lengths_us)
    }
    return {"step1": {"p2p": {}, "collective": collectives}}
