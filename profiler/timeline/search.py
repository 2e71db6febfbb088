"""Finds slices by name, and steps through them in time order."""

from typing import NamedTuple

import numpy as np

from profiler.analysis.events import containing
from profiler.tables.columns import Array
from profiler.tables.profile import Profile, column, remembered, timed


class Found(NamedTuple):
    total: int
    position: int  # counted from 1
    id: int | None


@remembered
def _latest(_: Profile) -> dict[str, tuple[Array, Array]]:
    return {}


def matches(profile: Profile, text: str) -> tuple[Array, Array]:
    """Whether each slice matches, and those that do in time order."""
    latest = _latest(profile)
    if (found := latest.get(text)) is None:
        is_match = containing(profile, np.arange(timed(profile)), text, ("name",))
        ids = np.flatnonzero(is_match)
        found = is_match, ids[np.argsort(column(profile, "start_ns")[ids], kind="stable")]
        if len(latest) > 8:
            latest.clear()
        latest[text] = found
    return found


def step(profile: Profile, text: str, current: int | None, time: float, by: int) -> Found:
    """The match after or before the current one; else the nearest one that way from `time`."""
    ids = matches(profile, text)[1]
    if not len(ids):
        return Found(0, 0, None)
    if len(here := np.flatnonzero(ids == current)):
        at = int(here[0]) + by
    else:
        at = int(np.searchsorted(column(profile, "start_ns")[ids], time)) + min(by, 0)
    return Found(len(ids), at % len(ids) + 1, int(ids[at % len(ids)]))
