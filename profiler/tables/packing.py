"""Gives each slice of a track a row in which it overlaps no other.

Slices that nest make a flame chart. Those that overlap without nesting take the nearest
free row, so none is dropped or clipped.
"""

from bisect import bisect_right, insort
from heapq import heappop, heappush

import numpy as np

from streamscope.profiler.tables.columns import NONE, Array, take_known

# For each slice, on average. Many slices that follow a very deep stack would all climb it.
_MOST_STEPS = 32


def outermost_first(ids: Array, starts: Array, ends: Array) -> Array:
    """Return the slices in the order that `pack` needs: by start, and then the longest first."""
    ids = ids[np.argsort(starts[ids], kind="stable")]
    # Few slices share a start, so sorting all of them by their ends too would be a waste.
    is_as_next = np.diff(starts[ids]) == 0
    tied = np.flatnonzero(np.append(is_as_next, False) | np.append(False, is_as_next))
    if len(tied):
        some = ids[tied]
        ids[tied] = some[np.lexsort((-ends[some], starts[some]))]
    return ids


def pack(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Return each slice's depth and enclosing slice.

    They must be sorted by start, longest first.
    """
    if np.all(starts[1:] >= ends[:-1]):  # as on most streams
        return np.zeros(len(starts), np.int64), np.full(len(starts), NONE)
    open_count = _open_at_start(starts, ends)
    return _pack_nested(starts, ends, open_count) or _pack_overlapping(starts, ends, open_count)


def _open_at_start(starts: Array, ends: Array) -> Array:
    """Return how many earlier slices are still open when each one starts."""
    lasting = ends > starts
    closed = np.searchsorted(np.sort(ends[lasting]), starts, side="right")
    return np.cumsum(lasting) - lasting - closed


def _pack_nested(starts: Array, ends: Array, depth: Array) -> tuple[Array, Array] | None:
    """Return the depths and parents if all slices nest, or else None.

    Where they do, the depth of one is the number of slices that are still open at its start.
    """
    count = len(starts)
    # Both sides of the search ascend, which is far quicker than searching at random places.
    key = np.sort(depth * count + np.arange(count))
    by_depth = key % max(count, 1)
    above = np.empty(count, np.int64)
    above[by_depth] = by_depth[np.searchsorted(key, key - count) - 1]
    parent, parent_ends = np.where(depth > 0, above, NONE), ends[above]
    enclosed = (depth[above] == depth - 1) & (parent_ends >= ends) & (parent_ends > starts)
    return (depth, parent) if np.all((depth == 0) | enclosed) else None


def _pack_overlapping(starts: Array, ends: Array, open_count: Array) -> tuple[Array, Array]:
    """Return the depths and parents of slices that do not all nest.

    A slice lies one row below its parent, unless it starts while a slice is open that does not
    enclose it. Only such slices, and those that are open at their starts, need the slow loop.
    """
    parent, steps = _parents(starts, ends), np.ones(len(starts), np.int64)
    is_crowded = open_count >= _sum_to_root(parent, steps)
    crowded = np.flatnonzero(is_crowded)
    next_crowded_start = np.append(starts[crowded], ends.max())[np.cumsum(is_crowded)]
    ids = np.flatnonzero(is_crowded | (ends > next_crowded_start))
    above = np.where(parent[ids] == NONE, NONE, np.searchsorted(ids, parent[ids]))
    rows = _nearest_free_rows(starts[ids], ends[ids], above)
    steps[ids] = rows - take_known(rows, above)
    return _sum_to_root(parent, steps) - 1, parent


def _parents(starts: Array, ends: Array) -> Array:
    """Return, for each slice, the latest earlier one that encloses it, or NONE."""
    ids = np.arange(len(starts))
    latest_end = np.maximum.accumulate(ends)[:-1]
    unsure = ids[1:][(latest_end >= ends[1:]) & (latest_end > starts[1:])]  # these have a parent
    parent = np.full(len(starts), NONE)
    parent[unsure] = unsure - 1
    steps = 0
    while len(unsure):
        if (steps := steps + len(unsure)) > _MOST_STEPS * len(ids):
            return _parents_one_by_one(starts, ends)
        guess = parent[unsure]
        is_wrong = (ends[guess] < ends[unsure]) | (ends[guess] <= starts[unsure])
        unsure = unsure[is_wrong]
        parent[unsure] = parent[guess[is_wrong]]  # what was too short for the guess is so here too
    return parent


def _parents_one_by_one(starts: Array, ends: Array) -> Array:
    parents, enclosing = [], [(np.inf, NONE)]  # (end, slice), outermost first
    for index, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        while enclosing[-1][0] < end or enclosing[-1][0] <= start:
            enclosing.pop()
        parents.append(enclosing[-1][1])
        enclosing.append((end, index))
    return np.array(parents)


def _sum_to_root(parent: Array, values: Array) -> Array:
    """Return the sum of the values of each slice and its ancestors. A round doubles the reach."""
    sums, ancestor = np.append(values, 0), np.append(parent, NONE)  # NONE points to the last entry
    while ancestor.max() != NONE:
        sums, ancestor = sums + sums[ancestor], ancestor[ancestor]
    return sums[:-1]


def _nearest_free_rows(starts: Array, ends: Array, parent: Array) -> Array:
    """Give each slice in turn the nearest free row below its parent's."""
    rows: list[int] = []
    taken: list[tuple[float, int]] = []  # a heap of (end, row)
    free: list[int] = []
    for start, end, above in zip(starts.tolist(), ends.tolist(), parent.tolist(), strict=True):
        while taken and taken[0][0] <= start:
            insort(free, heappop(taken)[1])
        below = 0 if above == NONE else bisect_right(free, rows[above])
        rows.append(free.pop(below) if below < len(free) else len(free) + len(taken))
        heappush(taken, (end, rows[-1]))
    return np.array(rows, np.int64)


def nearest_ancestor(parent: Array, ids: Array, wanted: Array) -> Array:
    """Return, for each of `ids`, the innermost enclosing slice for which `wanted` is true."""
    ancestors = np.array(ids)
    climbing = np.flatnonzero(ancestors != NONE)
    while len(climbing):
        ancestors[climbing] = parent[ancestors[climbing]]
        climbing = climbing[(ancestors[climbing] != NONE) & ~wanted[ancestors[climbing]]]
    return ancestors


def innermost_at(starts: Array, ends: Array, time: Array) -> Array:
    """Return the innermost of these sorted slices around each time, or NONE."""
    at = np.searchsorted(starts, time, side="right") - 1
    parent = None
    while len(past := np.flatnonzero((at != NONE) & (ends[at] < time))):
        parent = pack(starts, ends)[1] if parent is None else parent
        at[past] = parent[at[past]]
    return at
