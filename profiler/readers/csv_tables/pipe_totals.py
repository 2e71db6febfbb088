"""Reads the total time of each pipe, as `msprof op` measures it or msKPP predicts it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streamscope.profiler.devices.chips import CLOCK_MHZ
from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.csv_tables.capture_tables import (
    csv_kind,
    read_concatenated,
    read_tables,
)
from streamscope.profiler.readers.csv_tables.csv_rows import is_total_label
from streamscope.profiler.readers.csv_tables.csv_table import CsvTable
from streamscope.profiler.readers.csv_tables.pipe_columns import pipe_columns, pipe_rows
from streamscope.profiler.readers.reader import Reader, Reading
from streamscope.profiler.tables.builder import Builder
from streamscope.profiler.tables.columns import Array, make_table, nullable_floats, prefixed
from streamscope.profiler.tables.pipe_names import TOTAL, mskpp_name, side_of
from streamscope.profiler.tables.profile import Metadata, Profile
from streamscope.profiler.tables.text_column import TextColumn

Row = dict[str, Any]
_BATCH_ROWS = 2**15
_ROUNDING_NS = 1  # msKPP rounds each row to 0.1 ns, so a sum of rows is a little off
_BANDWIDTH_OR_CACHE = re.compile(r"\(gb/s\)|\(%\)|\(kb\)|_rate")


def pipe_times_of_calls(table: CsvTable, kernels: TextColumn) -> pa.Table:
    """Return the pipe times of a table in which each row is one call of a kernel."""
    durations = _nanoseconds(table.floats("duration(us)", "task duration(us)"))
    numbers = pa.array(np.arange(len(table)) + table.first_row + 1).cast(pa.string())
    calls = {
        "kernel": kernels.to_texts(),
        "core": prefixed("row ", numbers),
        "is_call": np.ones(len(table), bool),
        "kernel_ns": nullable_floats(durations),
    }
    return _pipe_times(table, pa.table(calls))


def _pipe_times(table: CsvTable, places: pa.Table) -> pa.Table:
    """Return a row for each pipe of each line. `places` says what each line was measured on."""
    if not (pipes := pipe_columns(table.names)):
        return make_table("pipe_totals")
    times = [table.floats(pipe.name) for pipe in pipes]
    ratios = [table.floats(pipe.name.replace("_time(us)", "_ratio")) for pipe in pipes]

    parts = []
    for first in range(0, len(table), _BATCH_ROWS):
        rows = slice(first, first + _BATCH_ROWS)
        times_ns = _nanoseconds(np.array([column[rows] for column in times]))
        shares = np.array([column[rows] for column in ratios])
        parts.append(pipe_rows(pipes, places[rows], times_ns, shares))
    return pa.concat_tables(parts)


def _nanoseconds(microseconds: Array) -> Array:
    """Return nanoseconds, without the noise that the product leaves after six places."""
    product = microseconds * 1000
    return np.where(np.abs(product) < 2**33, product.round(6), product)


def _cores(table: CsvTable) -> list[str]:
    pairs = zip(table.numbers("block_id"), table.texts("sub_block_id"), strict=True)
    return [
        f"{at if block is None else round(block)} {(part or '').lower()}".strip()
        for at, (block, part) in enumerate(pairs)
    ]


def _read_measured(reading: Reading) -> Profile | None:
    if not (utilization := read_concatenated(reading, UTILIZATION)):
        return None
    basics, siblings = read_concatenated(reading, _BASICS), read_tables(reading, _METRICS)
    facts = {}
    if basics:
        facts = {title: basics.texts(name)[0] or "" for name, title in basics.titles.items()}
    kernel = (basics and basics.texts("op name")[0]) or utilization.path.absolute().parent.name
    duration = _nanoseconds(basics.floats("task duration(us)"))[0] if basics else np.nan
    kernel_ns = None if np.isnan(duration) else duration
    launch = {"kernel": kernel, "is_call": False, "kernel_ns": kernel_ns}
    cores = pa.Table.from_pylist([launch | {"core": core} for core in _cores(utilization)])
    rows = _pipe_times(utilization, cores)
    if not rows:
        raise StreamscopeError(
            f"{utilization.path} has no pipe times: every cell is empty or zero."
        )
    metrics = [
        {"kernel": kernel, "core": core, "file": table.path.stem, "name": title, "value": value}
        for table in (utilization, *siblings)
        for name, title in table.titles.items()
        if _BANDWIDTH_OR_CACHE.search(name)
        for core, value in zip(_cores(table), table.numbers(name), strict=True)
        if value is not None
    ]
    clock = basics and (basics.numbers("current freq")[0] or basics.numbers("rated freq")[0])
    facts = {title: value for title, value in facts.items() if value and title != "Pid"}
    builder = Builder(Metadata(kernel, "msprof op", facts=facts, clock_mhz=clock or None))
    builder.add("pipe_totals", rows)
    builder.add("metrics", metrics)
    return builder.build()


def _read_predicted(reading: Reading) -> Profile | None:
    pipes, instructions = (read_concatenated(reading, kind) for kind in PREDICTED.kinds)
    if not (table := pipes or instructions):
        return None
    rows: list[Row] = []
    for name, values in _pipes_and_total(pipes) if pipes else []:
        core, pipe = re.fullmatch(r"(?:(?!PIPE-)(\w+)-)?(.*)", name, re.I | re.S).groups()  # type: ignore[union-attr]
        pipe = TOTAL if pipe.lower() == "total" else mskpp_name(pipe)
        rows.append({"core": core or "", "pipe": pipe, "side": side_of(pipe)} | values)
    sides: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        sides[row["core"]] |= {row["side"]} - {None}
    for row in rows:  # a core that has the pipes of only one side is of that side
        if row["pipe"] != TOTAL and len(sides[row["core"]]) == 1:
            (row["side"],) = sides[row["core"]]
    for name, values in _instructions(instructions) if instructions else []:
        rows.append({"instruction": name} | values)
    if not rows:
        raise StreamscopeError(f"{table.path} has no row with both a name and a duration.")
    builder = Builder(Metadata("prediction", "msKPP", "predicted", clock_mhz=CLOCK_MHZ))
    builder.add("pipe_totals", rows)
    return builder.build()


def _pipes_and_total(table: CsvTable) -> list[tuple[str, Row]]:
    """Return msKPP's own Total row and the pipes, without a sum that a user has added.

    msKPP's Total is the kernel's time. A sum is not, because the pipes run at the same time.
    """
    rows = _named_rows(table, "pipe")
    pipes = [(name, values) for name, values in rows if not is_total_label(name)]
    totals = [values for name, values in rows if is_total_label(name)]
    pipe_sum = sum(values["time_ns"] for _, values in pipes)

    def is_sum(total: Row) -> bool:
        others = [other["time_ns"] for other in totals if other is not total]
        sums = (pipe_sum, pipe_sum + sum(others))
        return any(isclose(total["time_ns"], candidate, abs_tol=_ROUNDING_NS) for candidate in sums)

    # When no pipes overlap, msKPP's Total equals their sum too. It is then the smallest total.
    kept = sorted(totals, key=lambda total: (is_sum(total), total["time_ns"]))[:1]
    _report_sums(table, len(totals) - len(kept))
    return [(TOTAL, total) for total in kept] + pipes


def _instructions(table: CsvTable) -> list[tuple[str, Row]]:
    rows = _named_rows(table, "instruction")
    instructions = [(name, values) for name, values in rows if not is_total_label(name)]
    _report_sums(table, len(rows) - len(instructions))
    return instructions


def _report_sums(table: CsvTable, count: int) -> None:
    if count:
        table.log.inform("sum-row", count, file=table.path.name)


def _named_rows(table: CsvTable, key: str) -> list[tuple[str, Row]]:
    """Return the name and the values of each row of one of msKPP's tables."""
    rows = []
    columns = map(table.numbers, ("duration(us)", "cycle", "size(b)", "ops"))
    for name, time, cycles, size, count in zip(table.texts(key), *columns, strict=True):
        if name and time is not None:
            # The duration is rounded, so the cycles are better; but Total's are a sum over pipes.
            exact = (cycles or 0) / CLOCK_MHZ
            ns = 1000 * (exact if abs(exact - time) < 1e-4 else time)
            amounts = {"bytes": size and round(size), "operations": count and round(count)}
            rows.append((name, {"kernel": "", "time_ns": ns} | amounts))
        else:
            table.log.warn("row-without-name", file=table.path.name)
    return rows


def _beside(main: Path) -> Iterable[Path]:
    return main.parent.glob("*.csv")


UTILIZATION = csv_kind(
    "PipeUtilization",
    lambda header: bool(pipe_columns(header)) and "start time(us)" not in header,
    grouping="file",
)
_SIDE_FILE = {"belongs_to": UTILIZATION.name, "stands_alone": False, "beside": _beside}
_BASICS = csv_kind("OpBasicInfo", ("op name", "task duration(us)", "block dim"), **_SIDE_FILE)
_METRICS = csv_kind("core_metrics", ("block_id", "sub_block_id"), **_SIDE_FILE)
MEASURED = Reader((UTILIZATION, _BASICS, _METRICS), _read_measured)

_PIPES = csv_kind("Pipe_statistic", ("pipe", "duration(us)", "cycle"))
_INSTRUCTIONS = csv_kind(
    "Instruction_statistic",
    ("instruction", "duration(us)", "cycle"),
    belongs_to=_PIPES.name,
    beside=_beside,
)
# msKPP's trace holds all that its two tables do, so they add nothing to it.
PREDICTED = Reader((_PIPES, _INSTRUCTIONS), _read_predicted, join=lambda trace, _: trace)
