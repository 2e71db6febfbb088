"""The buffers of a memory plan, as tables."""

from collections import Counter, defaultdict
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profiler.analysis.intervals import union
from profiler.analysis.plans import checked, figures, live_bytes, slots
from profiler.tables.columns import Array, numbers
from profiler.tables.profile import Profile, column, names, remembered
from profiler.wording import size

MOST_COMPARED = 3000  # slots, when looking for aliases; only our own plans have more


@remembered
def aliases(profile: Profile, plan: int) -> Array:
    """Buffers that lie on an older one's addresses while that is still live."""
    found = slots(profile, plan)
    if len(found.buffer) > MOST_COMPARED:
        return found.buffer[:0]
    buffer, _, start, end, first, last = (values[:, None] for values in found)
    meet = (start < end.T) & (end > start.T) & (first <= last.T) & (last >= first.T)
    is_later = (first > first.T) | ((first == first.T) & (buffer > buffer.T))
    return np.unique(found.buffer[(meet & is_later).any(axis=1)])


@remembered
def _all(profile: Profile, plan: int) -> pa.Table:
    ids = np.flatnonzero(numbers(profile.buffers["plan"]) == checked(profile, plan))
    own = profile.buffers.take(ids)
    count = numbers(pc.list_value_length(own["offsets"]))
    tests = [numbers(own["scratch"]), np.isin(ids, aliases(profile, plan)), count > 1]
    places = zip(own["file"].to_pylist(), own["line"].to_pylist(), strict=True)
    sources = [f"{_file_name(file)}:{line}" if file else "unknown" for file, line in places]
    return pa.table(
        {
            "name": own["name"],
            "source": pa.array(sources, pa.string()),
            "shape": own["shape"],
            "type": own["type"],
            "role": pa.array(
                np.select(tests, ["scratch", "alias", "multi-buffered"], "buffer"), pa.string()
            ),
            "bytes": own["bytes"],
            "slots": count,
            "addresses": pc.binary_join(own["offsets"].cast(pa.list_(pa.string())), " "),
            "first": own["first"],
            "last": own["last"],
            "code": own["code"],
            "buffer": ids,
        }
    ).take(np.argsort(-numbers(own["bytes"]) * count, kind="stable"))


def _file_name(file: str) -> str:
    return PurePosixPath(file.replace("\\", "/")).name


def buffer_table(profile: Profile, plan: int = 0, at: int | None = None) -> pa.Table:
    """The largest first; `at` a step, only those that are live then."""
    found = _all(profile, plan)
    if at is None:
        return found
    return found.filter((pc.field("first") <= at) & (pc.field("last") >= at))


def buffer_lines(profile: Profile, plan: int = 0) -> pa.Table:
    """What each source line holds at the plan's peak, and the most that it ever holds."""
    found, peak = slots(profile, plan), figures(profile, plan)["peak_step"]
    lines = defaultdict(list)
    for row in _all(profile, plan).select(["source", "code", "name", "buffer"]).to_pylist():
        lines[row["source"]].append(row)
    rows = []
    for source, own in lines.items():
        chosen = found.where(np.isin(found.buffer, [row["buffer"] for row in own]))
        live = chosen.at(peak)
        rows.append(
            {
                "source": source,
                "name": ", ".join(list(dict.fromkeys(row["name"] for row in own))[:4]),
                "buffers": len(own),
                "at_peak_bytes": union(live.start, live.end).total,
                "most_bytes": int(live_bytes(chosen)[1].max()),
                "code": own[0]["code"],
                "buffer": own[0]["buffer"],
            }
        )
    return pa.Table.from_pylist(sorted(rows, key=lambda r: (-r["at_peak_bytes"], -r["most_bytes"])))


def fullest_line(profile: Profile, plan: int) -> str:
    """A sentence on the source line that holds most at the peak."""
    row = next(iter(buffer_lines(profile, plan)[:1].to_pylist()), None)
    if not row or row["source"] == "unknown":
        return ""
    return f"{row['source']} holds most then: {size(row['at_peak_bytes'])}, in {row['name']}."


def differences(profile: Profile, other: Profile, plan: int = 0, other_plan: int = 0) -> pa.Table:
    """Buffers are matched by line number, shape and type: file names and IR names change."""
    held: list[Counter[tuple[str, ...]]] = [Counter(), Counter()]
    counts: list[Counter[tuple[str, ...]]] = [Counter(), Counter()]
    named = {}
    for side, table in enumerate((_all(profile, plan), _all(other, other_plan))):
        for row in table.to_pylist():
            if row["role"] == "alias":  # it takes no room of its own
                continue
            key = (row["source"].rpartition(":")[2], row["shape"], row["type"])
            named[key] = row["name"]
            held[side][key] += row["bytes"] * row["slots"]
            counts[side][key] += row["slots"]
    rows: list[dict[str, Any]] = [
        {"name": name, **dict(zip(("line", "shape", "type"), key, strict=True))}
        | {"first_slots": counts[0][key], "second_slots": counts[1][key]}
        | {"first_bytes": held[0][key], "second_bytes": held[1][key]}
        | {"change_bytes": held[1][key] - held[0][key]}
        for key, name in named.items()
        if held[0][key] != held[1][key] or counts[0][key] != counts[1][key]
    ]
    return pa.Table.from_pylist(sorted(rows, key=lambda row: -abs(row["change_bytes"])))


def users(profile: Profile, buffer: int) -> pa.Table:
    """In a modelled kernel, the instructions that write and read a buffer."""
    own = profile.accesses.filter(pc.field("buffer") == buffer)
    ids = numbers(own["slice"])
    return pa.table(
        {
            "access": pa.array(np.where(numbers(own["writes"]), "writes", "reads"), pa.string()),
            "name": names(profile).take(column(profile, "name")[ids]),
            "start_ns": column(profile, "start_ns")[ids],
            "slice": ids,
        }
    ).sort_by("start_ns")


def used_by(profile: Profile, id: int) -> list[dict[str, Any]]:
    """The buffers that an instruction writes and reads."""
    own = profile.accesses.filter(pc.field("slice") == id)
    rows = profile.buffers.take(own["buffer"]).to_pylist()
    return [row | access for row, access in zip(rows, own.to_pylist(), strict=True)]
