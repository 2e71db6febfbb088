"""Builds the dependency graph of a run from its streams, host calls and collectives."""

import numpy as np

from streamscope.profiler.analysis.communication.job import job_of
from streamscope.profiler.analysis.scope import EVERYTHING
from streamscope.profiler.readers.typed_tables.launches import processes
from streamscope.profiler.replay.events import add_event_waits
from streamscope.profiler.replay.graph import Dependency, Graph, GraphBuilder
from streamscope.profiler.replay.host import add_host
from streamscope.profiler.replay.streams import add_launches, add_stream_order, queues_of
from streamscope.profiler.tables.columns import NONE, Array, to_numpy
from streamscope.profiler.tables.profile import Profile, cached


@cached
def dependency_graph(profile: Profile) -> Graph:
    builder, work = GraphBuilder(profile), list[Array]()
    for process in processes(profile):
        if not len(process.work):
            continue
        work.append(process.work)
        queues = queues_of(profile, process)
        builder.add_work(process.work)
        add_stream_order(builder, profile, queues)
        add_event_waits(builder, profile, process, queues)
        if np.any(queues.launch != NONE):
            add_host(builder, profile, process, queues)
            add_launches(builder, profile, queues)
    matched = _add_collectives(builder, profile)
    is_matched = profile.arrays.mask(len(profile.slices), matched)
    for ids in work:
        alone = ids[~is_matched[ids]]
        builder.connect(Dependency.WORK, builder.starts(alone), builder.ends(alone), ids=alone)
    return builder.build()


def _add_collectives(builder: GraphBuilder, profile: Profile) -> Array:
    """Let each part of a collective transfer once all have started. Return the parts' ids.

    A part's time is its waiting and then the transfer, which is as long as the shortest part.
    The lags between ranks take up any offset of their clocks.
    """
    if (job := job_of(profile, EVERYTHING)) is None:
        return np.arange(0)
    arrays, slices = job.arrays, to_numpy(job.rows["slice"])
    has_met = job.by_part(
        lambda at: (
            job.is_matched[at]
            & (job.wait[at] == job.length[at] - job.length[job.last[job.collective[at]]])
        )
    )
    last = arrays.take(job.last, arrays.flatnonzero(job.collectives_with(has_met)))
    arrivals, first_node = arrays.sort(arrays.take(slices, last)), len(builder.time)
    for at in arrays.batches(len(arrivals)):
        builder.add_nodes(builder.time[builder.starts(arrivals[at])])
    met = arrays.flatnonzero(has_met)
    for at in arrays.batches(len(met)):
        ids, last = slices[met[at]], job.last[job.collective[met[at]]]
        starts, everyone_there = builder.starts(ids), np.searchsorted(arrivals, slices[last])
        everyone_there += first_node
        transfer = builder.add_nodes(builder.time[starts] + job.wait[met[at]])
        offset = builder.time[everyone_there] - builder.time[transfer]
        builder.connect(Dependency.COLLECTIVE, starts, everyone_there, usual=offset, ids=ids)
        builder.connect(Dependency.COLLECTIVE, everyone_there, transfer, ids=ids)
        builder.connect(Dependency.WORK, transfer, builder.ends(ids), ids=ids)
    return arrays.take(slices, met)
