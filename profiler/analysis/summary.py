"""Makes the summary of a run by combining the results of its traces, one at a time.

So a job's ranks need never be in memory together. A loaded profile counts as a single trace.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from streamscope.profiler.analysis import breakdown, summary_tables
from streamscope.profiler.analysis.collectives import by_time_waited
from streamscope.profiler.analysis.communication.caveats import caveats
from streamscope.profiler.analysis.communication.job import Job, join
from streamscope.profiler.analysis.communication.link_bandwidth import links_of, traffic_in_scope
from streamscope.profiler.analysis.communication.per_device import (
    DeviceCollectives,
    arrays_for,
    device_collectives,
)
from streamscope.profiler.analysis.findings import CHECKS, Candidates, as_table, ranked, run_checks
from streamscope.profiler.analysis.findings.finding import Finding
from streamscope.profiler.analysis.findings.ranks import ACROSS_RANKS
from streamscope.profiler.analysis.flops import FlopCount, count_flops, flop_totals
from streamscope.profiler.analysis.headline import combined_headline, headline
from streamscope.profiler.analysis.intervals import Intervals, busy, extent, union
from streamscope.profiler.analysis.results import Message, Row, result
from streamscope.profiler.analysis.scope import EVERYTHING, Scope
from streamscope.profiler.analysis.summary_tables import Tables
from streamscope.profiler.devices.chips import DEFAULT_CHIP
from streamscope.profiler.tables.mapped_arrow import movable
from streamscope.profiler.tables.profile import Profile, count_timed, of_kind
from streamscope.profiler.tables.schemas import DEVICE_WORK


@dataclass(frozen=True)
class Summary:
    name: str
    facts: dict[str, str]
    headline: Row
    breakdown: pa.Table
    findings: pa.Table
    tables: Tables  # empty unless they were asked for
    phases: pa.Table
    collective_notes: list[Message]
    busy_shares: list[float]  # of each device, in the whole run


@dataclass(frozen=True)
class Trace:
    """The small results that are kept for each trace."""

    rank: int | None  # None if this is the whole run
    origin_ns: int
    length_ns: int
    timed_slices: int
    headline: Row
    breakdown: list[Row]
    candidates: Candidates
    phases: list[Row]
    flops: FlopCount
    collectives: list[DeviceCollectives]
    busy_shares: list[float]
    link_traffic: pa.Table


@dataclass(frozen=True)
class TraceResults:
    """All results of a trace. Those beside `trace` grow with it, and are dropped once added."""

    trace: Trace
    busy: Intervals
    tables: Tables


def summarise(
    profile: Profile, scope: Scope = EVERYTHING, chip: str = DEFAULT_CHIP, with_tables: bool = False
) -> Summary:
    """Return the summary of a loaded profile."""
    totals = RunTotals()
    totals.add(trace_results(profile, scope, chip, with_tables))
    return totals.summary(profile.metadata.name, profile.metadata.facts)


def trace_results(
    profile: Profile, scope: Scope, chip: str, with_tables: bool, rank: int | None = None
) -> TraceResults:
    trace = Trace(
        rank,
        profile.metadata.origin_ns,
        extent(profile)[1],
        count_timed(profile),
        headline(profile, chip),
        breakdown.breakdown(profile, scope).to_pylist(),
        run_checks(profile, scope),
        breakdown.by_phase(profile, scope).to_pylist(),
        count_flops(profile, scope),
        device_collectives(profile, scope),
        breakdown.breakdown(profile, EVERYTHING)["busy_share"].drop_null().to_pylist(),
        traffic_in_scope(profile, scope),
    )
    return TraceResults(
        trace,
        busy(profile, of_kind(profile, *DEVICE_WORK)),
        summary_tables.tables_of(profile, scope) if with_tables else {},
    )


@dataclass
class RunTotals:
    """Adds up the results of a run's traces, which may arrive in any order."""

    traces: list[Trace] = field(default_factory=list)  # in the order of their ranks
    _tables: Tables = field(default_factory=dict)
    # By whether the traces share a clock, which is known only after the last has arrived.
    _busy: dict[bool, Intervals] = field(default_factory=dict)

    def add(self, results: TraceResults) -> None:
        collectives = [table for trace in self.traces for table in trace.collectives]
        added = [replace(table, rows=movable(table.rows)) for table in results.trace.collectives]
        trace = replace(results.trace, collectives=arrays_for(collectives).keep(added))
        self.traces = sorted([*self.traces, trace], key=lambda trace: trace.rank or 0)
        for shares_clock, shift in ((True, results.trace.origin_ns), (False, 0)):
            intervals = Intervals(results.busy.starts + shift, results.busy.ends + shift)
            if (earlier := self._busy.get(shares_clock)) is not None:
                intervals = union(*map(np.concatenate, zip(earlier, intervals, strict=True)))
            self._busy[shares_clock] = intervals
        self._tables = summary_tables.combined(self._tables, results.tables)

    def summary(self, name: str, facts: dict[str, str], shares_clock: bool = False) -> Summary:
        # Slice ids are those of the profile that joins the traces.
        offsets = np.cumsum([0, *(trace.timed_slices for trace in self.traces[:-1])]).tolist()
        traces = list(zip(self.traces, offsets, strict=True))
        devices = [
            row | {"slice": _shifted(row["slice"], offset)}
            for trace, offset in traces
            for row in trace.breakdown
        ]
        phases = [
            row | {"slice": _shifted(row["slice"], offset)}
            for trace, offset in traces
            for row in trace.phases
        ]
        keep = arrays_for([table for trace in self.traces for table in trace.collectives]).keep
        job = join(
            [keep(table.shifted(at)) for trace, at in traces for table in trace.collectives],
            shares_clock,
        )
        tables = dict(self._tables)
        if tables and len(devices) > 1:
            tables["collectives"] = by_time_waited(job)
        if tables:
            traffic = pa.concat_tables(trace.link_traffic for trace in self.traces)
            tables["link-bandwidth"] = links_of(traffic)
            tables["transits"] = summary_tables.longest_first(tables["transits"])
        headlines = {trace.rank: trace.headline for trace in self.traces}
        return Summary(
            name,
            facts,
            combined_headline(headlines, self._busy[shares_clock])
            | flop_totals(trace.flops for trace in self.traces),
            result(breakdown.COLUMNS, devices, empty="no-device-work"),
            as_table(ranked(self._candidates(traces, job))),
            tables,
            breakdown.phase_table(phases),
            caveats(job),
            [share for trace in self.traces for share in trace.busy_shares],
        )

    def _candidates(self, traces: list[tuple[Trace, int]], job: Job | None) -> Candidates:
        by_name: dict[str, list[Finding]] = {}
        for trace, offset in traces:
            for finding in trace.candidates.findings:
                if CHECKS[finding.order] not in ACROSS_RANKS:  # those saw only one trace
                    in_run = _in_run(finding, trace.rank, offset)
                    by_name.setdefault(finding.name, []).append(in_run)
        findings = [_added(same_name) for same_name in by_name.values()]
        findings += [
            replace(found, order=CHECKS.index(check))
            for check, of_job in ACROSS_RANKS.items()
            if (found := of_job(job))
        ]
        devices = {row["device"] for trace in self.traces for row in trace.breakdown}
        span = sum(trace.candidates.span for trace in self.traces)
        return Candidates(findings, span, len(devices))


def _in_run(finding: Finding, rank: int | None, offset: int) -> Finding:
    return replace(
        finding,
        parameters=finding.parameters | ({} if rank is None else {"worst_rank": rank}),
        slice=_shifted(finding.slice, offset),
        gap=_shifted(finding.gap, offset),
    )


def _added(findings: list[Finding]) -> Finding:
    """Add up one finding's times over the traces. The evidence is that of the worst trace."""
    explained = {name for finding in findings for name in finding.explains}
    return replace(
        max(findings, key=lambda finding: finding.ns),
        ns=sum(finding.ns for finding in findings),
        explains={name: sum(f.explains.get(name, 0) for f in findings) for name in explained},
    )


def _shifted(slice_id: int | None, offset: int) -> int | None:
    return None if slice_id is None else slice_id + offset
