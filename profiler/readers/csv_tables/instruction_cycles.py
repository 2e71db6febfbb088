"""Reads the simulator's `*_instr_exe.csv`: the cycles of each instruction on one core."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamscope.profiler.devices.chips import CLOCK_MHZ
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.csv_tables.capture_tables import csv_kind, read_tables
from streamscope.profiler.readers.csv_tables.csv_table import CsvTable
from streamscope.profiler.readers.producers import pipes as simulator
from streamscope.profiler.readers.reader import Reader, Reading
from streamscope.profiler.tables import arguments
from streamscope.profiler.tables.assemble import assemble
from streamscope.profiler.tables.builder import Builder
from streamscope.profiler.tables.columns import Array, group_positions, to_numpy, with_columns
from streamscope.profiler.tables.pipe_names import mskpp_name, side_of
from streamscope.profiler.tables.profile import (
    Metadata,
    Profile,
    column,
    of_kind,
    tables,
    tracks,
    with_timestamps,
)
from streamscope.profiler.tables.schemas import Kind

# An instruction must last this long before its rounded time can show the clock.
_LONG_NS = 100


class Instruction(NamedTuple):
    """Holds one row of the file. `cycles` is the sum over all its calls."""

    name: str
    address: int | None
    pipe: str
    calls: int
    cycles: int


class Match(NamedTuple):
    """Holds the slices of one instruction in the trace, and the cycles that they take together."""

    ids: Array
    cycles: int


def _read(reading: Reading) -> Profile | None:
    """Return a profile of the totals by instruction. The files do not say when each one ran."""
    if not (cycle_tables := read_tables(reading, _CYCLES)):
        return None
    clock = CLOCK_MHZ
    rows = []
    for table in cycle_tables:
        core = _core_of(table)
        for instruction in _instructions(table):
            pipe = mskpp_name(instruction.pipe)
            rows.append(
                {
                    "kernel": "",
                    "core": core,
                    "side": side_of(pipe, core=core),
                    "pipe": pipe,
                    "instruction": instruction.name,
                    "calls": instruction.calls,
                    "time_ns": instruction.cycles * 1000 / clock,
                }
            )
    if not rows:
        raise StreamscopeError(
            f"{cycle_tables[0].path} has no instruction with a pipe and its cycles."
        )
    facts = {"Clock": f"{clock} MHz, assumed: the file does not give it"}
    metadata = Metadata(
        cycle_tables[0].path.name, "msprof op simulator", "simulated", facts=facts, clock_mhz=clock
    )
    builder = Builder(metadata)
    builder.add("pipe_totals", rows)
    return builder.build()


def _join(trace: Profile, reading: Reading) -> Profile:
    """Return the trace with the durations of its instructions taken from the files' cycles.

    The trace rounds each duration to a whole nanosecond, which is nearly two cycles.
    """
    cycle_tables = read_tables(reading, _CYCLES)
    slices_by_core = _slices_by_core_and_address(trace)
    matches = []
    for table in cycle_tables:
        by_address = slices_by_core.get(_core_of(table), {})
        if len(cycle_tables) == 1 and list(slices_by_core) == [simulator.UNNAMED_CORE]:
            by_address = slices_by_core[simulator.UNNAMED_CORE]
        matches += _matches(table, by_address)
    if not matches:
        return trace

    durations = to_numpy(trace.slices["fine_duration_ns"]).copy()
    metadata = _with_clock(trace.metadata, matches, durations)
    cycle_ns = 1000 / (metadata.clock_mhz or CLOCK_MHZ)
    for match in matches:
        durations[match.ids] = _divided(match.cycles, durations[match.ids]) * cycle_ns
    slices = with_columns(
        trace.slices, fine_duration_ns=durations, duration_ns=durations.round().astype(np.int64)
    )
    # An instruction that has become longer may no longer fit in its row, so all are packed again.
    return assemble(metadata, tracks(trace), tables(trace) | {"slices": slices})


def _core_of(table: CsvTable) -> str:
    """Return the name of the core, which is in the name of the file and of its folder."""
    for name in (table.path.name.partition("_")[0], table.path.absolute().parent.name):
        if simulator.CORE_FOLDER.fullmatch(name):
            return name
    return simulator.UNNAMED_CORE


def _instructions(table: CsvTable) -> list[Instruction]:
    """Return the rows that are work. Flags and barriers only wait, or end a wait."""
    texts = map(table.texts, ("instr", "addr", "pipe"))
    counts = map(table.numbers, ("call_count", "cycles"))
    instructions = []
    for name, address, pipe, calls, cycles in zip(*texts, *counts, strict=True):
        if not (name and pipe) or calls is None or cycles is None or min(calls, cycles) < 0:
            table.log.warn("instruction-incomplete", file=table.path.name)
        elif name not in (*simulator.WAITS, *simulator.SIGNALS):
            instructions.append(
                Instruction(name, _address(address), pipe, round(calls), round(cycles))
            )
    return instructions


def _address(text: str | None) -> int | None:
    """Parse an address, which is hexadecimal or decimal depending on the simulator's version."""
    try:
        return int(text or "", 0)
    except ValueError:
        return None


def _slices_by_core_and_address(trace: Profile) -> dict[str, dict[tuple[int | None, str], Array]]:
    ids = with_timestamps(trace, of_kind(trace, Kind.INSTRUCTION))
    (addresses,) = arguments.pick(trace, column(trace, "arguments")[ids], "pc_addr")
    cores, core_of_track = np.unique(
        [track.core or "" for track in tracks(trace)], return_inverse=True
    )
    core_codes = core_of_track[column(trace, "track")[ids]]
    address_codes = to_numpy(addresses.dictionary_encode())
    by_core: dict[str, dict[tuple[int | None, str], Array]] = {}
    # The name is part of the key, because a cache miss has the address of its instruction too.
    for group in group_positions(core_codes, address_codes, column(trace, "name")[ids]):
        first = group[0]
        key = _address(addresses[first].as_py()), trace.slices["name"][ids[first]].as_py()
        by_core.setdefault(str(cores[core_codes[first]]), {})[key] = ids[group]
    return by_core


def _matches(table: CsvTable, by_address: dict[tuple[int | None, str], Array]) -> list[Match]:
    matches = []
    for instruction in _instructions(table):
        ids = by_address.get((instruction.address, instruction.name))
        if ids is not None and len(ids) == instruction.calls:
            matches.append(Match(ids, instruction.cycles))
        else:
            table.log.warn("instruction-not-in-trace", file=table.path.name)
    return matches


def _with_clock(metadata: Metadata, matches: list[Match], durations: Array) -> Metadata:
    """Replace the assumed clock with the one that the longest instruction shows."""
    longest = max(matches, key=lambda match: durations[match.ids].mean())
    if durations[longest.ids].mean() < _LONG_NS or not longest.cycles:
        return metadata
    clock = simulator.clock_mhz(longest.cycles, durations[longest.ids].sum())
    fact = f"{clock} MHz, from the cycles and times of the instructions"
    return replace(metadata, clock_mhz=clock, facts=metadata.facts | {"Clock": fact})


def _divided(cycles: int, durations: Array) -> Array:
    """Divide whole cycles among the calls of an instruction, in proportion to their times."""
    weights = durations if durations.any() else np.ones(len(durations))
    return np.diff(np.round(cycles * weights.cumsum() / weights.sum()), prepend=0)


def _beside_trace(trace: Path) -> Iterable[Path]:
    patterns = ("*_instr_exe*.csv", "core*/*_instr_exe*.csv") * trace.name.startswith("trace.json")
    return (file for pattern in patterns for file in trace.parent.glob(pattern))


_CYCLES = csv_kind(
    "instr_exe", ("instr", "addr", "pipe", "call_count", "cycles"), beside=_beside_trace
)
READER = Reader((_CYCLES,), _read, _join)
