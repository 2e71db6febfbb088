"""Finds the columns of an Ascend table that hold the time of a pipe, and turns them into rows."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.tables.columns import Array, make_table, nullable_floats
from streamscope.profiler.tables.pipe_names import TOTAL, mskpp_name, side_of

# msprof adds `_exe` to the names when its metric is PipelineExecuteUtilization.
_PIPE = re.compile(r"(?:(ai[cv])_)?(cube|mac|vec|scalar|mte[123]|fixpipe)(?:_exe)?_time\(us\)")
_TOTALS = {
    "aic_time(us)": "cube",
    "aicore_time(us)": "cube",
    "aiv_time(us)": "vector",
    "total_exe_time(us)": None,
}
_SIDES = {"aic": "cube", "aiv": "vector"}


class PipeColumn(NamedTuple):
    name: str
    pipe: str
    side: str | None


def pipe_columns(names: Sequence[str]) -> list[PipeColumn]:
    """Return one column for each pipe and each total, or none if the file has no pipe."""
    pipes = []
    for name in names:
        if parts := _PIPE.fullmatch(name):
            pipe = mskpp_name(parts[2])
            pipes.append(PipeColumn(name, pipe, _SIDES.get(parts[1]) or side_of(pipe)))
    if not pipes:
        return []
    has_sides = any(name.startswith(("aic_", "aiv_")) for name in names)
    totals = [
        PipeColumn(name, TOTAL, side if has_sides else None)
        for name, side in _TOTALS.items()
        if name in names
    ]
    # A file may give one time under two names. It must count only once.
    distinct: dict[tuple[str, str | None], PipeColumn] = {}
    for column in totals + pipes:
        distinct.setdefault((column.pipe, column.side), column)
    return list(distinct.values())


def pipe_rows(
    pipes: Sequence[PipeColumn], places: pa.Table, times_ns: Array, ratios: Array
) -> pa.Table:
    """Return a row of `pipe_totals` for each pipe of each place, such as a call or a core.

    The times and ratios have a row for each pipe and a column for each place; NaN is unknown.
    A side that did not run has no rows: its times are unknown, or all zero.
    """
    is_kept = ~np.isnan(times_ns)
    is_busy = is_kept & (times_ns != 0)
    for side in {pipe.side for pipe in pipes}:
        of_side = np.array([pipe.side == side for pipe in pipes])
        is_kept[of_side] &= is_busy[of_side].any(axis=0)
    kept = np.flatnonzero(is_kept.T)
    place = kept // len(pipes)
    pipe = kept - place * len(pipes)
    cell = pipe * len(places) + place
    take = partial(pc.take, boundscheck=False)
    columns = {name: take(places[name], place) for name in places.column_names} | {
        "side": take(pa.array([column.side for column in pipes], pa.string()), pipe),
        "pipe": take(pa.array([column.pipe for column in pipes], pa.string()), pipe),
        "time_ns": times_ns.take(cell),
        "ratio": nullable_floats(ratios.take(cell)),
    }
    return make_table("pipe_totals", columns)
