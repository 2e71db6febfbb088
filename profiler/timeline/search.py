"""Finds slices by name, and steps through them in time order."""

import re
from typing import NamedTuple

import numpy as np

from profiler.analysis.buffers import users
from profiler.analysis.events import containing
from profiler.tables.columns import Array, numbers
from profiler.tables.profile import Profile, column, remembered_lately, timed


class Found(NamedTuple):
    total: int
    position: int  # counted from 1
    id: int | None


@remembered_lately
def matches(profile: Profile, text: str) -> tuple[Array, Array]:
    """Whether each slice matches, and those that do in time order."""
    is_match = _matching(profile, text)
    ids = np.flatnonzero(is_match)
    return is_match, ids[np.argsort(column(profile, "start_ns")[ids], kind="stable")]


def _matching(profile: Profile, text: str) -> Array:
    """`is:critical` finds the critical path, and `buffer:N` the instructions that use a buffer."""
    ids = np.arange(timed(profile))
    if text == "is:critical":
        return column(profile, "critical")[ids]
    if (asked := re.fullmatch("buffer:([0-9]{1,9})", text)) and len(profile.accesses):
        return np.isin(ids, numbers(users(profile, int(asked[1]))["slice"]))
    return containing(profile, ids, text, ("name",))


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
