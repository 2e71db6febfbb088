"""Instructions on the pipes of Ascend cores, from `msprof op simulator` and from msKPP."""

import re

import numpy as np

from profiler.formats.chrome.draft import Draft
from profiler.formats.chrome.events import Events
from profiler.tables.columns import integers
from profiler.tables.schemas import Kind, Track

CORE_FOLDER = re.compile(r"core[0-9]+\.\w+")


def is_simulator(events: Events) -> bool:
    return events.header.get("profilingType") == "op"


def is_mskpp(events: Events) -> bool:
    return any(lane.thread.startswith("PIPE-") for lane in events.lanes)


def describe_simulator(draft: Draft) -> None:
    draft.evidence = "simulated"
    folder = draft.events.path.parent.name
    for number, lane in enumerate(draft.events.lanes):
        if lane.pid.isdecimal():  # a file per core: a process is a pipe, a thread only a row
            core = folder if CORE_FOLDER.fullmatch(folder) else "Core"
            draft.tracks[number] = _pipe(core, lane.process or f"Pipe {lane.pid}")
            lane.thread_order = lane.process_order
        else:
            draft.tracks[number] = _pipe(lane.pid, lane.thread or lane.tid)
    _classify(draft)


def describe_mskpp(draft: Draft) -> None:
    draft.evidence = "predicted"
    for number, lane in enumerate(draft.events.lanes):
        core, pipe = lane.process or f"Core {lane.pid}", lane.thread or f"Pipe {lane.tid}"
        # PIPE-VEC only spans the work of the register-level units.
        draft.tracks[number] = _pipe(core, pipe, derived=pipe == "PIPE-VEC")
        lane.thread_order = float(lane.tid) if lane.tid.isdecimal() else 0
    _classify(draft)
    draft.bytes = np.array(integers(draft.pick(np.arange(len(draft.kind)), "Size(B)")[0]))


def _pipe(core: str, pipe: str, derived: bool = False) -> Track:
    return Track(core, pipe, "pipe", derived=derived, core=core, pipe=pipe)


def _classify(draft: Draft) -> None:
    slices = draft.kind != Kind.ASYNC
    draft.kind[slices] = Kind.INSTRUCTION
    draft.kind[slices & draft.name.among("WAIT_FLAG", "BAR")] = Kind.WAIT
    draft.kind[slices & draft.name.among("SET_FLAG")] = Kind.CONTROL
