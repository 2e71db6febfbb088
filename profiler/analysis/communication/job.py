"""Joins the devices' tables into the matched collectives of a job, with each device's waiting."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np
import pyarrow as pa

from streamscope.profiler.analysis.communication.matching import match
from streamscope.profiler.analysis.communication.per_device import (
    DeviceCollectives,
    arrays_for,
    device_collectives,
)
from streamscope.profiler.analysis.scope import EVERYTHING, Scope
from streamscope.profiler.tables.columns import NONE, Array, contiguous, run_edges, to_numpy
from streamscope.profiler.tables.long_arrays import Arrays
from streamscope.profiler.tables.long_tables import concatenate, long_column
from streamscope.profiler.tables.profile import Profile, lru_cached
from streamscope.profiler.wording import natural_key


@dataclass(frozen=True)
class Job:
    """A job's collectives. A part is one device's share in a collective, and is a row of `rows`."""

    devices: list[DeviceCollectives]
    offsets: Array  # by device: what was added to its clock, to agree with the others
    rows: pa.Table
    device: Array  # by part
    collective: Array  # by part; collectives are numbered in the order of their first starts
    start: Array  # by part, on the common clock
    length: Array  # by part
    arrays: Arrays  # makes the arrays that have a value for each part or each collective

    def _column(self, name: str) -> Array:
        return long_column(self.arrays, self.rows[name])

    def by_part(self, compute: Callable[[slice], Array]) -> Array:
        """Return a value for each part, from a function that gives those of a batch of parts."""
        return self.arrays.in_batches(len(self.rows), compute)

    def collectives_with(self, are_chosen: Array) -> Array:
        """Return which collectives have one of the chosen parts."""
        has_one = self.arrays.zeros(len(self.parts), bool)
        return self.arrays.reduce_at(np.maximum, has_one, self.collective, are_chosen)

    def by_device(self, values: Array) -> Array:
        """Return the sum of each device's values, given one for each part."""
        return self.arrays.reduce_at(np.add, np.zeros(len(self.devices)), self.device, values)

    def parts_of_devices(self) -> list[slice]:
        """Return the parts of each device, which follow one another."""
        edges = np.cumsum([0, *(len(table.rows) for table in self.devices)]).tolist()
        return list(starmap(slice, pairwise(edges)))

    @cached_property
    def in_scope(self) -> Array:
        return self._column("in_scope")

    @cached_property
    def in_period(self) -> Array:
        """Return which parts are in the scope's step and range, on whichever device."""
        return self._column("in_period")

    @cached_property
    def recorded_from(self) -> Array:
        """Return when each part's trace begins, on the common clock."""
        return self.arrays.map(np.subtract, self.start, self._column("recorded_for_ns"))

    @cached_property
    def parts(self) -> Array:
        """Return how many devices each collective was found on."""
        return self.arrays.counts(self.collective.max() + 1, self.collective)

    @cached_property
    def listed(self) -> Array:
        """Return the collectives that have a part in the scope."""
        return self.arrays.flatnonzero(self.collectives_with(self.in_scope))

    @cached_property
    def last(self) -> Array:
        """Return each collective's shortest part. That one arrived last, and waited for no one."""
        arrays = self.arrays
        order = arrays.lexsort((self.device, self.length, self.collective))
        return arrays.take(order, run_edges(arrays.take(self.collective, order))[:-1])

    @cached_property
    def is_matched(self) -> Array:
        """Return which parts have a partner. The waiting of the others is unknown."""
        return self.by_part(lambda parts: self.parts[self.collective[parts]] > 1)

    @cached_property
    def wait(self) -> Array:
        """Return how much longer each part took than the shortest."""

        def wait(parts: slice) -> Array:
            last = self.last[self.collective[parts]]
            # A buffered send, or the root of a broadcast, can be done before the other side starts.
            came_after = self.start[parts] > self.start[last] + self.length[last]
            return np.where(came_after, 0, self.length[parts] - self.length[last])

        return self.by_part(wait)

    @cached_property
    def exposed_wait(self) -> Array:
        """Return the waiting in the scope, but no more than the time in which nothing computed."""
        exposed = self._column("exposed_ns")
        return self.by_part(lambda at: np.minimum(self.wait[at], exposed[at]) * self.in_scope[at])

    @cached_property
    def transit(self) -> Array:
        """Return each collective's transit time, as the profiler states it, or NONE."""
        stated = self._column("transit_ns")
        return self.arrays.map(lambda at: np.where(stated[at] > 0, stated[at], NONE), self.last)

    @cached_property
    def may_include_waiting(self) -> Array:
        """Return the collectives whose transfer cannot be told from waiting for an absent rank."""

        def may_include(parts: Array, expected: Array, transit: Array) -> Array:
            return ((parts < expected) | (parts == 1)) & (expected != 1) & (transit == NONE)

        return self.arrays.map(may_include, self.parts, self.expected_parts, self.transit)

    def has_operation(self, *operations: str) -> Array:
        """Return which parts have one of these operations."""
        codes = contiguous(self.rows["operation"])
        wanted = [at for at, name in enumerate(codes.dictionary.to_pylist()) if name in operations]
        return self.by_part(lambda parts: np.isin(to_numpy(codes[parts]), wanted))

    @cached_property
    def expected_parts(self) -> Array:
        """Return how many ranks take part in each collective, or NONE if that is unknown."""
        size = self.arrays.map(
            lambda is_pair, is_any, stated: np.select([is_pair, is_any], [2, NONE], stated),
            self.has_operation("send", "recv"),
            self.has_operation("send_recv"),  # any of the group's ranks
            self._column("group_size"),
        )
        expected = self.arrays.full(len(self.parts), NONE)
        return self.arrays.reduce_at(np.maximum, expected, self.collective, size)


def join(tables: list[DeviceCollectives], shares_clock: bool = True) -> Job | None:
    """Return the job of these devices, or None if there are none."""
    if not tables:
        return None
    tables, arrays = sorted(tables, key=lambda table: natural_key(table.device)), arrays_for(tables)
    origin = min(table.origin_ns for table in tables)
    shifts = [(table.origin_ns - origin) * shares_clock for table in tables]
    numbers, offsets = match(tables, shifts)
    rows = concatenate(arrays, [table.rows for table in tables])
    device = arrays.concatenate(np.full(len(table.rows), at) for at, table in enumerate(tables))
    moved, own_start = np.add(shifts, offsets), to_numpy(rows["start_ns"])
    start = arrays.map(lambda start, device: start + moved[device], own_start, device)
    collective = _by_first_start(arrays, arrays.concatenate(numbers), start)
    length = arrays.map(np.subtract, to_numpy(rows["end_ns"]), own_start)
    return Job(tables, np.array(offsets), rows, device, collective, start, length, arrays)


def _by_first_start(arrays: Arrays, numbers: Array, start: Array) -> Array:
    """Return each part's collective, numbered anew from 0 in the order of the first starts."""
    count, in_order = len(numbers), arrays.take(numbers, arrays.lexsort([start]))
    first = arrays.reduce_at(np.minimum, arrays.full(count, count), in_order, arrays.arange(count))
    firsts = arrays.sort(arrays.filter(lambda some: some < count, first))
    return arrays.map(lambda some: np.searchsorted(firsts, first[some]), numbers)


@lru_cached
def job_of(profile: Profile, scope: Scope) -> Job | None:
    """Return the job of a loaded profile, or None if it has no collectives."""
    return join(device_collectives(profile, scope))


def matched_collectives(profile: Profile) -> list[Array]:
    """Return the slice ids that met in each collective, in the order of the collectives' starts.

    The first id of each is the part that arrived last. A part with no partner stands alone.
    """
    if (job := job_of(profile, EVERYTHING)) is None:
        return []
    order = np.lexsort((job.device, job.length, job.collective))
    return np.split(to_numpy(job.rows["slice"])[order], np.cumsum(job.parts)[:-1])
