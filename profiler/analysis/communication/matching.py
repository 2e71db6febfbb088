"""Finds which collectives on different devices are parts of the same one.

Devices are added one at a time. Each is put on the clock of those before it, and its collectives
are paired within their channel: by sequence number where the ranks share one, or else by time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from streamscope.profiler.analysis.communication.clocks import Series, clock_offset, nearest
from streamscope.profiler.analysis.communication.per_device import (
    Channel,
    DeviceCollectives,
    arrays_for,
    replica_of,
)
from streamscope.profiler.tables.columns import NONE, Array, look_up, to_numpy

_SLACK_NS = 2_000  # by which clocks may be off, after their offset is taken out
_NUMBERED_SLACK_NS = 1_000_000  # a shared number outweighs a clock's drift
_NEAR_NS = 50_000  # how far apart short collectives of an unknown group may end
_ROOTED = ("broadcast", "reduce", "gather", "scatter")  # one rank can finish before another starts

Key = tuple[str, Channel]  # with the job, where several were captured together


@dataclass
class _Known:
    """The collectives of one channel on the devices so far, each as its shortest part."""

    series: Series
    number: Array
    parts: Array
    is_receive: Array


def match(tables: list[DeviceCollectives], shifts: list[int]) -> tuple[list[Array], list[int]]:
    """Return the number of each row's collective, and the offset found in each device's clock.

    `shifts` put the tables' times on one axis, as their clocks state them.
    """
    keys = [
        {(job, channel): positions for channel, positions in table.channels.items()}
        for table, job in zip(tables, replica_of(tables), strict=True)
    ]
    known: dict[Key, _Known] = {}
    keep = arrays_for(tables).keep
    hosts: set[str | None] = set()
    numbers, offsets, count = [np.arange(0)] * len(tables), [0] * len(tables), 0
    for at in _connected_order(keys, known):
        rows = tables[at].rows
        start, end = (to_numpy(rows[name]) + shifts[at] for name in ("start_ns", "end_ns"))
        is_receive = to_numpy(pc.equal(rows["operation"].cast("string"), "recv").fill_null(False))
        sequence = to_numpy(rows["sequence"])
        series = {
            key: Series(start[ids], end[ids], _call_numbers(sequence[ids], key[1]))
            for key, ids in keys[at].items()
        }
        shared = [(series[key], known[key].series) for key in series if key in known]
        offset = clock_offset(shared, has_known_host=tables[at].host in hosts - {None})
        hosts.add(tables[at].host)
        numbers[at], offsets[at] = keep(np.empty(len(rows), np.int64)), offset
        for key, ids in keys[at].items():
            moved = Series(start[ids] + offset, end[ids] + offset, series[key].sequence)
            fresh = count + np.arange(len(ids))
            added = _Known(moved, fresh, np.ones(len(ids), np.int32), is_receive[ids])
            if key in known:
                numbers[at][ids], added = _merge(known[key], added, key[1])
            else:
                numbers[at][ids] = fresh
            known[key] = keep(added)
            count += len(ids)
    return numbers, offsets


def _connected_order(keys: list[dict[Key, Array]], known: dict[Key, _Known]) -> Iterator[int]:
    """Yield the devices, preferring one that shares a channel with those already in `known`."""
    waiting = list(range(len(keys)))
    while waiting:
        at = next((at for at in waiting if not known.keys().isdisjoint(keys[at])), waiting[0])
        waiting.remove(at)
        yield at


def _call_numbers(sequence: Array, channel: Channel) -> Array:
    """Return a number for each row. The kernels of one call share a sequence number."""
    if not channel.is_numbered:
        return np.full(len(sequence), NONE)
    order = np.argsort(sequence, kind="stable")
    repeat = np.empty(len(sequence), np.int64)
    repeat[order] = np.arange(len(order)) - np.searchsorted(sequence[order], sequence[order])
    return sequence % 2**46 * 2**16 + repeat


def _merge(known: _Known, added: _Known, channel: Channel) -> tuple[Array, _Known]:
    """Return the numbers of the added rows, and the channel with them in it."""
    partner = _partners(known, added, channel)
    is_paired = partner != NONE
    numbers = np.where(is_paired, known.number[partner], added.number)
    known.parts[partner[is_paired]] += 1
    length, known_length = (side.series.end - side.series.start for side in (added, known))
    is_shorter = is_paired & (length < known_length[partner])
    for values, new in zip(known.series, added.series, strict=True):
        values[partner[is_shorter]] = new[is_shorter]
    order = np.argsort(np.append(known.series.end, added.series.end[~is_paired]), kind="stable")

    def joined(old: Array, new: Array) -> Array:
        return np.append(old, new[~is_paired])[order]

    return numbers, _Known(
        Series(*map(joined, known.series, added.series)),
        joined(known.number, added.number),
        joined(known.parts, added.parts),
        joined(known.is_receive, added.is_receive),
    )


def _partners(known: _Known, added: _Known, channel: Channel) -> Array:
    """Return the position in `known` of each added row's collective, or NONE."""
    here, there = added.series, known.series
    if channel.is_numbered:
        at = look_up(here.sequence, there.sequence, np.arange(len(there.end)))
        met = _overlap(here, there.take(at), _NUMBERED_SLACK_NS) | (channel.operation in _ROOTED)
        return np.where(met, at, NONE)
    at = nearest(there.end, here.end)
    distance = np.abs(here.end - there.end[at])
    met = _overlap(here, there.take(at), _SLACK_NS)
    if not channel.is_named:  # collectives of two groups can overlap, but seldom end together
        shorter = np.minimum(here.end - here.start, (there.end - there.start)[at])
        met &= distance <= np.maximum(_NEAR_NS, shorter // 2)
    if channel.operation == "send":
        met &= (added.is_receive != known.is_receive[at]) & (known.parts[at] == 1)
    # Of several rows that come near the same collective, the nearest is its part.
    claims = np.flatnonzero(met)[np.argsort(distance[met], kind="stable")]
    winners = claims[np.unique(at[claims], return_index=True)[1]]
    partner = np.full(len(at), NONE)
    partner[winners] = at[winners]
    return _with_buffered_sends(known, added, partner) if channel.peers else partner


def _overlap(first: Series, second: Series, slack_ns: int) -> Array:
    return (first.start <= second.end + slack_ns) & (second.start <= first.end + slack_ns)


def _with_buffered_sends(known: _Known, added: _Known, partner: Array) -> Array:
    """Pair by order if nothing speaks against it: a small send ends before its receive starts."""
    in_order = np.arange(len(partner))
    if len(partner) != len(known.number) or np.any(known.is_receive == added.is_receive):
        return partner
    sends, receives = (known, added) if added.is_receive[0] else (added, known)
    is_possible = np.all(sends.series.start <= receives.series.end + _SLACK_NS)
    agrees = np.all((partner == NONE) | (partner == in_order))
    return in_order if is_possible and agrees else partner
