"""Finds stragglers, pipeline bubbles, and communication that does not overlap compute."""

from collections.abc import Callable

import numpy as np

from streamscope.profiler.analysis.communication.activity import excess_over
from streamscope.profiler.analysis.communication.job import Job, job_of
from streamscope.profiler.analysis.communication.per_device import POINT_TO_POINT
from streamscope.profiler.analysis.findings.finding import Context, Finding
from streamscope.profiler.analysis.results import Message, message
from streamscope.profiler.readers.typed_tables.collectives import collective_column, rows_of
from streamscope.profiler.readers.typed_tables.host_activities import has_backward_pass
from streamscope.profiler.readers.typed_tables.launches import in_sampled_trace
from streamscope.profiler.tables.columns import Array, group_positions
from streamscope.profiler.tables.profile import column

_MOST_OWN_WAIT = 0.5  # of its peers' mean; ranks that wait more take turns at being late
_LEAST_REPEATS = 3  # with ranks missing, the one seen to be last may only have waited less
_ADVICE = {
    "all_gather": "sharded",
    "reduce_scatter": "sharded",
    "all_to_all": "all-to-all",
    "send": "point-to-point",
    "recv": "point-to-point",
    "send_recv": "send-recv",
}


def straggler(context: Context) -> Finding | None:
    return straggler_of(job_of(context.profile, context.scope))


def pipeline_bubble(context: Context) -> Finding | None:
    return pipeline_bubble_of(job_of(context.profile, context.scope))


def straggler_of(job: Job | None) -> Finding | None:
    """Return the device that the others wait for, unless it waits for them as often."""
    if job is None:
        return None
    arrays, is_transfer = job.arrays, job.has_operation(*POINT_TO_POINT)
    last = arrays.take(job.last, job.collective)  # by part
    late_device = arrays.take(job.device, last)
    # Waiting that began before the late device was recorded may be for its profiler to start.
    is_seen = job.by_part(lambda at: job.start[at] >= job.recorded_from[last[at]])
    counts = job.by_part(
        lambda at: job.is_matched[at] & job.in_period[at] & is_seen[at] & ~is_transfer[at]
    )
    wait = arrays.map(np.multiply, job.exposed_wait, counts)
    late = int(arrays.reduce_at(np.add, np.zeros(len(job.devices)), late_device, wait).argmax())
    caused = job.by_part(lambda at: wait[at] * (late_device[at] == late))
    if not caused.any():
        return None
    is_shared = job.collectives_with(
        job.by_part(lambda at: (job.device[at] == late) & job.is_matched[at])
    )
    in_shared = job.by_part(lambda at: counts[at] & is_shared[job.collective[at]])
    of_peers = job.by_part(lambda at: in_shared[at] & (job.device[at] != late))
    partners = job.by_part(lambda at: (job.parts[job.collective[at]] - 1).clip(min=1))
    peer_wait = job.by_part(lambda at: job.wait[at] * of_peers[at] / partners[at]).sum()
    own = job.parts_of_devices()[late]
    if job.wait[own][in_shared[own]].sum() > _MOST_OWN_WAIT * peer_wait:
        return None

    def count(is_chosen: Callable[[slice], Array]) -> int:
        """Return how many collectives have one of the parts that the function chooses."""
        return int(np.count_nonzero(job.collectives_with(job.by_part(is_chosen))))

    lacks_ranks, long_ns = arrays.map(np.greater, job.expected_parts, job.parts), caused.max() / 10
    is_partial = count(lambda at: (caused[at] > 0) & lacks_ranks[job.collective[at]]) > 0
    if is_partial and count(lambda at: caused[at] > long_ns) < _LEAST_REPEATS:
        return None
    peers = np.flatnonzero(job.by_device(caused))
    ns = int(caused.sum())
    reasons = _reasons(job, late, peers, ns / len(peers))
    cause = reasons[0].code.removesuffix("-in") if reasons else "straggler.unexplained"
    parameters = {
        "device": job.devices[late].device,
        "count": count(lambda at: of_peers[at] & (late_device[at] == late) & (job.wait[at] > 0)),
        "collectives": count(lambda at: in_shared[at]),
        "wait_ns": ns,
        "reasons": (reasons or [message(cause)]) + [message("straggler.partial")] * is_partial,
        "advice": message(f"{cause}.advice"),
    }
    return _waiting("straggler", job, caused, parameters)


def _reasons(job: Job, late: int, peers: Array, wait_ns: float) -> list[Message]:
    """Compare the devices per collective, since their captures may differ in length."""
    calls = job.by_device(job.in_period)
    others = [
        activity.scaled(calls[late] / calls[peer])
        for peer in peers
        if (activity := job.devices[peer].activity)
    ]
    activity = job.devices[late].activity
    return excess_over(activity, others, wait_ns) if activity and others else []


def pipeline_bubble_of(job: Job | None) -> Finding | None:
    """Return the time that devices wait in sends and receives for the other side to arrive."""
    if job is None:
        return None
    is_transfer = job.has_operation("send", "recv")
    # An unlabelled send-receive kernel may be an all-to-all, unless it joins just two of more.
    if len(job.devices) > 2 and not job.has_operation("all_to_all").any():
        is_unlabelled = job.has_operation("send_recv")
        for at in job.arrays.batches(len(job.rows)):
            is_transfer[at] |= is_unlabelled[at] & (
                job.parts[job.collective[at]] < len(job.devices)
            )
    wait = job.arrays.map(np.multiply, job.exposed_wait, is_transfer)
    if not wait.any():
        return None
    by_device = job.by_device(wait)
    counted = job.by_part(lambda at: is_transfer[at] & job.is_matched[at] & job.in_scope[at])
    transfer = job.by_part(lambda at: (job.length[at] - job.wait[at]) * counted[at])
    parameters = {
        "wait_ns": int(wait.sum()),
        "transfer_ns": int(transfer.sum()),
        "device": job.devices[by_device.argmax()].device,
        "device_ns": int(by_device.max()),
    }
    return _waiting("pipeline-bubble", job, wait, parameters)


# The checks that need every rank, each with its form for a job whose traces were read one by one.
ACROSS_RANKS = {straggler: straggler_of, pipeline_bubble: pipeline_bubble_of}


def _waiting(name: str, job: Job, wait: Array, parameters: dict[str, object]) -> Finding:
    ns, longest = int(wait.sum()), job.rows["slice"][wait.argmax()].as_py()
    return Finding(name, ns, parameters, slice=longest, explains={"exposed-communication": ns})


def exposed(context: Context) -> Finding | None:
    """Return the communication that no compute hides, with advice for its main operation."""
    profile, arrays = context.profile, context.profile.arrays
    ids = arrays.filter(column(profile, "communication").__getitem__, context.work)
    if not len(ids):
        return None
    groups = group_positions(collective_column(profile, "operation", ids))
    main = max((arrays.take(ids, positions) for positions in groups), key=context.exposed)
    operation, ns = rows_of(profile, main[:1])["operation"][0].as_py(), context.exposed(ids)
    if arrays.take(in_sampled_trace(profile), main).any():
        advice = "sampled"
    elif operation not in POINT_TO_POINT and _is_mostly_waiting(context, main):
        advice = "waiting"
    elif operation == "all_reduce":
        advice = _all_reduce_advice(context, main)
    else:
        advice = _ADVICE.get(operation, "other")
    parameters = {
        "exposed_share": ns / (context.covered(ids) or 1),
        "operation": operation,
        "longest": context.name(context.longest(main)),
        "advice": message(f"exposed-communication.{advice}"),
    }
    finding = Finding("exposed-communication", ns, parameters, slice=context.longest(main))
    if advice in ("sampled", "waiting"):  # overlapping would not save this time
        finding.title, finding.is_saving_known = f"exposed-communication.{advice}", False
    return finding


def _is_mostly_waiting(context: Context, ids: Array) -> bool:
    """Return whether calls that are no smaller, in the same group, take under half of the time."""
    arrays, excess = context.profile.arrays, 0
    size, *groups = (
        collective_column(context.profile, name, ids) for name in ("bytes", "group", "group_ranks")
    )
    length = context.lengths(ids)
    for calls in group_positions(*groups):
        sized = arrays.filter(lambda some: size[some] > 0, calls)
        keys = arrays.take(length, sized), arrays.map(lambda some: -size[some], sized)
        largest_first = arrays.take(keys[0], arrays.lexsort(keys))
        shortest = np.minimum.accumulate(largest_first, out=arrays.copy(largest_first))
        excess += int(largest_first.sum() - shortest.sum())
    return 2 * excess > int(length.sum())


def _all_reduce_advice(context: Context, ids: Array) -> str:
    """Tell gradients, which run beside a backward pass, from activations, which compute needs."""
    arrays, track = context.profile.arrays, column(context.profile, "track")
    computes = arrays.mask(len(context.profile.tracks), arrays.take(track, context.kernels))
    if 2 * arrays.sum(lambda some: computes[track[some]], ids) > len(ids):
        return "in-line"
    return "gradients" if has_backward_pass(context.profile) else "all-reduce"
