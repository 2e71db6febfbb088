"""Findings about communication between ranks."""

from collections import Counter

from profiler.analysis.collectives import matched, waits
from profiler.analysis.findings.finding import Context, Finding
from profiler.tables.profile import column
from profiler.wording import duration


def straggler(context: Context) -> Finding | None:
    shared = [own for own in matched(context.profile, context.scope) if len(own) > 1]
    caused: Counter[str] = Counter()
    cases = []
    for own in shared:
        wait = waits(context.profile, own)
        last = min(wait, key=wait.__getitem__)
        caused[last] += sum(wait.values())
        cases.append((sum(wait.values()), last, own[max(wait, key=wait.__getitem__)]))
    if not caused.total():
        return None
    last, ns = caused.most_common(1)[0]
    if ns < 2 / 3 * caused.total():  # they take turns at being late
        return None
    own_cases = [case for case in cases if case[1] == last]
    return Finding(
        "straggler",
        f"Straggler: {last if ':' in last else f'device {last}'}",
        ns,
        f"It arrives last at {len(own_cases):,} of {len(shared):,} collectives, and the others "
        f"wait {duration(ns)} for it in all.",
        "Compare its compute, idle time and data loading with the other ranks'.",
        slice=max(own_cases)[2],
        explains={"exposed-communication": ns},
    )


def exposed(context: Context) -> Finding | None:
    ids = context.work[column(context.profile, "communication")[context.work]]
    if not len(ids):
        return None
    ns = context.exposed(ids)
    return Finding(
        "exposed-communication",
        "Communication is not hidden",
        ns,
        f"No kernel computes during {ns / (context.covered(ids) or 1):.0%} "
        "of the collectives' time.",
        "Start collectives earlier with smaller buckets, or give each step more compute.",
        slice=context.longest(ids),
    )
