"""Makes the tables of a summary for one trace, and combines those of several traces."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.analysis import (
    breakdown,
    collectives,
    gaps,
    idle_table,
    kernels,
    transfers,
)
from streamscope.profiler.analysis.communication.transits import transit_table
from streamscope.profiler.analysis.results import Row, result
from streamscope.profiler.analysis.scope import Scope
from streamscope.profiler.tables.long_arrays import arrays_for_rows
from streamscope.profiler.tables.mapped_arrow import movable
from streamscope.profiler.tables.profile import Profile
from streamscope.profiler.tables.row_order import sorted_rows, take_rows
from streamscope.profiler.tables.schemas import DIRECTIONS
from streamscope.profiler.wording import natural_key

Tables = dict[str, pa.Table]  # by the name of their analysis


def tables_of(profile: Profile, scope: Scope) -> Tables:
    return {
        "kernels": kernels.kernel_table(profile, scope),
        "transfers": transfers.transfer_table(profile, scope),
        "idle-causes": idle_table.idle_table(profile, scope),
        "gap-causes": gaps.gap_causes(profile, scope),
        "steps": _slowest_steps(breakdown.by_step(profile, scope)),
        "collectives": collectives.collective_table(profile, scope),
        "transits": transit_table(profile, scope),
    }


def combined(first: Tables, second: Tables) -> Tables:
    """Return the tables of two traces together. What cannot be added, such as a median, is null."""
    if not first:
        return second
    return {name: combine(first[name], second[name]) for name, combine in _COMBINERS.items()}


def _aggregated(tables: tuple[pa.Table, ...], keys: list[str], **functions: str) -> list[Row]:
    rows = pa.concat_tables(table.select([*keys, *functions]) for table in tables)
    groups = rows.group_by(keys, use_threads=False).aggregate(list(functions.items()))
    names = {f"{name}_{function}": name for name, function in functions.items()}
    return list(groups.rename_columns(names).to_pylist())


def _kernels(*tables: pa.Table) -> pa.Table:
    rows = _aggregated(tables, ["name"], total_ns="sum", calls="sum", min_ns="min", max_ns="max")
    total = sum(row["total_ns"] for row in rows) or 1
    for row in rows:
        row |= {"share": row["total_ns"] / total, "mean_ns": row["total_ns"] / row["calls"]}
    rows.sort(key=lambda row: (-row["total_ns"], row["name"]))
    return result(kernels.COLUMNS, rows, empty="no-kernels")


def _transfers(*tables: pa.Table) -> pa.Table:
    sums = dict.fromkeys(
        ("count", "bytes", "unknown_size", "time_ns", "sized_s", "hidden_ns"), "sum"
    )
    rows = _aggregated(tuple(map(_with_copy_times, tables)), ["direction", "host_memory"], **sums)
    for row in rows:
        row["bytes_per_s"] = row["bytes"] / row["sized_s"] if row["sized_s"] else None
        row["hidden_share"] = row["hidden_ns"] / row["time_ns"] if row["time_ns"] else None
    order = [*DIRECTIONS[1:], DIRECTIONS[0]]
    rows.sort(key=lambda row: order.index(row["direction"]))
    return result(transfers.COLUMNS, rows, empty="no-copies")


def _with_copy_times(table: pa.Table) -> pa.Table:
    """Turn the two rates back into times, which can be added."""
    size, time = (table[name].cast(pa.float64(), safe=False) for name in ("bytes", "time_ns"))
    rate = pc.if_else(pc.equal(table["bytes_per_s"], 0), None, table["bytes_per_s"])
    table = table.append_column("sized_s", pc.divide(size, rate))
    return table.append_column("hidden_ns", pc.multiply(table["hidden_share"], time))


def _idle_causes(*tables: pa.Table) -> pa.Table:
    rows = _aggregated(tables, ["cause", "name"], idle_ns="sum", gaps="sum", longest_ns="max")
    return idle_table.as_table(rows)


def _gap_causes(*tables: pa.Table) -> pa.Table:
    sums = dict.fromkeys(("gaps", "stream_idle_ns", "device_idle_ns"), "sum")
    rows = _aggregated(tables, ["cause"], **sums, longest_ns="max")
    rows.sort(key=lambda row: -row["device_idle_ns"])
    return result(gaps.CAUSE_COLUMNS, rows, empty="no-gaps")


def _slowest_steps(*tables: pa.Table) -> pa.Table:
    slowest: dict[str, Row] = {}
    for row in (row for table in tables for row in table.to_pylist()):
        if row["span_ns"] > slowest.setdefault(row["step"], row)["span_ns"]:
            slowest[row["step"]] = row
    rows = [slowest[step] for step in sorted(slowest, key=natural_key)]
    return result(breakdown.STEP_COLUMNS, rows, empty="no-steps")


def _transits(earlier: pa.Table, added: pa.Table) -> pa.Table:
    """Only append the rows, since they grow with the job. `longest_first` sorts them at the end."""
    return pa.concat_tables([earlier, arrays_for_rows(len(earlier)).keep(movable(added))])


def longest_first(transits: pa.Table) -> pa.Table:
    arrays, lengths = arrays_for_rows(len(transits)), transits["elapsed_ns"]
    order = sorted_rows(arrays, lengths, arrays.arange(len(lengths)), descending=True)
    return arrays.table(len(order), lambda rows: take_rows(transits, order[rows]))


# Collectives are missing here: they are matched across the traces, and listed by `by_time_waited`.
_COMBINERS: dict[str, Callable[[pa.Table, pa.Table], pa.Table]] = {
    "kernels": _kernels,
    "transfers": _transfers,
    "idle-causes": _idle_causes,
    "gap-causes": _gap_causes,
    "steps": _slowest_steps,
    "transits": _transits,
}
