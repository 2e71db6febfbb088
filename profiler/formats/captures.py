"""A capture: the files of one run, in one folder, that make one profile."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from profiler.formats.autotune import read_tunings
from profiler.formats.chrome.reader import read_trace
from profiler.formats.memory_plans import read_plans
from profiler.formats.sheets import kernel_details, pipe_totals
from profiler.formats.sheets.device_memory import read_memory
from profiler.formats.sheets.kinds import read_kind
from profiler.formats.sheets.sheet import Sheet
from profiler.formats.text import Progress
from profiler.tables.arguments import ArgumentStore
from profiler.tables.assemble import merge
from profiler.tables.profile import Profile, with_notices

KERNEL_TABLES = ("kernel_details", "op_summary")
COMPANIONS = ("op_basic_info", "core_metrics")  # they say nothing without a PipeUtilization.csv


@dataclass
class Capture:
    """Each file under its kind: `trace`, `plan`, `tuning`, or a kind of CSV file."""

    files: dict[str, list[Path]] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        return [path for own in self.files.values() for path in own]

    @cached_property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.paths)

    def absolute(self) -> "Capture":
        return Capture({kind: list(map(Path.absolute, own)) for kind, own in self.files.items()})


def read_capture(capture: Capture, store: ArgumentStore, progress: Progress) -> Profile:
    files, read = capture.files, []

    def sheets(*kinds: str) -> list[Sheet]:
        found = [read_kind(path, kind) for kind in kinds for path in files.get(kind, [])]
        read.extend(found)
        return found

    def sheet(*kinds: str) -> Sheet | None:
        return next(iter(sheets(*kinds)), None)

    parts = []
    if "trace" in files:
        parts.append(read_trace([file.absolute() for file in files["trace"]], store, progress))
    for kernels in sheets(*KERNEL_TABLES):
        if parts:
            parts[0] = kernel_details.joined(parts[0], kernels, store)
        else:
            parts.append(kernel_details.read_alone(kernels, store))
    if {"memory_record", "operator_memory"} & {*files}:
        parts.append(read_memory(sheet("memory_record"), sheet("operator_memory")))
    if utilization := sheet("pipe_utilization"):
        parts.append(
            pipe_totals.read_measured(utilization, sheet("op_basic_info"), sheets("core_metrics"))
        )
    # msKPP's trace holds all that its two tables do.
    if {"pipe_statistic", "instruction_statistic"} & {*files} and not parts:
        parts.append(
            pipe_totals.read_predicted(sheet("pipe_statistic"), sheet("instruction_statistic"))
        )
    if "plan" in files:
        parts.append(read_plans(files["plan"]))
    if "tuning" in files:
        parts.append(read_tunings(files["tuning"]))
    told = [notice for each in read for notice in each.troubles.notices()]
    return with_notices(_as_one(parts), told)


def _as_one(parts: Sequence[Profile]) -> Profile:
    if len(parts) == 1:
        return parts[0]
    origin = min(each.metadata.origin_ns for each in parts if len(each.tracks) or each is parts[0])
    shifts = [each.metadata.origin_ns - origin if len(each.tracks) else 0 for each in parts]
    return merge(replace(parts[0].metadata, origin_ns=origin), parts, shifts, one_source=True)
