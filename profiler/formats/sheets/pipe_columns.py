"""Which columns of an Ascend CSV file hold the time of a pipe."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from profiler.analysis.pipe_names import TOTAL, mskpp_name, side_of

_PIPE = re.compile(r"(?:(ai[cv])_)?(cube|mac|vec|scalar|mte[123]|fixpipe)_time\(us\)")
_TOTALS = {"aic_time(us)": "cube", "aicore_time(us)": "cube", "aiv_time(us)": "vector"}
_SIDES = {"aic": "cube", "aiv": "vector"}


class PipeColumn(NamedTuple):
    name: str
    pipe: str
    side: str | None


def pipe_columns(names: Sequence[str]) -> list[PipeColumn]:
    """Empty unless there is a pipe; a core's total alone says nothing of them."""
    found = []
    for name in names:
        if parts := _PIPE.fullmatch(name):
            pipe = mskpp_name(parts[2])
            found.append(PipeColumn(name, pipe, _SIDES.get(parts[1]) or side_of(pipe)))
    has_sides = any(name.startswith(("aic_", "aiv_")) for name in names)
    totals = [
        PipeColumn(name, TOTAL, side if has_sides else None)
        for name, side in _TOTALS.items()
        if name in names
    ]
    return found and totals + found
