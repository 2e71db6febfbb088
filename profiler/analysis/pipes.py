"""Where a kernel's time goes, by pipe and by core."""

from collections import defaultdict
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profiler.analysis.intervals import union
from profiler.analysis.pipe_names import TOTAL, WORK, mskpp_name, side_of
from profiler.errors import StreamscopeError
from profiler.tables import arguments
from profiler.tables.columns import NONE, Array, groups, integers
from profiler.tables.profile import (
    Profile,
    column,
    exact_times,
    names,
    of_kind,
    on_tracks,
    placed,
    remembered,
    tracks,
)
from profiler.tables.schemas import Kind
from profiler.wording import duration, natural_key

Row = dict[str, Any]
IDLE = 0.05  # of the longest time on its side
_NOT_WORK = ("CACHEMISS", "ALL")  # the simulator's lanes for stalls and barriers


@remembered
def instructions(profile: Profile) -> Array:
    ids = placed(profile, of_kind(profile, Kind.INSTRUCTION))
    return ids[on_tracks(profile, lambda t: t.pipe not in _NOT_WORK and not t.derived)[ids]]


def has_pipes(profile: Profile) -> bool:
    return bool(len(profile.pipe_totals) or len(instructions(profile)))


@remembered
def stated(profile: Profile) -> tuple[Array, Array]:
    """Each instruction's operations, and its place among the distinct arguments."""
    rows, at = np.unique(column(profile, "arguments")[instructions(profile)], return_inverse=True)
    return integers(arguments.pick(profile.arguments, rows, "Ops")[0])[at], at


def _sum(values: Array) -> int | None:
    return int(values[values != NONE].sum()) if np.any(values != NONE) else None


def amounts_of(profile: Profile, chosen: Array) -> Row:
    """Of some instructions, given by their places among all."""
    ids = instructions(profile)[chosen]
    starts, ends = (times[ids] for times in exact_times(profile))
    busy = union(starts, ends)
    return {
        "time_ns": round(float((busy.ends - busy.starts).sum()), 6),
        "bytes": _sum(column(profile, "bytes")[ids]),
        "operations": _sum(stated(profile)[0][chosen]),
        "slice": int(ids[np.argmax(ends - starts)]),
    }


@remembered
def _from_timeline(profile: Profile) -> list[Row]:
    ids = instructions(profile)
    texts = names(profile).to_pylist()
    parts: dict[tuple[str, str | None, str], list[Array]] = defaultdict(list)
    for chosen in groups(column(profile, "track")[ids], column(profile, "name")[ids]):
        first = ids[chosen[0]]
        track = tracks(profile)[column(profile, "track")[first]]
        pipe, core = mskpp_name(track.pipe or track.name), track.core or ""
        parts[core, side_of(pipe, texts[column(profile, "name")[first]], core), pipe].append(chosen)
    rows = [
        {"core": core, "side": side, "pipe": pipe} | amounts_of(profile, np.concatenate(own))
        for (core, side, pipe), own in parts.items()
    ]
    if not rows:
        return []
    starts, ends = exact_times(profile)
    on_pipes = placed(profile, np.flatnonzero(on_tracks(profile, lambda track: track.pipe)))
    whole = round(float(ends[on_pipes].max() - starts[on_pipes].min()), 6)
    return [{"core": "", "side": None, "pipe": TOTAL, "time_ns": whole}, *rows]


@remembered
def kernels(profile: Profile) -> list[str]:
    """Those that have pipe totals, the one with most time first."""
    sums = profile.pipe_totals.group_by("kernel").aggregate([("time_ns", "sum")])
    return list(sums.sort_by([("time_ns_sum", "descending")])["kernel"].to_pylist())


def _named(profile: Profile, kernel: str | None) -> str:
    """A part of a name will do. Without one, it is the kernel with most time."""
    known = kernels(profile)
    if kernel is None or kernel in known:
        return next(iter(known), "") if kernel is None else kernel
    fitting = [name for name in known if kernel.lower() in name.lower()]
    if len(fitting) != 1:
        listed = ", ".join((fitting or known)[:12])
        raise StreamscopeError(f"{len(fitting)} kernels match {kernel!r}. Choose from {listed}.")
    return fitting[0]


def totals(profile: Profile, kernel: str | None = None) -> list[Row]:
    """A row for each pipe of each core, and for the whole time; of one kernel if there are more."""
    known = kernels(profile)
    if not known or (kernel is None and len(instructions(profile))):
        return list(_from_timeline(profile))
    own = profile.pipe_totals.filter(pc.field("kernel") == _named(profile, kernel))
    return list(own.filter(pc.field("pipe").is_valid()).to_pylist())


def working(rows: list[Row]) -> list[Row]:
    """Without the cores that only start and stop, where others on their side do the work."""
    times = {(row["core"], row["side"]): row["time_ns"] for row in rows if row["pipe"] == TOTAL}
    longest: dict[str | None, float] = defaultdict(float)
    for (_, side), time in times.items():
        longest[side] = max(longest[side], time)
    idle = {core for core, time in times.items() if time < IDLE * longest[core[1]]}
    return [row for row in rows if (row["core"], row["side"]) not in idle]


def idle_cores(profile: Profile, kernel: str | None) -> str:
    """A sentence, if there are any."""
    rows = totals(profile, kernel)
    every, busy = ({(r["core"], r["side"]) for r in own} for own in (rows, working(rows)))
    told = f" Left out: {len(every - busy):,} of {len(every):,} cores, which have next to no work."
    return told if every - busy else ""


_PIPES = pa.schema(
    {
        "core": pa.string(), "side": pa.string(), "pipe": pa.string(), "time_ns": pa.float64(),
        "cycles": pa.int64(), "use": pa.float64(), "bytes": pa.int64(), "operations": pa.int64(),
        "slice": pa.int64(),
    }
)  # fmt: skip


def in_cycles(profile: Profile, ns: float) -> int | None:
    clock = profile.metadata.clock_mhz
    return round(ns * clock / 1000) if clock else None


def pipe_table(profile: Profile, kernel: str | None = None) -> pa.Table:
    """`use` is a pipe's time over its core's; for a timeline, over the whole kernel's."""
    rows = totals(profile, kernel)
    whole = {(row["core"], row["side"]): row["time_ns"] for row in rows if row["pipe"] == TOTAL}
    longest = max(whole.values(), default=0)
    found: list[Row] = []
    for row in rows:
        if row["pipe"] != TOTAL:
            of = whole.get((row["core"], row["side"]), longest)
            use = row["time_ns"] / of if of else None
            found.append(row | {"use": use, "cycles": in_cycles(profile, row["time_ns"])})
    found.sort(key=lambda row: (natural_key(row["core"]), row["side"] or "", -row["time_ns"]))
    return pa.Table.from_pylist(found, _PIPES)


def limiting_pipe(profile: Profile, kernel: str | None = None) -> str:
    """A sentence on the pipe that is busiest, by the median over the cores that work."""
    cores = {(row["core"], row["side"]) for row in working(totals(profile, kernel))}
    # A model's cores each have a job of their own, and one pipe for the loads of both sides.
    is_model = profile.metadata.evidence == "predicted"
    by_pipe: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in pipe_table(profile, kernel).to_pylist():
        place = row["core"] if is_model else row["side"] and f"the {row['side']} side"
        if (row["core"], row["side"]) in cores:
            by_pipe[place or "", row["pipe"]][row["core"]].append(row)

    def typical(key: tuple[str, str], figure: str) -> float:
        return float(median(sum(row[figure] or 0 for row in own) for own in by_pipe[key].values()))

    if not by_pipe:
        return "No pipe does any work."
    place, pipe = key = max(by_pipe, key=lambda key: typical(key, "time_ns"))
    use, work = typical(key, "use"), f" ({WORK[pipe]})" if pipe in WORK else ""
    busy = f"{pipe}{work}{f' on {place}' if place else ''}"
    share = f", {use:.0%} of the time" if use else ""
    figures = f"busy for {duration(typical(key, 'time_ns'))}{share}.{idle_cores(profile, kernel)}"
    if 0 < use < 0.5:
        return f"No pipe limits this kernel: they mostly wait. The busiest is {busy}, {figures}"
    return f"{busy} limits this kernel: it is {figures}"


def imbalance(profile: Profile, kernel: str | None = None) -> pa.Table:
    """For each side, how much longer its slowest core takes than its median one."""
    by_side = defaultdict(list)
    for row in totals(profile, kernel):
        if row["pipe"] == TOTAL:
            by_side[row["side"]].append((row["time_ns"], row["core"]))
    rows = [
        {
            "side": side,
            "cores": len(own),
            "min_ns": min(own)[0],
            "median_ns": (middle := median(time for time, _ in own)),
            "max_ns": max(own)[0],
            "slowest": max(own)[1],
            "excess_share": max(own)[0] / middle - 1 if middle else None,
        }
        for side, own in by_side.items()
    ]
    return pa.Table.from_pylist(rows)


def metric_table(profile: Profile, kernel: str | None = None) -> pa.Table:
    """The bandwidth and cache figures of `msprof op`, over the cores."""
    chosen = _named(profile, kernel) if len(profile.metrics) else ""
    values = defaultdict(list)
    for row in profile.metrics.filter(pc.field("kernel") == chosen).to_pylist():
        values[row["file"], row["name"]].append(row["value"])
    rows = [
        {"name": name, "file": file, "median": median(own), "min": min(own), "max": max(own)}
        for (file, name), own in values.items()
        if any(own)
    ]
    return pa.Table.from_pylist(rows)
