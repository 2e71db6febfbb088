"""Totals by pipe: measured by `msprof op`, or predicted by msKPP."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from profiler.analysis.pipe_names import TOTAL, mskpp_name, side_of
from profiler.errors import StreamscopeError
from profiler.formats.sheets.pipe_columns import pipe_columns
from profiler.formats.sheets.sheet import Sheet
from profiler.tables.assemble import assemble
from profiler.tables.profile import Metadata, Profile
from profiler.tables.schemas import SCHEMAS

Row = dict[str, Any]
MSKPP_CLOCK_MHZ = 1850
_BANDWIDTH_OR_CACHE = re.compile(r"\(gb/s\)|\(%\)|\(kb\)|_rate")


def measured_rows(sheet: Sheet, kernels: Sequence[str], cores: Sequence[str]) -> list[Row]:
    """A side that did not run has no rows: its cells are missing, or all zero."""
    found = []
    columns = [(each, sheet.numbers(each.name)) for each in pipe_columns(sheet.names)]
    ratios = {each: sheet.numbers(each.name.replace("_time(us)", "_ratio")) for each, _ in columns}
    for at, (kernel, core) in enumerate(zip(kernels, cores, strict=True)):
        active = {each.side for each, times in columns if times[at]}
        for each, times in columns:
            if (time := times[at]) is not None and each.side in active:
                place = {"kernel": kernel, "core": core, "side": each.side, "pipe": each.pipe}
                found.append(place | {"time_ns": round(time * 1000, 6), "ratio": ratios[each][at]})
    return found


def _cores(sheet: Sheet) -> list[str]:
    pairs = zip(sheet.decimals("block_id"), sheet.texts("sub_block_id"), strict=True)
    return [
        f"{at if block is None else round(float(block))} {(part or '').lower()}".strip()
        for at, (block, part) in enumerate(pairs)
    ]


def read_measured(utilization: Sheet, basics: Sheet | None, siblings: Sequence[Sheet]) -> Profile:
    facts = {}
    if basics:
        facts = {title: basics.texts(name)[0] or "" for name, title in basics.titles.items()}
    kernel = (basics and basics.texts("op name")[0]) or utilization.path.absolute().parent.name
    rows = measured_rows(utilization, [kernel] * len(utilization), _cores(utilization))
    if not rows:
        raise StreamscopeError(
            f"{utilization.path} has no pipe times: every cell is empty or zero."
        )
    metrics = [
        {"kernel": kernel, "core": core, "file": sheet.path.stem, "name": title, "value": value}
        for sheet in (utilization, *siblings)
        for name, title in sheet.titles.items()
        if _BANDWIDTH_OR_CACHE.search(name)
        for core, value in zip(_cores(sheet), sheet.numbers(name), strict=True)
        if value is not None
    ]
    clock = basics and (basics.numbers("current freq")[0] or basics.numbers("rated freq")[0])
    about = Metadata(
        kernel, "msprof op", facts={k: v for k, v in facts.items() if v and k != "Pid"}
    )
    parts = {
        "pipe_totals": pa.Table.from_pylist(rows, SCHEMAS["pipe_totals"]),
        "metrics": pa.Table.from_pylist(metrics, SCHEMAS["metrics"]),
    }
    return assemble(replace(about, clock_mhz=clock or None), [], parts)


def read_predicted(pipes: Sheet | None, instructions: Sheet | None) -> Profile:
    rows: list[Row] = []
    for name, figures in _figures(pipes, "pipe") if pipes else []:
        core, pipe = re.fullmatch(r"(?:(?!PIPE-)(\w+)-)?(.*)", name, re.I | re.S).groups()  # type: ignore[union-attr]
        pipe = TOTAL if pipe.lower() == "total" else mskpp_name(pipe)
        rows.append({"core": core or "", "pipe": pipe, "side": side_of(pipe)} | figures)
    sides: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        sides[row["core"]] |= {row["side"]} - {None}
    for row in rows:  # a core that has the pipes of only one side is of that side
        if row["pipe"] != TOTAL and len(sides[row["core"]]) == 1:
            (row["side"],) = sides[row["core"]]
    for name, figures in _figures(instructions, "instruction") if instructions else []:
        rows.append({"instruction": name} | figures)
    about = Metadata("prediction", "msKPP", "predicted", clock_mhz=MSKPP_CLOCK_MHZ)
    return assemble(about, [], {"pipe_totals": pa.Table.from_pylist(rows, SCHEMAS["pipe_totals"])})


def _figures(sheet: Sheet, key: str) -> list[tuple[str, Row]]:
    found = []
    columns = map(sheet.numbers, ("duration(us)", "cycle", "size(b)", "ops"))
    for name, time, cycles, size, count in zip(sheet.texts(key), *columns, strict=True):
        if name and time is not None:
            # The duration is rounded, so the cycles are better; but Total's are a sum over pipes.
            exact = (cycles or 0) / MSKPP_CLOCK_MHZ
            ns = 1000 * (exact if abs(exact - time) < 1e-4 else time)
            amounts = {"bytes": size and round(size), "operations": count and round(count)}
            found.append((name, {"kernel": "", "time_ns": ns} | amounts))
        else:
            message = f"{sheet.path.name}: {{n}} without a name or a duration: left out."
            sheet.troubles.warn(message, noun="row")
    return found
