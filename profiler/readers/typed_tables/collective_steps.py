"""Reads what the steps of a collective show: its links and ranks. Only HCCL records steps."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from streamscope.profiler.readers.typed_tables.fields import integers, texts
from streamscope.profiler.tables.columns import NONE, Array, positions_by_key
from streamscope.profiler.tables.profile import Profile, column, ends, on_tracks, with_timestamps
from streamscope.profiler.tables.schemas import Kind

_NO_LINK = {"", "ON_CHIP", "INVALID_TYPE", "RESERVED"}
_NO_RANK = {NONE, 2**32 - 1}


class StepFacts(NamedTuple):
    """What one collective's steps name. Ranks are numbered within the group."""

    links: frozenset[str] = frozenset()
    rank: int | None = None
    peers: frozenset[int] = frozenset()


def step_facts(profile: Profile, ids: Array) -> tuple[list[StepFacts], Array]:
    """Return the distinct facts, and the position among them of each of these collectives' facts.

    They come from the steps during the collective on its device.
    """
    arrays, facts = profile.arrays, {StepFacts(): 0}
    codes = arrays.zeros(len(ids), np.int32)
    on_planes = on_tracks(profile, lambda track: track.role == "communication")
    steps = arrays.positions(
        lambda is_on_plane, kind: is_on_plane & (kind != Kind.COLLECTIVE),
        on_planes,
        column(profile, "kind"),
    )
    if not len(steps := with_timestamps(profile, steps)):
        return list(facts), codes
    start, track = column(profile, "start_ns"), column(profile, "track")
    device = np.unique(profile.tracks["group"].to_pylist(), return_inverse=True)[1]
    collectives, all_steps = (
        positions_by_key(arrays.map(lambda some: device[track[some]], slices))
        for slices in (ids, steps)
    )
    for number in collectives.keys() & all_steps.keys():
        of_device, at = steps[all_steps[number]], collectives[number]
        of_device = of_device[np.argsort(start[of_device], kind="stable")]
        links = texts(profile, of_device, "link")[0].to_pylist()
        local = integers(profile, of_device, "source_rank").tolist()
        remote = integers(profile, of_device, "destination_rank").tolist()
        at = at[np.argsort(start[ids[at]], kind="stable")]
        lows, highs = np.searchsorted(start[of_device], [start[ids[at]], ends(profile)[ids[at]]])
        # Steps do not name their collective, so those of two that overlap cannot be told apart.
        overlaps = np.maximum.accumulate(highs)[:-1] > lows[1:]
        is_shared = np.append(overlaps, False) | np.append(False, overlaps)
        for position, low, high, shared in zip(at, lows, highs, is_shared, strict=False):
            ranks = Counter(rank for rank in local[low:high] if rank not in _NO_RANK)
            rank = ranks.most_common(1)[0][0] if ranks and not shared else None
            peers = set() if rank is None else {*ranks, *remote[low:high]} - _NO_RANK - {rank}
            named = frozenset(links[low:high]) - _NO_LINK
            found = StepFacts(named, rank, frozenset(peers))
            codes[position] = facts.setdefault(found, len(facts))
    return list(facts), codes
