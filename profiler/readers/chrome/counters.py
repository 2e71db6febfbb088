"""Turns counter events, and PyTorch's `[memory]` instants, into counter tracks."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.readers.chrome.events import Events
from streamscope.profiler.readers.trace import Trace
from streamscope.profiler.tables import arguments
from streamscope.profiler.tables.columns import (
    MISSING,
    NONE,
    Array,
    group_positions,
    make_table,
    narrowed,
    nullable,
    parse_integers,
    to_numpy,
)
from streamscope.profiler.tables.schemas import Track
from streamscope.profiler.tables.text_column import TextColumn

_UNIT = re.compile(r"(?:(.*)\((.+)\)|([KMG]i?B|[MG]Hz))")


def add_counters(trace: Trace, events: Events, time: Array) -> None:
    """Add a series for each key of a counter's `args`. An `id` makes a counter of its own."""
    rows = np.flatnonzero(events.phase.among("C") & (time != MISSING))
    if not len(rows):
        return
    key_numbers: dict[tuple[str, str], int] = defaultdict(count().__next__)
    batches = zip(*_samples(events, rows, trace.counter_labels, key_numbers), strict=True)
    sizes, key, values = map(np.concatenate, batches)
    rows, is_number = np.repeat(rows, sizes), np.isfinite(values)
    events.log.about(rows[~is_number], "info", "counter-not-a-number")
    rows, key, values = rows[is_number], key[is_number], values[is_number]

    keys, track = list(key_numbers), np.empty(len(rows), np.int32)
    fields = (events.lane[rows], events.name.codes[rows], events.id.codes[rows], key)
    for at in sorted(group_positions(*map(narrowed, fields)), key=lambda at: at[0]):
        track[at] = _add_series(trace, events, int(rows[at[0]]), *keys[key[at[0]]])
    trace.add("counters", {"track": track, "time_ns": time[rows], "value": values})


def _samples(
    events: Events,
    rows: Array,
    label_keys: tuple[str, ...],
    key_numbers: dict[tuple[str, str], int],
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield, in batches, how many keys each sample has, and the number and value of each key.

    `key_numbers` gives a number to each pair of a label and a key that it is asked for.
    """
    for samples, of_rows in arguments.decoded_once(events.store.table(), rows + events.first_row):
        labels = [""] * len(samples)
        for key in label_keys:
            labels = [
                f"{label} {key} {sample.pop(key)}" if key in sample else label
                for label, sample in zip(labels, samples, strict=True)
            ]
        pairs = zip(labels, samples, strict=True)
        keys = np.array(
            [key_numbers[label, key] for label, sample in pairs for key in sample], np.int32
        )
        values = _numbers(list(chain.from_iterable(map(dict.values, samples))))
        sizes = np.fromiter(map(len, samples), np.int32)
        positions = pa.ListArray.from_arrays(np.append(0, sizes.cumsum()), np.arange(len(keys)))
        at = to_numpy(positions.take(of_rows).flatten())
        yield sizes[of_rows], keys[at], values[at]


def _numbers(values: list[Any]) -> Array:
    try:
        return np.fromiter(map(float, values), float)
    except (TypeError, ValueError, OverflowError):
        return np.fromiter(map(_number, values), float)


def _number(value: object) -> float:
    try:
        return float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return math.nan


def _add_series(trace: Trace, events: Events, row: int, label: str, key: str) -> int:
    """Add the track of one counter series, and return its number."""
    name, instance = events.name.at(row), events.id.at(row)
    unit = None
    if match := _UNIT.fullmatch(key):
        key, unit = (match[1] or "").strip(), match[2] or match[3]
    parts = [name, f"[{instance}]" if instance else "", label.strip()]
    if key != "value" and key.lower() not in re.split(r"[ /]", name.lower()) and key != name:
        parts.append(key)
    lane = int(events.lane[row])
    name = " ".join(filter(None, parts))
    track = replace(
        trace.tracks[lane], name=name, role="counter", unit=unit, stream=None, pipe=None
    )
    return trace.add_track_beside(track, lane)


def memory_events(events: Events, time: Array) -> Array:
    """Return the rows of PyTorch's `[memory]` events."""
    is_memory = events.phase.among("i", "I") & events.name.among("[memory]")
    return np.flatnonzero(is_memory & (time != MISSING))


def read_allocations(events: Events, time: Array, rows: Array) -> pa.Table:
    """Return the allocations and frees. They lie on the host thread that made them."""
    keys = ("Device Type", "Device Id", "Addr", "Bytes", "Total Allocated", "Total Reserved")
    kind, device, address, size, allocated, reserved = events.pick(rows, *keys)
    columns = {
        "track": events.lane[rows],
        "time_ns": time[rows],
        "device": nullable(
            np.where(parse_integers(kind) == 0, NONE, parse_integers(device).clip(min=0))
        ),
        "address": _matching(address, "^[0-9]{1,19}$"),
        "bytes": _matching(size, "^-?[0-9]{1,18}$"),
        "allocated": nullable(parse_integers(allocated)),
        "reserved": nullable(parse_integers(reserved)),
    }
    return make_table("allocations", columns)


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    """Return the texts that match, and null for the others. Each distinct text is tested once."""
    return pc.if_else(TextColumn.of(texts).matching(pattern), texts, None)


def add_allocations(trace: Trace, allocations: pa.Table) -> None:
    """Add allocations, and their totals as lanes under the streams of their device."""
    trace.add("allocations", allocations)
    streams = {track.device: track for track in trace.tracks if track.role == "stream"}
    for device in np.unique(to_numpy(allocations["device"].drop_null())).tolist():
        group = streams[device].group if device in streams else f"Device {device} memory"
        for total in ("allocated", "reserved"):
            is_here = pc.and_(
                pc.equal(allocations["device"], device), allocations[total].is_valid()
            )
            rows = allocations.select(["time_ns", total]).filter(is_here)
            track = Track(group, f"Memory {total}", "counter", device=device, unit="B")
            number = np.full(len(rows), trace.add_track_beside(track, 0))
            value = rows[total].cast(pa.float64(), safe=False)
            columns = {"track": number, "time_ns": rows["time_ns"], "value": value}
            trace.add("counters", columns)
