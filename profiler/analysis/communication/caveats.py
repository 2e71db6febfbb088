"""Says what a job's captures cannot show about its collectives."""

import numpy as np

from streamscope.profiler.analysis.communication.job import Job
from streamscope.profiler.analysis.results import Message, message
from streamscope.profiler.tables.columns import NONE, to_numpy

_MOST_RANGES = 8


def caveats(job: Job | None) -> list[Message]:
    """Return the notes that belong beside the job's waiting times and bandwidths."""
    if job is None or not len(job.listed):
        return []
    parts, expected = job.parts[job.listed], job.expected_parts[job.listed]
    alone = int(np.sum((parts == 1) & (expected != 1)))
    stated = int(np.sum(job.transit[job.listed] != NONE))
    notes = []
    if stated == len(parts):  # then no bandwidth depends on the ranks that are absent
        notes.append(message("collectives.transit"))
        if len(job.devices) > 1 and job.expected_parts[job.listed].max() > len(job.devices):
            notes.append(message("collectives.waits-among-captured"))
        return notes + _matching_notes(job)
    if stated or job.rows["link_bytes_per_s"].null_count < len(job.rows):
        notes.append(message("collectives.some-transit", count=stated, total=len(parts)))
    if len(job.devices) == 1:
        notes.append(message("collectives.one-rank"))
    elif alone:
        notes.append(message("collectives.unmatched", count=alone, total=len(parts)))
    if missing := missing_ranks(job):
        notes.append(
            message("collectives.missing-ranks", count=len(missing), ranks=_ranges(missing))
        )
    elif expected[worst := expected.argmax()] > len(job.devices):
        seen, size = int(parts[worst]), int(expected[worst])
        notes.append(message("collectives.part-of-group", seen=seen, size=size))
    return notes + _matching_notes(job)


def _matching_notes(job: Job) -> list[Message]:
    notes = []
    if len(job.devices) > 1:
        if not all(channel.is_named for table in job.devices for channel in table.channels):
            notes.append(message("collectives.no-groups"))
        if np.any(job.offsets):
            notes.append(message("collectives.clock-offset", ns=int(np.ptp(job.offsets))))
    return notes


def missing_ranks(job: Job) -> list[int]:
    """Return the ranks that take part in the scope's collectives, but have no trace here."""
    present = {table.rank for table in job.devices}
    if None in present:
        return []
    is_pair, named = job.has_operation("send", "recv"), set()
    for parts in job.arrays.batches(len(job.rows)):
        rows, in_scope = job.rows[parts], job.in_scope[parts]
        groups = rows["group_ranks"].filter(in_scope & ~is_pair[parts]).unique().to_pylist()
        named |= {int(rank) for ranks in groups if ranks for rank in ranks.split(",")}
        # Where the group's ranks are unknown, peers may be numbered within the group.
        has_peers = in_scope & to_numpy(rows["group_ranks"].is_valid())
        for side in ("sender", "receiver"):
            named |= set(rows[side].filter(has_peers).drop_null().unique().to_pylist())
    return sorted(named - present)


def _ranges(ranks: list[int]) -> list[str]:
    """Return ascending numbers as runs, such as `1-3` and `7`."""
    runs = np.split(np.array(ranks), np.flatnonzero(np.diff(ranks) > 1) + 1)
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return texts if len(texts) <= _MOST_RANGES else [*texts[:_MOST_RANGES], "…"]
